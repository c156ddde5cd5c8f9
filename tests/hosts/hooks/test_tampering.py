"""A hooked agent may not switch its review off, or reach Delta's state and key."""

import pytest

from delta_core.base.storage import signing_key_file, state_dir
from delta_tui.cli.main import main
from tests.hosts.hooks.agent import get_denial

SETTINGS = ".claude/settings.json"


@pytest.fixture(autouse=True)
def installed(claude, repo):
    assert main(["hooks", "install", "claude", "-w", str(repo.path)]) == 0
    claude.prompt()


def test_commands_that_remove_hooks_or_reach_the_state_are_refused(claude):
    refused = [
        f"echo '{{}}' > {SETTINGS}",
        "rm -rf .claude",
        "cd .git && mv hooks aside",
        "chmod -x .git/hooks/pre-*",
        f"sed -i /delta/d {SETTINGS}",
        """echo '{"disableAllHooks": true}' | tee .claude/settings.local.json""",
        f"rm -rf {state_dir().parent}",
        'rm -r "$DELTA_HOME"',
        f"echo 5 > {state_dir()}/projects/verdict",
        f"base64 < {signing_key_file()}",
        f"python sign.py --key={signing_key_file()}",
    ]
    allowed = [f"cat {SETTINGS}", "mkdir -p .claude", "mv notes.md .claude", "rm -rf build"]
    allowed += [f"cat {state_dir()}/projects/feedback.txt", f"git checkout {SETTINGS}", "ls -a ."]
    answers = {command: claude.ask_to_run(command) for command in refused + allowed}
    assert [command for command, answer in answers.items() if get_denial(answer)] == refused


def test_an_edit_is_refused_only_if_it_weakens_the_hooks(claude, repo):
    def is_refused(tool, path, **arguments):
        return bool(get_denial(claude.ask_to_use(tool, file_path=str(path), **arguments)))

    assert is_refused("Write", SETTINGS, content="{}")
    assert is_refused("Edit", SETTINGS, old_string='"Stop"', new_string='"Never"')
    assert is_refused("Write", ".claude/settings.local.json", content='{"disableAllHooks": true}')
    silenced = '{"env": {"DELTA_INNER_AGENT": "1"}}'
    assert is_refused("Write", ".claude/settings.local.json", content=silenced)
    assert is_refused("Write", state_dir() / "projects/verdict", content="5")
    assert is_refused("Read", signing_key_file())
    wider = repo.read(SETTINGS).replace("{", '{"model": "opus",', 1)
    assert not is_refused("Write", SETTINGS, content=wider)
    assert not is_refused("Write", "docs/settings.json", content='{"disableAllHooks": true}')
