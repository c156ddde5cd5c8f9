"""A command that fails inside a pipe shows its own exit code, and the shell behaves as ever."""

import shlex
import subprocess
import sys

import pytest

from delta_core.base.schema.activity import Step
from delta_core.shell.parse.test_commands import describe_test_runs

FAIL = "sh -c 'exit 3'"
FLOOD = f"{shlex.quote(sys.executable)} -c 'while True: print(1)'"


@pytest.mark.parametrize(
    ("line", "code", "failures"),
    [
        (f"{FAIL} | tail -5", 0, [(FAIL, 3)]),
        (f"{FAIL}  2>&1 |\n  tail -5 # look", 0, [(f"{FAIL} 2>&1", 3)]),
        (f"{FAIL} | cat; echo done", 0, [(FAIL, 3)]),
        (f"cd . && {FAIL} | cat && echo done", 0, [(FAIL, 3)]),
        (f"{FAIL} | cat; true | cat | cat", 0, [(FAIL, 3)]),
        ("false | cat; false 2 | cat", 0, [("false", 1), ("false 2", 1)]),
        (f"true | {FAIL} | false", 1, [(FAIL, 3)]),
        (f"true | {FAIL}; true", 0, [(FAIL, 3)]),
        (f"for i in 1 2; do {FAIL} | cat; done", 0, [(FAIL, 3)]),
        (f"IFS=; set -eux; {FAIL} | cat", 0, [(FAIL, 3)]),
        (f"{FAIL} | cat; exit 4", 4, [(FAIL, 3)]),
        (f"set -o pipefail; {FAIL} | cat", 3, [(FAIL, 3)]),
        ("sh <<E | cat\nexit 3\nE", 0, [("sh <<E", 3)]),
        (f"true; (cd . && {FAIL}) | cat", 0, [("part 1 of 2", 3)]),
        ("false | cat; true | cat & wait", 0, [("false", 1)]),
        ("yes | head -1", 0, []),
        (f"{FLOOD} | head -1", 0, []),
        ("false || echo 'a|b'", 0, []),
        ("true | false", 1, []),
    ],
)
async def test_failures_inside_pipes_are_named(sh, line, code, failures):
    await sh("false | false | false")
    result = await sh(line)
    assert result.exit_code == code
    assert [(p.command, p.exit_code) for p in result.piped if p.failed] == failures
    assert "__delta" not in result.stderr
    assert not (await sh("true")).piped


@pytest.mark.parametrize(
    "line",
    [
        'false | true; echo "${PIPESTATUS[@]}" $?; echo a b; echo $_',
        "[[ ab =~ (b) ]]; true | true; echo ${BASH_REMATCH[1]}; (exit 5)",
        "set -e; false | true; echo on; true | false; echo off",
        "true | cat <<E\nunfinished",
        "true | echo a \\",
        "echo a; true | cat |",
        "# a | b",
        "i=0; while ((i < 3000)); do ((i++)); done; echo $i | cat",
    ],
)
async def test_the_line_runs_as_in_any_bash(sh, line):
    plain = subprocess.run(["bash", "-c", f"eval {shlex.quote(line)}"], capture_output=True)
    result = await sh(line)
    assert (result.stdout, result.exit_code) == (plain.stdout.decode(), plain.returncode)
    assert (await sh("trap -p DEBUG")).stdout == ""


async def test_a_debug_trap_of_the_shell_is_kept(sh):
    await sh("trap ': mine' DEBUG; true | true")
    await sh("false | true")
    assert "mine" in (await sh("trap -p DEBUG")).stdout


@pytest.mark.parametrize(
    ("code", "line", "ending"),
    [
        (0, "pytest | tail", "exit code 0)"),
        (1, "pytest | tail", "exit code 0, but inside a pipe `pytest` failed with exit code 1)"),
        (1, "(pytest | tail)", "exit code 0; the tests were piped into another command, so"),
        (141, "pytest | head", "exit code 0; the tests were piped into another command, so"),
    ],
)
async def test_a_piped_test_run_is_described_truly(sh, code, line, ending):
    await sh(f"pytest() {{ return {code}; }}")
    result = await sh(line)
    step = Step(command=line, exit_code=result.exit_code, piped=result.piped)
    assert f"(step 1, {ending}" in describe_test_runs([step])


@pytest.mark.parametrize(
    "line", ["echo ${PIPESTATUS[0]}", 'codes=("${PIPESTATUS[@]}"); echo $codes']
)
async def test_an_old_bash_sets_no_trap_that_would_overwrite_pipestatus(sh, line):
    """On macOS this runs in the real bash 3.2. Elsewhere, only the missing trap shows the fix."""
    await sh("BASH_VERSION='3.2.57(1)-release'")
    assert (await sh(f"{FAIL} | tail -1; {line}; trap -p DEBUG")).stdout == "3\n"
    assert [piped.exit_code for piped in (await sh(f"{FAIL} | tail -1")).piped] == [3]
