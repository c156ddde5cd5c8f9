"""`delta hooks install`, `remove` and `status`, on the agents' own files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delta_core.hosts.hooks.dialects import DIALECTS, load_dialect
from delta_core.hosts.hooks.installing.agents import make_command
from delta_core.hosts.hooks.installing.json_text import JsonText
from delta_core.hosts.hooks.session import note_fired
from delta_tui.cli.main import main
from tests.hosts.hooks.scripts import write_script

CLAUDE, GEMINI = ".claude/settings.json", ".gemini/settings.json"
FILES = {
    "claude": CLAUDE,
    "codex": ".codex/hooks.json",
    "gemini": GEMINI,
    "cursor": ".cursor/hooks.json",
    "copilot": ".github/hooks/delta.json",
    "opencode": ".opencode/plugins/delta.js",
}
THEIR_GROUP = {"hooks": [{"type": "command", "command": "say 'fini, café 🎉' // done"}]}
THEIRS = {"zeta": 1.50, "hooks": {"Stop": [THEIR_GROUP], "Notification": []}, "alpha": [1, 2]}


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """A PATH with only git, so that no agent is found on this machine."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("git", "env"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def hooks(repo, capsys):
    def hooks(*words, code=0):
        assert main(["hooks", *words, "-w", str(repo.path)]) == code
        return "".join(capsys.readouterr())

    return hooks


@pytest.mark.parametrize("agent", DIALECTS)
def test_a_new_file_is_made_once_and_leaves_no_trace(repo, hooks, agent):
    assert f"Installed in {FILES[agent]}" in hooks("install", agent)
    text = repo.read(FILES[agent])
    assert all(f'"{hook.event}"' in text for hook in load_dialect(agent).hooks)
    assert str(repo.path) not in text and sys.prefix not in text
    assert "Already installed" in hooks("install", agent)
    assert repo.read(FILES[agent]) == text
    assert f"Removed from {FILES[agent]}" in hooks("remove")
    assert not (repo.path / FILES[agent]).parent.exists()
    assert repo.git("status", "--porcelain") == ""
    assert "no hooks to remove" in hooks("remove")


def test_each_agent_gets_its_own_shape_and_unit_of_time(repo, hooks):
    def read(agent):
        hooks("install", agent)
        return json.loads(repo.read(FILES[agent]))

    note = "sh -c 'date +%s >>\"$(git rev-parse --git-dir)/delta-agent/missed\"' 2>/dev/null"
    command = f"delta-agent hook {{}} 2>/dev/null || {note} || true".format
    handler = {"type": "command", "command": command("codex"), "timeout": 600}
    assert read("codex")["hooks"]["PreToolUse"] == [
        {"matcher": "Bash|apply_patch|mcp__.*", "hooks": [handler]}
    ]
    assert read("gemini")["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"] == 600_000
    cursor, copilot = read("cursor"), read("copilot")
    assert (cursor["version"], copilot["version"]) == (1, 1)
    assert cursor["hooks"]["stop"] == [
        {"command": command("cursor"), "timeout": 600, "loop_limit": None}
    ]
    assert copilot["hooks"]["agentStop"] == [
        {"type": "command", "bash": command("copilot"), "timeoutSec": 600}
    ]


@pytest.mark.parametrize(
    ("indent", "line_end", "encoding"),
    [(2, "\n", "utf-8"), ("\t", "\r\n", "utf-8-sig"), (4, "\r\n", "utf-16"), (None, "", "utf-8")],
)
def test_merging_disturbs_nothing(repo, hooks, indent, line_end, encoding):
    def save(settings):
        text = json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"
        return text.replace("1.5", "1.50").replace("\n", line_end).encode(encoding)

    file = repo.write(CLAUDE, save(THEIRS))
    file.chmod(0o640)
    hooks("install")
    merged = json.loads(file.read_bytes())
    assert file.read_bytes() == save(merged)
    assert (list(merged), merged["hooks"]["Stop"][0]) == (list(THEIRS), THEIR_GROUP)
    assert len(merged["hooks"]["Stop"]) == 2
    hooks("remove")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (save(THEIRS), 0o640)


@pytest.mark.parametrize("text", ["", "{ }", '{"hooks": {"Stop": [\n]}}'])
def test_a_file_with_nothing_but_the_hooks_goes_with_them(repo, hooks, text):
    repo.write(CLAUDE, text)
    hooks("install")
    assert len(json.loads(repo.read(CLAUDE))["hooks"]["Stop"]) == 1
    hooks("remove")
    assert not repo.has(CLAUDE)


def test_of_two_keys_with_one_name_the_last_is_edited(repo, hooks):
    repo.write(CLAUDE, '{"hooks":1,"hooks":{}}')
    hooks("install")
    assert len(json.loads(repo.read(CLAUDE))["hooks"]["Stop"]) == 1


def test_comments_stay_where_they_were(repo, hooks):
    text = (
        '// Ours\r\n{\r\n  "url": "http://a/*b", /* } */\r\n  "hooks": {\r\n'
        '    "AfterAgent": [\r\n      // none yet\r\n    ] // why\r\n  }\r\n}\r\n'
    )
    file = repo.write(GEMINI, text)
    hooks("install")
    assert '    ], // why\n    "BeforeAgent": [\n' in repo.read(GEMINI)
    hooks("remove")
    assert file.read_bytes() == text.encode()


def test_later_edits_survive_removal_and_repair(repo, hooks):
    repo.write(CLAUDE, "{}")
    hooks("install")
    settings = json.loads(repo.read(CLAUDE))
    settings["hooks"]["Stop"][0]["hooks"] += THEIR_GROUP["hooks"]
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Bash"
    del settings["hooks"]["SessionEnd"]
    repo.write(CLAUDE, json.dumps({**settings, "model": "x"}))
    assert "missing or outdated" in hooks("status", "claude")
    hooks("install")
    assert "outdated" not in hooks("status", "claude")
    assert repo.read(CLAUDE).count("hook claude") == len(load_dialect("claude").hooks)
    hooks("remove")
    assert json.loads(repo.read(CLAUDE)) == {"hooks": {"Stop": [THEIR_GROUP]}, "model": "x"}


def test_a_command_that_the_user_adapted_is_not_doubled(repo, hooks):
    group = {"hooks": [{"command": "DELTA_HOOK_TIMEOUT=50 /opt/bin/delta hook claude"}]}
    repo.write(CLAUDE, json.dumps({"hooks": {"Stop": [group]}}))
    hooks("install")
    assert json.loads(repo.read(CLAUDE))["hooks"]["Stop"] == [group]


def test_a_link_stays_a_link(repo, hooks):
    target = repo.write("shared/claude.json", '{"a": 1}')
    link = repo.path / CLAUDE
    link.parent.mkdir()
    link.symlink_to("../shared/claude.json")
    hooks("install")
    assert link.is_symlink() and "hook claude" in target.read_text()
    hooks("remove")
    assert link.is_symlink() and target.read_text() == '{"a": 1}'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"a": 1 "b"}', "line 2, column 8"),
        ("{} // no", "cannot hold comments"),
        ('{"NaN": "NaN",\n "a": NaN}', "line 2, column 7 (NaN is no JSON value)"),
        ('{"a": [-Infinity]}', "-Infinity is no JSON value"),
        ("[]", "not a JSON object"),
        ('{"hooks": []}', '"hooks" is not an object'),
        ('{"hooks": {"Stop": {}}}', '"Stop" under "hooks" is not a list'),
        pytest.param("[" * 200_000, "too deep", id="deep"),
        pytest.param(" " * 2**21, "limit of 1 MiB", id="large"),
    ],
)
def test_a_broken_file_is_named_and_left_and_the_others_are_done(repo, hooks, text, cause):
    repo.write(CLAUDE, text)
    repo.write("GEMINI.md", "")
    shown = hooks("install", code=2)
    assert f"{CLAUDE} was left as it is" in shown and cause in shown
    assert repo.read(CLAUDE) == text and repo.has(GEMINI)


def test_someone_elses_plugin_is_not_replaced(repo, hooks):
    repo.write(FILES["opencode"], "// mine\n")
    assert "Delta did not write it" in hooks("install", code=2)
    hooks("remove")
    assert repo.read(FILES["opencode"]) == "// mine\n"


def test_agents_are_found_in_the_project_or_else_on_the_machine(repo, hooks):
    def list_installed():
        return [agent for agent, file in FILES.items() if repo.has(file)]

    assert "Name one" in hooks("install", code=2)
    (Path.home() / ".codex").mkdir()
    assert "trust the folder and the new hooks" in hooks("install")
    assert list_installed() == ["codex"]
    hooks("remove")
    for name in (".cursorrules", "opencode.json", ".github/workflows/ci.yml"):
        repo.write(name, "")
    hooks("install")
    assert list_installed() == ["cursor", "opencode"]


def test_the_users_own_settings(repo, hooks, monkeypatch, tmp_path):
    (Path.home() / ".claude").mkdir()
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    hooks("install", "--user")
    files = [Path.home() / CLAUDE, tmp_path / "hooks.json"]
    assert all(map(Path.exists, files)) and repo.git("status", "--porcelain") == ""
    assert f"Installed in {files[0]}" in hooks("status")
    hooks("remove", "--user")
    assert not any(map(Path.exists, files))


@pytest.mark.parametrize("flags", [[], ["--user"]])
def test_gits_hook_comes_with_the_first_agent_and_goes_with_the_last(repo, hooks, flags):
    hooks("install", "claude", *flags), hooks("install", "codex", *flags)
    hooks("remove", "claude", *flags)
    assert "hook git" in repo.read(".git/hooks/pre-push")
    hooks("remove", "git")
    assert "a push inside a script is not held" in hooks("status", "codex")
    hooks("install", "codex", *flags), hooks("remove", "codex", *flags)
    assert not repo.has(".git/hooks/pre-push")


@pytest.mark.parametrize("cause", ["not a git repository", "switches git's hooks off"])
def test_the_agents_hooks_are_installed_where_gits_cannot_be(repo, hooks, cause):
    repo.git("config", "core.hooksPath", "/dev/null")
    if cause == "not a git repository":
        shutil.rmtree(repo.path / ".git")
    shown = hooks("install", "claude")
    assert repo.has(CLAUDE) and "is not held" in shown and cause in shown


def test_status_and_doctor_say_when_each_hook_last_fired(repo, hooks, capsys, programs):
    def examine():
        main(["doctor", "-w", str(repo.path), "--format", "json"])
        checks = json.loads(capsys.readouterr().out)["checks"]
        return [(c["state"], c["detail"]) for c in checks if c["topic"] == "hooks"]

    assert hooks("status", "codex") == "Codex        Not installed\n"
    write_script(programs / "codex", "")
    assert "delta-agent is not on PATH" in hooks("install", "codex", "--reviewer", "host")
    assert "never fired here. Start `codex`" in hooks("status")
    assert [state for state, _ in examine()] == ["warning", "warning", "warning"]
    note_fired(repo.path, "codex", "stop")
    os.utime(next(Path(os.environ["DELTA_HOME"]).rglob("codex.stop")), (0, 1_750_000_000))
    times = "Last fired: never (prompt, before, after, compact, end); 2025-06-1"
    assert times in hooks("status")
    state, detail = examine()[0]
    assert state == "ok" and times in detail


def test_installing_again_renews_the_command_of_an_earlier_release(repo, hooks):
    hooks("install", "claude")
    current = json.loads(repo.read(CLAUDE))
    earlier = json.dumps("delta-agent hook claude 2>/dev/null || true")
    repo.write(CLAUDE, repo.read(CLAUDE).replace(json.dumps(make_command("claude")), earlier))
    hooks("install", "claude")
    assert json.loads(repo.read(CLAUDE)) == current


@pytest.mark.parametrize("older", [False, True])
def test_the_command_is_silent_with_a_missing_or_older_delta_and_the_pager(programs, older, repo):
    scripts = {"delta": "echo a diff; exit 2"}
    if older:
        scripts["delta-agent"] = "echo invalid choice >&2; exit 2"
    for name, script in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    files, command = set(repo.path.rglob("*")), make_command("gemini")
    done = subprocess.run(command, shell=True, cwd=repo.path, input=b"{}", capture_output=True)
    assert set(repo.path.rglob("*")) == files
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


GAPS = st.sampled_from(["", " ", "\n  ", " // a, ]\n", "/* b */", "\r\n"])


@given(st.lists(st.tuples(GAPS, GAPS), min_size=1, max_size=3), st.integers(0, 3))
def test_edits_keep_any_layout_valid_and_lose_no_comment(gaps, index):
    text = "[" + ",".join(f"{before}{n}{after}" for n, (before, after) in enumerate(gaps)) + "]"
    document = JsonText(text, "\n", allow_comments=True)
    document.append([], {"a": 1})
    expected = [*range(len(gaps)), {"a": 1}]
    document.remove([index % len(expected)])
    del expected[index % len(expected)]
    assert document.parse() == expected
    assert all(document.text.count(c) == text.count(c) for c in ("// a, ]", "/* b */"))


def test_status_names_a_setting_that_switches_the_hooks_off(repo, capsys):
    main(["hooks", "install", "claude", "-w", str(repo.path)])
    repo.write(".claude/settings.local.json", '{"disableAllHooks": true}')
    main(["hooks", "status", "claude", "-w", str(repo.path)])
    assert "settings.local.json switches the hooks off" in capsys.readouterr().out
