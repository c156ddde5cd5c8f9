import json

import pytest

from delta_core.changes.snapshots.workspace import Workspace
from delta_core.conversation import Conversation
from delta_core.review.checks.saving import save_as_user
from delta_core.review.project import open_project
from delta_core.review.rules.levels import name_rule
from delta_core.settings import LevelEntry, Options
from delta_tui.cli.main import main
from tests.review.conftest import LOUD
from tests.support.replies import error, verdicts
from tests.support.user import DONE, User, agreeable, run, write

STAGE = "work-review"
CITED = [{"path": "app.py", "line": 3, "quote": 'print("hello")'}]
NO_PRINT = "checks: [{rule: '1.1', forbid_added: 'print\\('}]\n"


@pytest.fixture
def delta(repo, capsys):
    def call(*arguments):
        return main([*arguments, "-w", str(repo.path)]), *capsys.readouterr()

    return call


def set_up(repo, settings):
    repo.write(".delta.yaml", settings)
    repo.commit("Set levels")
    repo.write("app.py", LOUD)


def list_levels(delta):
    code, out, err = delta("rules", "--format", "json")
    assert code == 0, err
    rules = [rule for section in json.loads(out)["sections"] for rule in section["rules"]]
    return {rule["text"]: f"{rule['level']} {rule['due']}" for rule in rules}


async def send(repo):
    conversation = await Conversation.open(Options(work_dir=repo.path, permissions="auto"), User())
    try:
        return await conversation.send("Add a farewell")
    finally:
        await conversation.close()


def test_later_entries_win_and_change_only_what_they_state(repo, delta):
    entries = "{level: warn}, {rule: 2.1, due: publish}, {rule: never call print, level: off}"
    repo.write(".delta.yaml", f"levels: [{entries}]")
    assert list(list_levels(delta).values()) == ["off turn", "warn turn", "warn publish"]
    assert "[level] warn, due at publishing" in delta("rules")[1]


@pytest.mark.parametrize("off", ["AGENTS.md", ".windsurfrules"])
def test_a_rule_stays_on_while_any_file_that_states_it_is_on(repo, delta, off):
    repo.write(".windsurfrules", "- Never call print in library code.\n- Prefix commits.\n")
    repo.write(".delta.yaml", f"levels: [{{source: {off}, level: off}}]")
    levels = list_levels(delta)
    assert levels["Never call print in library code."] == "block turn"
    assert (levels["Prefix commits."] == "off turn") == (off == ".windsurfrules")


def test_a_blocking_copy_is_not_merged_into_a_warning(repo, api, delta):
    repo.write("lib/AGENTS.md", "- Never call print in library code.\n")
    set_up(repo, "levels: [{source: /AGENTS.md, level: warn}]")
    repo.write("lib/a.py", "print(1)\n")
    api.always(STAGE, verdicts(default=2))
    assert delta("review")[0] == 1


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ("levels: [{rule: 9.10, level: warn}]", "9.10"),
        ("levels: [{rule: semicolons, level: off}]", "semicolons"),
        ("levels: [{source: GEMINI.md, level: off}]", "GEMINI.md"),
        ("levels: [{rule: , level: off}]", "Fill in its rule"),
        ("levels: [{rule: '1.1'}]", "a level"),
        ("levels: [{level: advisory}]", "'warn'"),
        ("rules: {exclude: ['1.1']}", "rule 1.1"),
    ],
)
def test_an_entry_that_cannot_hold_is_an_error(repo, delta, settings, named):
    set_up(repo, settings)
    for command in (["rules"], ["review", "--checks-only"]):
        code, _, err = delta(*command)
        assert code == 2 and named in err


def test_a_warning_shows_in_every_format_and_does_not_block(repo, api, delta):
    set_up(repo, "levels: [{rule: '1.1', level: warn}]")
    api.always(STAGE, verdicts({"1.1": 1}, findings=CITED))

    def show(form):
        code, out, _ = delta("review", "--format", form)
        assert code == 0
        return out

    report = json.loads(show("json"))
    rule = report["sections"][0]["rules"][0]
    assert (report["status"], report["warned"]) == ("approved", ["1.1"])
    assert (rule["score"], rule["level"], rule["due"]) == (1, "warn", "turn")
    assert "WARN 1.1 (1/5)" in show("table") and "1 warning" in show("table")
    assert "| 3.0 | warn |" in show("markdown") and "(warning only)" in show("markdown")
    assert json.loads(show("sarif"))["runs"][0]["results"][0]["level"] == "warning"
    assert show("github").startswith("::warning file=app.py")
    assert json.loads(show("gitlab"))[0]["severity"] == "minor"
    assert json.loads(show("rdjson"))["diagnostics"][0]["severity"] == "WARNING"


def test_a_rule_that_is_off_is_neither_judged_nor_checked(repo, api, delta):
    set_up(repo, f"{NO_PRINT}levels: [{{rule: '1.1', level: off}}]")
    api.always(STAGE, verdicts())
    assert delta("review")[0] == 0
    assert api.seen()[0].rule_ids == ["1.2", "2.1"]
    assert "Never call print" not in json.dumps(api.seen()[0].body)


@pytest.mark.parametrize(("entry", "code"), [("", 0), ("rule: '1.1', ", 4)])
def test_only_a_blocking_rule_needs_a_verdict(repo, api, delta, entry, code):
    set_up(repo, f"levels: [{{{entry}level: warn}}]")
    api.always(STAGE, error(400, "Down."))
    found, out, _ = delta("review")
    assert found == code and "without a verdict" in out


async def test_trial_mode_rejects_no_plan_and_refuses_no_command(repo, api):
    repo.write(".delta.yaml", "levels: [{level: warn}]\nchecks: [{rule: 1.2, forbid_command: tou}]")
    repo.commit("Try Delta")
    agreeable(api)
    api.always("plan-review", verdicts({"1.1": 1}))
    api.on("execute", run("touch made"), DONE)
    result = await send(repo)
    assert (result.status, result.review.warned) == ("approved", ["1.2"])
    assert (repo.path / "made").exists()
    assert any(caveat.startswith("Warning from rule 1.2") for caveat in result.caveats)


async def test_levels_are_pinned_and_an_agent_may_not_lower_them(repo, api):
    agreeable(api)
    api.on("execute", write(".delta.yaml", "levels: [{level: off}]\n"), DONE)
    api.on("execute", run("rm .delta.yaml; touch a.py"), DONE)
    await send(repo)
    assert api.seen(STAGE)[0].rule_ids == ["1.1", "1.2", "2.1"]
    assert "only the user may do" in json.dumps(api.seen("execute")[-1].body)


async def test_saved_levels_keep_comments_and_outlast_renumbering(repo, delta):
    rules = "- Use tabs\n- Use tabs in Makefiles\n- Test it.\n"
    repo.write("AGENTS.md", rules)
    repo.write("lib/AGENTS.md", "- Test it.\n")
    repo.write(".delta.yaml", "# Ours.\nnotify: false  # Too loud.\n")
    book = (await open_project(Options(work_dir=repo.path), None)).rulebook
    entries = [LevelEntry(**name_rule(book, book.rules[i]), level="off") for i in (0, 3)]
    save_as_user(await Workspace.open(repo.path), entries)
    repo.write("AGENTS.md", f"- Be kind.\n{rules}")
    repo.write("lib/AGENTS.md", "- Be brief.\n- Test it.\n")
    book = (await open_project(Options(work_dir=repo.path), None)).rulebook
    off = [(rule.path, rule.text) for rule in book.rules if rule.level == "off"]
    assert off == [("AGENTS.md", "Use tabs"), ("lib/AGENTS.md", "Test it.")]
    assert (repo.path / ".delta.yaml").read_text().startswith("# Ours.\nnotify: false  # Too")


def test_a_new_rule_that_mentions_a_short_one_leaves_its_level_alone(repo, delta):
    repo.write("AGENTS.md", "- Test data redaction well.\n- Data redaction.\n")
    repo.write(".delta.yaml", "levels: [{rule: Data redaction, level: off}]")
    assert list(list_levels(delta).values()) == ["block turn", "off turn"]


def test_a_change_that_no_rule_governs_passes(repo, api, delta):
    repo.git("rm", "-q", "AGENTS.md")
    repo.write(".cursor/rules/py.mdc", "---\nglobs: '*.py'\n---\n- Never print.\n")
    repo.commit("Scope the rules")
    repo.write("README.md", "Hello.\n")
    code, out, _ = delta("review")
    assert (code, out, api.seen()) == (0, "Approved: no rule governs these files\n", [])


@pytest.mark.parametrize(
    ("path", "text"),
    [(".coderabbit.yaml", "reviews:\n\tx: 1\n"), ("lib/AGENTS.md", "- Be good.\n" * 100_000)],
    ids=["broken", "huge"],
)
def test_rules_that_cannot_be_read_leave_a_change_unreviewed(repo, api, delta, path, text):
    api.always(STAGE, verdicts())
    repo.write(path, text)
    repo.commit("Add rules")
    repo.write("app.py", LOUD)
    assert delta("review")[0] == (0 if path.startswith("lib/") else 4)
    repo.write("lib/a.py", "x = 1\n")
    for flags in ([], ["--checks-only"], ["--base", "HEAD"]):
        code, out, _ = delta("review", *flags)
        assert code == 4 and path in out.splitlines()[-1]
    for settings in (f"rules: {{exclude: {path}}}", f"levels: [{{source: {path}, level: warn}}]"):
        repo.write(".delta.yaml", settings)
        assert delta("review")[0] == 0


async def test_an_agent_cannot_pass_under_rules_that_cannot_be_read(repo, api):
    repo.write(".coderabbit.yaml", "reviews:\n\tx: 1\n")
    repo.commit("Add rules")
    agreeable(api).on("execute", write(), run("rm .coderabbit.yaml"), DONE)
    result = await send(repo)
    assert result.status == "unreviewed" and ".coderabbit.yaml" in result.summary


async def test_a_pending_change_can_pass_once_the_user_removes_the_broken_file(repo, api):
    broken = repo.write(".coderabbit.yaml", "reviews:\n\tx: 1\n")
    agreeable(api).on("execute", write(), DONE, write("b.py"), DONE)
    conversation = await Conversation.open(Options(work_dir=repo.path, permissions="auto"), User())
    try:
        assert (await conversation.send("Add a farewell")).status == "unreviewed"
        broken.unlink()
        assert (await conversation.send("And another")).status == "approved"
    finally:
        await conversation.close()
