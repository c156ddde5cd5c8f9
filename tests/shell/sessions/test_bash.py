"""What a bash session keeps, and that no command derails it."""

import asyncio
import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delta_core.errors import DeltaError, UsageError
from delta_core.shell.sessions.sessions import ShellSessions
from tests.shell.sessions.watching import alive


async def test_one_call_returns_both_streams_and_the_exit_code(sh):
    result = await sh("printf out; printf err >&2; (exit 7)")
    assert (result.stdout, result.stderr, result.exit_code) == ("out", "err", 7)
    assert result.for_model() == "out\n[stderr]\nerr\n[exit code 7]"
    assert (await sh("echo $?")).stdout == "7\n"


async def test_variables_arrays_functions_and_descriptors_persist(sh):
    await sh("x=1; declare -a a=(p 'q r'); f() {\n echo f$1\n}\nset -- one; exec 3>three 10>ten")
    result = await sh('echo $x "${a[1]}" $1; f 2; echo 3 >&3; echo 10 >&10; cat three ten')
    assert result.stdout == "1 q r one\nf2\n3\n10\n"


async def test_options_persist(sh):
    await sh("set -eu -o pipefail")
    assert (await sh("[[ $- = *e*u* && -o pipefail ]] && echo set")).stdout == "set\n"


async def test_folder_and_virtualenv_persist(sh, sessions, work):
    await sh(f"mkdir sub; {shlex.quote(sys.executable)} -m venv --without-pip sub/venv")
    await sh("cd sub; source venv/bin/activate")
    assert (await sh("pwd; which python")).stdout == f"{work}/sub\n{work}/sub/venv/bin/python\n"
    assert sessions.cwd() == work / "sub"


async def test_the_reported_folder_is_the_real_one(sh, sessions, work):
    await sh("mkdir $'a\\nb'; ln -s $'a\\nb' link; cd link; PWD=/; pwd() { echo /; }")
    assert sessions.cwd() == work / "a\nb"


async def test_text_arrives_byte_for_byte(sh):
    text = "é 日本 \\n \\x41 %s \x01\x7f $HOME `x` '\"\t\r\n" * 4000
    assert (await sh(f"cat <<'EOF'\n{text}EOF")).stdout == text


async def test_nothing_waits_for_stdin_a_pager_or_an_editor(sh, repo):
    for number in range(3):
        repo.commit(f"Commit {number}\n\n" + "line\n" * 100)
    repo.git("config", "core.pager", "sleep 100")
    repo.git("config", "core.editor", "sleep 100")
    assert (await sh("cat")).exit_code == 0
    assert "Start" in (await sh(f"cd {repo.path}; git --paginate log")).stdout
    assert (await sh("git commit --allow-empty")).exit_code == 1
    assert (await sh("read x </dev/tty")).exit_code == 1


@pytest.mark.parametrize(
    "command",
    [
        "cat <<EOF",
        'echo "a',
        "if then fi )",
        "echo a \\",
        "echo $((1 / 0))",
        "shift 1 2",
        "break",
        "continue 9",
        "return",
        "-x",
        "head -c 3000 /dev/urandom; printf '\\0\\377'",
        "exec >file 2>&1",
        "exec <&- >&- 2>&-",
        "exec 40>&- 41>&- 42>&- 43>&- 44>&- 45>&-",
        "echo noise >&42",
        "export BIG=$(seq 20000)",
        "set -x",
        "set -v",
        "set -aCfu -o pipefail",
        "set -o posix",
        "PATH=",
        "IFS=x; TMOUT=1; unset LINENO",
        "printf() { :; }; read() { :; }; eval() { :; }; export() { :; }; trap() { :; }",
        "builtin() { :; }; command() { :; }; unset() { :; }",
        "enable -n printf read eval",
        "shopt -s expand_aliases; alias builtin=: printf=: eval=:",
        "trap 'echo debug >&2' DEBUG; trap '' INT TERM URG; trap 'echo bye' EXIT",
        "unset -f $(compgen -A function)",
    ],
)
async def test_the_same_shell_answers_after(sh, command):
    await sh("kept=yes")
    assert not (await sh(command)).timed_out
    result = await sh("echo $kept")
    assert (result.stdout, result.exit_code) == ("yes\n", 0)
    assert "__delta" not in result.stderr


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("sleep 100 & exit 1", 1),
        ("set -e; false", 1),
        ("exec true", 0),
        ("kill -9 $$", 137),
        ("set -n", 0),
        ("trap : EXIT; exit 4", 4),
    ],
)
async def test_a_dead_shell_is_replaced_in_the_same_folder_and_environment(sh, work, command, code):
    await sh("mkdir sub; cd sub; export KEPT=$'a \"b\"\\n$c'; unset HOME")
    assert (await sh(command)).exit_code == code
    result = await sh('pwd; echo "$KEPT" ${HOME-unset}')
    assert result.stdout == f'{work}/sub\na "b"\n$c unset\n'
    assert "This is a new bash" in result.for_model()
    assert (await sh("true")).notes == ()


async def test_closing_every_descriptor_does_not_derail_the_session(sh):
    await sh('for n in {0..99}; do eval "exec $n>&-"; done')
    assert (await sh("echo next")).stdout == "next\n"


async def test_state_from_the_command_that_exits_is_kept(sh, work):
    await sh("mkdir sub; cd sub; export LAST=1; exit")
    assert (await sh("echo $PWD $LAST")).stdout == f"{work}/sub 1\n"


async def test_a_command_never_runs_in_another_folder_than_it_was_meant_for(sh, sessions, work):
    await sh("touch precious; export KEPT=1; mkdir sub; cd sub")
    await sh("rmdir ../sub; exit")
    with pytest.raises(DeltaError, match="was not run"):
        await sh("rm -f ./*")
    assert sessions.cwd() == work
    assert (await sh("ls; echo $KEPT")).stdout == "precious\n1\n"


async def test_jobs_live_until_the_session_ends(sh, sessions):
    await sh("true")
    assert not sessions.has_jobs()
    daemon = "import os; os.setsid(); print(os.getpid()); os.execlp('sleep', 'sleep', '100')"
    first = await sh("sleep 100 & echo $!; nohup sleep 100 >/dev/null & echo $!")
    second = await sh(f'({sys.executable} -c "{daemon}" &) | head -n 1; exit')
    await sh("true")
    pids = (first.stdout + second.stdout).split()
    assert len(pids) == 3 and all(map(alive, pids)) and sessions.has_jobs()
    await sessions.close()
    assert not any(map(alive, pids))


async def test_what_a_job_writes_between_commands_is_kept_apart(sh, work):
    await sh("mkfifo go done; (read <go; echo late; echo >done) &")
    await asyncio.to_thread((work / "go").write_text, "\n")
    await asyncio.to_thread((work / "done").read_text)
    result = await sh("echo next")
    assert (result.stdout, result.background) == ("next\n", "late\n")


async def test_calls_queue_in_one_session_and_overlap_across_two(sh, sessions):
    await sh("n=0; mkfifo meet")
    counts = await asyncio.gather(*(sh("m=$n; /bin/echo $m; n=$((m + 1))") for _ in range(5)))
    assert [int(result.stdout) for result in counts] == [0, 1, 2, 3, 4]
    other = await sessions.start()
    heard, _ = await asyncio.gather(sh("cat meet"), sh("echo ${n-apart} >meet", other))
    assert heard.stdout == "apart\n"


async def test_the_models_credentials_are_not_inherited(sh, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-tests")
    monkeypatch.setenv("ORDINARY", "1")
    assert (await sh("echo $ORDINARY; env | grep ANTHROPIC")).stdout == "1\n"


async def test_refusals_name_their_cause(sh, sessions):
    with pytest.raises(UsageError, match="Unsupported program: ruby"):
        await sessions.start("ruby")
    with pytest.raises(UsageError, match="Session not found: sess_0"):
        await sh("true", "sess_0")
    with pytest.raises(UsageError, match="NUL"):
        await sh("echo \0")
    with pytest.raises(UsageError, match="4,000,000 bytes"):
        await sh("x" * 4_000_001)


PIECES = [
    *"\"'`\\(){};|&<#$=\n\t é",
    *("<<EOF", "<<", "$(", "${", "$((", "[[", "]]", "&&", "if ", "then ", "fi", "case ", "x"),
    *("echo ", "exit ", "exec ", "eval ", "read ", "trap ", "builtin ", "printf ", "unset "),
    *("set -e;", "set -u;", "set -x;", "set -n;", "set -t;", "() { :; };", "<&-", ">&-", "break"),
]


def test_the_next_command_is_always_answered(work, tmp_path):
    sessions = ShellSessions(work, tmp_path / "logs")
    # No separator of paths, and an empty PATH, so that random text can only run builtins here.
    noise = st.text(st.characters(exclude_characters="\0/~."), max_size=4)

    @given(st.lists(st.sampled_from(PIECES) | noise, max_size=12).map("".join))
    def answers(command):
        runner.run(sessions.execute(command, timeout=0.5))
        result = runner.run(sessions.execute("\\builtin echo next", timeout=20))
        assert "next\n" in result.stdout and result.exit_code == 0

    with asyncio.Runner() as runner:
        try:
            runner.run(sessions.execute("PATH=/nowhere", timeout=20))
            answers()
        finally:
            runner.run(sessions.close())
