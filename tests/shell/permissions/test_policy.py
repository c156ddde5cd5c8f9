import pytest

from delta_core.base import storage
from delta_core.base.schema.tool_calls import Action
from delta_core.errors import UsageError
from delta_core.shell.permissions.rules import read_rules


@pytest.mark.parametrize(
    ("mode", "verdicts"),
    [
        ("strict", "ask ask ask ask"),
        ("ask", "allow allow ask ask"),
        ("edits", "allow allow allow ask"),
        ("auto", "allow allow allow allow"),
    ],
)
def test_modes(project, mode, verdicts):
    decisions = [
        project.file("read", "app.py", mode=mode),
        project.shell("ls", mode=mode),
        project.file("edit", "app.py", mode=mode),
        project.shell("make", mode=mode),
    ]
    assert [decision.verdict for decision in decisions] == verdicts.split()
    assert [decision.changes for decision in decisions] == [False, False, True, True]
    assert project.file("other", "app.py", mode=mode).verdict == "allow"


@pytest.mark.parametrize(
    "path",
    ["../x", "sub/../../x", "out/x", ".git/hooks/pre-commit", "AGENTS.md", "sub/claude.md",
     ".delta.yaml", "docs/style.md", "twin", ".env"],
)  # fmt: skip
def test_guarded_edits_ask_despite_the_mode_and_general_rules(project, path):
    (project.root / "out").symlink_to(project.root.parent)
    (project.root / "twin").symlink_to("AGENTS.md")
    settings = {"mode": "edits", "allow": ["edit(**)"], "guideline_files": ["docs/style.md"]}
    decision = project.file("edit", path, **settings)
    assert decision.verdict == "ask"
    assert decision.reason


def test_secrets_ask_by_any_name(project):
    (project.root / "notes").symlink_to(".env")
    assert project.file("read", "notes", allow=["read(**)"]).verdict == "ask"
    assert project.file("search", ".env").verdict == "ask"
    assert project.file("read", ".env", allow=["read(.env)"]).verdict == "allow"
    assert project.file("read", ".env.example").verdict == "allow"


@pytest.mark.parametrize("path", ["private/plan.txt", "sub/../private/new", "door/x", "PRIVATE/x"])
def test_deny_wins(project, path):
    (project.root / "door").symlink_to("private")
    rules = {"mode": "auto", "allow": ["edit(**)"], "deny": ["edit(private/**)"]}
    decision = project.file("edit", path, **rules)
    assert decision.verdict == "deny"
    assert "edit(private/**)" in decision.reason
    policy = project.policy(**rules)
    assert policy.denies_edit(path)
    assert not policy.denies_read(path)
    assert not policy.denies_edit("app.py")


def test_an_entry_of_a_listing_is_denied_like_any_path(project):
    (project.root / "shortcut").symlink_to("private/plan.txt")
    (project.root / "key").symlink_to(storage.signing_key_file())
    policy = project.policy(deny=["read(private/)", "read(*.pem)"])
    denied = {"private": True, "shortcut": True, "key": True, "a.pem": True, "app.py": False}
    for name, is_denied in denied.items():
        path = str(project.root.resolve() / name)
        assert policy.denies_entry(path) == policy.denies_read(path) == is_denied


def test_own_state_is_out_of_reach(project):
    logs = storage.project_dir(project.root) / "logs"
    settings = {"mode": "auto", "readable": [logs]}
    assert project.file("edit", storage.config_file(), **settings).verdict == "deny"
    assert project.file("edit", logs / "1", **settings).verdict == "deny"
    assert project.file("read", logs.parent / "journal", **settings).verdict == "deny"
    assert project.shell(f"tail {logs}/1", readable=[logs]).verdict == "allow"


@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ("pytest -q tests", ["shell(pytest *)"]),
        ("python -m pytest -q", ["shell(python -m pytest *)"]),
        ("python run.py", ["shell(python run.py)"]),
        ("rm 'a b' *.pyc", ["shell(rm 'a b' '*.pyc')"]),
        ("git add . && git commit -m a", ["shell(git add *)", "shell(git commit *)"]),
        ("A=1 make > 'o[1]'", ["shell(A=1 make)", r"edit(./o\[1\])"]),
        ("cat .env", ["read(./.env)"]),
        ("python <<EOF\n1\nEOF", []),
        ("git commit -n", []),
        ("rm $X", []),
        ('echo "a', []),
    ],
)
def test_always_is_narrow_and_works(project, line, rules):
    assert project.shell(line).always == rules
    project.policy().saved.add(rules)
    assert project.shell(line).verdict == ("allow" if rules else "ask")


@pytest.mark.parametrize(("kind", "path"), [("edit", "a.py"), ("read", "../x"), ("search", ".")])
def test_always_for_files_can_be_saved_and_removed(project, kind, path):
    saved = project.policy().saved
    saved.add(project.file(kind, path, mode="strict").always)
    assert project.file(kind, path, mode="strict").verdict == "allow"
    assert project.file("edit", "sub/a.py").verdict == "ask"
    saved.remove(saved.rules[0])
    assert project.file(kind, path, mode="strict").verdict == "ask"


def test_mcp_tools(project):
    action = Action(tool="mcp__my_db__query", kind="execute", title="", stdin="{}")
    assert project.policy().decide(action).always == ["mcp(my_db/query)"]
    assert project.policy(allow=["mcp(my.db/*)"]).decide(action).verdict == "allow"
    assert project.policy("auto", deny=["mcp(my_db)"]).decide(action).verdict == "deny"


@pytest.mark.parametrize("kind", ["edit", "execute"])
def test_an_action_that_cannot_be_checked_asks(project, kind):
    action = Action(tool="outside", kind=kind, title="")
    decision = project.policy("edits", allow=["edit(**)", "shell(*)"]).decide(action)
    assert (decision.verdict, decision.always, decision.changes) == ("ask", [], True)
    assert project.policy("auto").decide(action).verdict == "allow"


@pytest.mark.parametrize("rule", ["pytest", "Bash(ls)", "shell()", "shell(a && b)", "read(!a)"])
def test_a_bad_rule_is_named(project, rule):
    with pytest.raises(UsageError) as caught:
        project.policy(deny=[rule])
    assert rule in str(caught.value)


@pytest.mark.parametrize(("rule", "path"), [("caf\xe9", "CAFE\u0301"), ("cafe\u0301", "caf\xe9")])
def test_a_deny_rule_ignores_case_and_how_an_accent_is_stored(tmp_path, rule, path):
    [denied] = read_rules([f"read({rule}/**)"], tmp_path, deny=True).read
    assert denied.matches(f"{tmp_path}/{path}/key")
    assert not denied.matches(f"{tmp_path}/cafe/key")
