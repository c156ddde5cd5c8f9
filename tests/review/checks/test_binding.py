import pytest

from delta_core.base.globs import compile_globs
from delta_core.errors import UsageError
from delta_core.review.checks.matching import find
from delta_core.review.checks.syntax import LANGUAGES, CodePattern


@pytest.mark.parametrize("name", ["1.1", "never  call `PRINT`", "library"])
def test_a_check_names_its_rule_by_id_or_phrase(suite, name):
    built = suite(rule=name, forbid_added="x")
    assert (len(built), len(built.list_checks("1.1")), built.list_checks("1.2")) == (1, 1, [])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rule": "9.9", "run": "true"}, "no rule has that id"),
        ({"rule": "semicolons", "run": "true"}, "no rule has that id or phrase"),
        ({"rule": "code", "run": "true"}, r"ambiguous: 2 rules .*\(1\.1, 2\.1\)"),
        ({"forbid_added": "print("}, r"rule 1\.1 has a bad `forbid_added`"),
        ({"commit_subject": "["}, "bad `commit_subject`"),
        ({"forbid_command": "*"}, "bad `forbid_command`"),
        ({"forbid_added": "(a{400}){400}"}, "repeats multiply to more than 100,000"),
        ({"forbid_added": "(" * 16 + "a" + "b)+" * 16}, "repeats multiply"),
        ({"forbid_code": "x", "language": "cobol"}, "'cobol' is not one of bash"),
        ({"forbid_code": "a\nb", "language": "python"}, "not one piece of python code"),
        ({"forbid_code": "eval(a", "language": "python"}, "not one piece of python code"),
        ({"forbid_paths": "a\\"}, "bad `forbid_paths`"),
        ({"forbid_paths": "src/[a-Z]*.py"}, "bad `forbid_paths`.*bad character range"),
        ({"forbid_paths": "{a,b}" * 20}, "more than 1,000 patterns"),
        ({"run": "sh -c 'lint {files}'"}, "inside a quoted text"),
    ],
)
def test_a_check_that_cannot_work_is_a_clear_error(suite, capfd, fields, message):
    with pytest.raises(UsageError, match=message) as raised:
        suite(**fields)
    assert raised.value.remedy
    assert capfd.readouterr().err == ""


def test_ast_grep_has_every_language_on_the_list():
    for language in LANGUAGES:
        assert find(CodePattern("1", language).make_search("", "")) == []


@pytest.mark.parametrize(
    ("globs", "yes", "no"),
    [
        (["**/*.py"], "a.py", "a.pyc"),
        (["*.{ts,tsx}"], "ui/a.tsx", "ui/a.js"),
        (["./src/**"], "src/a/b", "lib/src/a"),
        (["src/**", "!*.md"], "src/a.py", "src/a.md"),
        (["!tests/**"], "a.py", "tests/a.py"),
        (["**/*.py"], "a\nb/c\n.py", "a\nb"),
    ],
)
def test_globs(globs, yes, no):
    assert (compile_globs(globs)(yes), compile_globs(globs)(no)) == (True, False)


@pytest.mark.parametrize(
    "command",
    [
        "git commit -m x",
        "cd a && git  'commit'",
        "ls\ngit commit",
        "(git commit)",
        "bash -c 'git commit'",
        "env git commit",
        "A=1 /usr/bin/git commit",
        "echo $(git commit)",
        "echo a | xargs git commit -m",
        "if true; then git commit; fi",
        pytest.param("true; " * 2001 + "git commit", id="too long to parse"),
    ],
)
def test_a_forbidden_command_is_refused_with_its_rule(suite, command, monkeypatch):
    monkeypatch.setattr("delta_core.review.checks.suite.MAX_COMMAND_SECONDS", 600)
    built = suite(forbid_command="^git commit")
    assert built.find_refusal(command).startswith("Rule 1.1 forbids this command")
    assert built.find_refusal("echo 'git commit'") is None


def test_a_wrapper_can_be_forbidden_too(suite):
    assert "forbids" in suite(forbid_command="^sudo ").find_refusal("cd a && sudo make install")


def test_scripts_are_found_behind_wrappers_and_redirects(repo, suite):
    for name in ("lint.sh", "audit.py", "lint.cfg"):
        repo.write(name, "")
    built = suite(run="CONFIG=lint.cfg bash -c './lint.sh -q' && python < audit.py")
    assert built.list_scripts() == ["audit.py", "lint.cfg", "lint.sh"]


def test_a_command_that_cannot_be_matched_in_time_is_refused(suite, monkeypatch):
    monkeypatch.setattr("delta_core.review.checks.suite.MAX_COMMAND_SECONDS", 0.01)
    assert "limit" in suite(forbid_command="(a|aa)+$").find_refusal("a" * 80 + "b")


def test_scripts_are_what_checks_execute_or_are_configured_by(repo, suite):
    for name in ("tools/lint.sh", "tools/audit.py", "lint.cfg"):
        repo.write(name, "")
    command = "./tools/lint.sh --config=lint.cfg {files} && python -m tools.audit tools; npm test"
    assert suite(run=command).list_scripts() == [
        "lint.cfg",
        "package.json",
        "tools/audit.py",
        "tools/lint.sh",
    ]
