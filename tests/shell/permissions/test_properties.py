import shlex

from hypothesis import given
from hypothesis import strategies as st

DISGUISES = [
    lambda line: f"ls && {line}",
    lambda line: f"{line}\nls",
    lambda line: f"ls | {{ {line}\n}} 2>/dev/null",
    lambda line: f'echo "$( {line}\n)"',
    lambda line: f"cat <( {line}\n)",
    lambda line: f"if true; then {line}\nfi",
    lambda line: f"for a in 1; do {line}\ndone",
    lambda line: f"env bash -c {shlex.quote(line)}",
    lambda line: f"eval {shlex.quote(line)}",
    lambda line: f"sh <<< {shlex.quote(line)}",
]
disguises = st.lists(st.sampled_from(DISGUISES), max_size=4)
fragments = st.sampled_from(
    [*" \n\\'\"`$(){}[]<>|&;#*~=\0\r\udc80é", "<<E", "E", "ls", "git", "cd", "env", "-c", "sh", " "]
)


def disguised(line, layers):
    for layer in layers:
        line = layer(line)
    return line


@given(disguises)
def test_no_disguise_hides_a_change(project, layers):
    line = disguised("rm x", layers)
    decision = project.shell(line)
    assert (decision.verdict, decision.changes) == ("ask", True)
    assert project.shell(line, mode="auto", deny=["shell(rm *)"]).verdict == "deny"


@given(disguises)
def test_no_disguise_hides_publishing(project, layers):
    decision = project.shell(disguised("git push", layers), mode="auto")
    assert decision.publishes or decision.verdict == "deny"


@given(st.lists(fragments, max_size=12).map("".join))
def test_any_text_is_decided_and_what_runs_unasked_changes_nothing(project, line):
    decision = project.shell(line)
    assert decision.verdict != "allow" or not decision.changes
