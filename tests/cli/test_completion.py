import os
import shutil
import subprocess

import pexpect
import pytest

from delta_tui.cli.main import main

CASES = {
    "delta re": ["review"],
    "delta review --format ": ["json", "markdown", "sarif", "table"],
    "delta review --che": ["--checks-only"],
    "delta rules su": ["suggest"],
    "delta completion z": ["zsh"],
    "delta run --agents-md no": ["notes.md"],
    "delta run -w ": ["my src"],
    "delta run --model ": [],
    "delta run --agent ": ["my src"],
    "delta-agent review --sta": ["--staged"],
}


@pytest.fixture
def run(capsys, tmp_path):
    (tmp_path / "my src").mkdir()
    (tmp_path / "notes.md").touch()

    def run(shell, before, after):
        if not shutil.which(shell):
            pytest.skip(f"{shell} is not installed")
        assert main(["completion", shell]) == 0
        load = 'eval "$SCRIPT"' if shell == "zsh" else 'echo "$SCRIPT" | source'
        script = "\n".join([before, load, *after])
        environment = {**os.environ, "SCRIPT": capsys.readouterr().out}
        done = subprocess.run(
            [shell, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.stderr == ""
        return done.stdout

    return run


def offers(output):
    groups = (group.splitlines() for group in output.split("END\n")[:-1])
    return [sorted(line.split("\t")[0].rstrip("/") for line in lines) for lines in groups]


@pytest.mark.parametrize("program", ["delta", "delta-agent"])
def test_the_tab_key_completes_in_bash(program, capsys, tmp_path):
    (tmp_path / "my src").mkdir()
    (tmp_path / "notes.md").touch()
    assert main(["completion", "bash"]) == 0
    (tmp_path / "rc").write_text(
        f"{capsys.readouterr().out}\nPS1=ready:\n{program}() {{ (IFS='|'; echo \"<$*>\"); }}\n"
    )
    typed = {
        "rev\t--che\t--format s\t": "review|--checks-only|--format|sarif",
        "rules su\t": "rules|suggest",
        "completion z\t": "completion|zsh",
        "run --agents-md no\t-w \t": "run|--agents-md|notes.md|-w|my src/",
        "run --agent \t": "run|--agent|my src/",
        "run --model no\t": "run|--model|no",
    }
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TERM": "dumb"}
    with pexpect.spawn("bash --rcfile rc", cwd=tmp_path, env=environment, encoding="utf-8") as bash:
        for keys, words in typed.items():
            bash.expect("ready:")
            bash.sendline(f"{program} {keys}")
            bash.expect("<(.*)>")
            assert bash.match[1] == words
        bash.sendline("exit")
        bash.expect(pexpect.EOF)


def test_fish(run):
    attempts = (f"complete -C '{line}'; echo END" for line in CASES)
    assert offers(run("fish", "", attempts)) == list(CASES.values())


def test_zsh_loads_it(run):
    # The script registers itself just before the next prompt.
    after = ["for hook in $precmd_functions; $hook", "echo $_comps[delta] $_comps[delta-agent]"]
    functions = run("zsh", "autoload -U compinit; compinit -u -D", after).split()
    assert functions == ["_shtab_delta", "_shtab_delta_agent"]
