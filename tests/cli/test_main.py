import io
import os
import subprocess
import sys

import pytest

from delta_tui.cli.main import main


@pytest.mark.parametrize("command", ["rules", "review --checks-only --format table"])
def test_an_ascii_terminal_gets_escapes_and_no_error(command, repo, monkeypatch):
    repo.write("AGENTS.md", "# Style\n\n- Never write café.\n")
    repo.write(".delta.yaml", "checks:\n  - rule: Never write\n    forbid_added: café\n")
    repo.commit("Add the rules")
    repo.write("menu.txt", "café\n")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main([*command.split(), "-w", str(repo.path)]) == (0 if command == "rules" else 1)
    assert rb"Never write caf\xe9." in sys.stdout.buffer.getvalue()


def test_a_reader_that_has_gone_ends_the_command_quietly(repo, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "delta_tui", "log", "-w", str(repo.path)]
    with open(writer, "wb") as pipe:
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (141, "")
