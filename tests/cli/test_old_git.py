import shutil

import pytest

from delta_tui.cli.main import main
from tests.support.replies import say


@pytest.fixture
def claim_version(tmp_path, monkeypatch):
    """Puts a git on PATH that works, but prints the given version."""

    def claim_version(version):
        program = tmp_path / "git"
        answer = f'[ "$1" = --version ] && exec echo "git version {version}"'
        program.write_text(f'#!/bin/sh\n{answer}\nexec {shutil.which("git")} "$@"\n')
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    return claim_version


@pytest.mark.parametrize("command", [["doctor"], ["run", "-m", "Add bye()"]])
def test_an_old_git_is_refused_before_anything_is_paid_for(
    command, claim_version, api, repo, capsys
):
    claim_version("2.9.5")
    assert main([*command, "-w", str(repo.path)]) == 2
    assert "needs git 2.32 or later" in "".join(capsys.readouterr())
    assert api.seen() == []


def test_the_oldest_supported_git_passes(claim_version, api, repo):
    claim_version("2.32.0 (Apple Git-132)")
    for stage in ("answer", "work-review", "triage"):
        api.on(stage, say("OK"))
    assert main(["doctor", "-w", str(repo.path)]) == 0
