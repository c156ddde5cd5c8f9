"""What Delta reads from a command line, with no policy involved."""

import shlex

from hypothesis import given
from hypothesis import strategies as st

from delta_core.shell.parse.commands import bypasses_hooks, list_commands


def test_bypassed_hooks_are_noticed():
    for line in ("git commit -anm a", "HUSKY=0 git commit", "git -c core.hooksPath=x commit"):
        assert bypasses_hooks(line)
    for line in ("git push -n", "git commit -m --no-verify", "git log -n 3"):
        assert not bypasses_hooks(line)


def test_simple_commands_have_no_wrappers():
    line = "A=1 env time pytest -k 'a b' && bash -c 'ls | wc'"
    assert list_commands(line) == [["pytest", "-k", "a b"], ["ls"], ["wc"]]


@given(st.lists(st.text([*map(chr, range(1, 128)), *"é中\x85\xa0\u2028\U0001f600"]), max_size=4))
def test_quoted_arguments_come_back_whole(arguments):
    assert list_commands(shlex.join(["tool", *arguments])) == [["tool", *arguments]]
