import io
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
