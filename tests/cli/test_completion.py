import shlex
import shutil
import subprocess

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
}


@pytest.fixture
def run(capsys, tmp_path):
    (tmp_path / "my src").mkdir()
    (tmp_path / "notes.md").touch()

    def run(shell, before, after):
        if not shutil.which(shell):
            pytest.skip(f"{shell} is not installed")
        assert main(["completion", shell]) == 0
        script = "\n".join([before, capsys.readouterr().out, *after])
        done = subprocess.run([shell, "-c", script], cwd=tmp_path, capture_output=True, text=True)
        assert done.stderr == ""
        return done.stdout

    return run


def offers(output):
    groups = (group.splitlines() for group in output.split("END\n")[:-1])
    return [sorted(line.split("\t")[0].rstrip("/") for line in lines) for lines in groups]


def test_bash(run):
    def attempt(line):
        words = line.split(" ")
        return (
            f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}; _delta_agent;"
            'for word in "${COMPREPLY[@]}"; do echo "$word"; done; echo END'
        )

    cases = {**CASES, "delta review --format = s": ["sarif"]}
    assert offers(run("bash", "", map(attempt, cases))) == list(cases.values())


def test_fish(run):
    attempts = (f"complete -C '{line}'; echo END" for line in CASES)
    assert offers(run("fish", "", attempts)) == list(CASES.values())


def test_zsh_loads_it(run):
    after = ["echo $_comps[delta] $_comps[delta-agent]"]
    assert run("zsh", "autoload -U compinit; compinit -u -D", after).split() == ["_delta_agent"] * 2
