"""Secrets are as safe when only the checks run as in a full review."""

import pytest

from delta_tui.cli.main import main

COMMANDS = [["review", "--base", "HEAD~"], ["audit", "--last", "1"]]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_copied_secret_is_not_printed(repo, capsys, command):
    line = 'DB_PASSWORD="x9Qz7Lm2Vb8Kp4Rt6Yw"\n'
    repo.write(".gitignore", ".env\n")
    repo.write(".delta.yaml", "checks: [{rule: '1.1', forbid_added: PASSWORD, files: '*.py'}]\n")
    repo.commit()
    repo.write(".env", line)
    repo.write("lib.py", line)
    repo.commit()
    main([*command, "-w", str(repo.path), "--checks-only", "--format", "json"])
    printed = "".join(capsys.readouterr())
    assert "lib.py" in printed and "x9Qz7Lm2" not in printed


@pytest.mark.parametrize("command", COMMANDS)
def test_a_check_does_not_get_the_reviewers_key(repo, tmp_path, monkeypatch, command):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-0123456789abcdef")
    check = f"checks: [{{rule: '1.1', run: 'echo key=$OPENAI_API_KEY > {tmp_path}/seen'}}]\n"
    repo.write(".delta.yaml", f"provider: openai\n{check}")
    repo.commit()
    repo.write("lib.py", "x = 1\n")
    repo.commit()
    main([*command, "-w", str(repo.path), "--checks-only", "--trust"])
    assert (tmp_path / "seen").read_text() == "key=\n"
