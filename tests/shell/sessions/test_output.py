import pytest

from delta_core.shell.sessions import capture
from delta_core.shell.sessions.capture import Capture
from delta_core.shell.sessions.process import run_process
from tests.shell.sessions.watching import alive, interrupted


async def test_the_model_gets_the_ends_and_a_private_log_of_everything(sh):
    result = await sh("seq 50000")
    shown = result.for_model()
    assert shown.startswith("1\n2\n") and "\n50000\n" in shown and len(shown) < 31_000
    assert str(result.log_path) in shown
    assert result.log_path.read_text().split() == [str(n) for n in range(1, 50_001)]
    assert result.log_path.stat().st_mode & 0o777 == 0o600


async def test_short_output_leaves_no_file(sh, tmp_path):
    assert (await sh("echo hi")).log_path is None
    assert not (tmp_path / "logs").exists()


async def test_a_flood_is_bounded_in_memory_on_disk_and_on_screen(sh, monkeypatch):
    monkeypatch.setattr(capture, "LOG_BYTES", 100_000)
    shown = []
    result = await sh("yes | head -c 20000000; echo end", on_output=shown.append)
    assert result.truncated and len(result.stdout) < 2_000_100 and result.stdout.endswith("end\n")
    assert result.log_path.stat().st_size < 100_100
    assert len("".join(shown)) < 2_000_000 and shown[-1].endswith("end\n")


def test_old_logs_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "LOG_BYTES", 50_000)
    monkeypatch.setattr(capture, "LOG_FOLDER_BYTES", 100_000)
    paths = []
    for _ in range(4):
        output = Capture(None, tmp_path)
        output.add(0, b"x" * 40_000)
        paths.append(output.result(0, 1).log_path)
    assert sorted(tmp_path.iterdir()) == paths[2:]


def test_a_character_split_across_reads_streams_whole():
    shown = []
    output = Capture(shown.append)
    for byte in "é".encode():
        output.add(0, bytes([byte]))
    assert shown == ["é"]


async def test_a_process_gets_its_stdin(work):
    result = await run_process(["cat"], cwd=work, timeout=20, stdin=b"x" * 500_000)
    assert (result.stdout, result.exit_code) == ("x" * 500_000, 0)


async def test_a_missing_program_is_a_result(work):
    result = await run_process(["no-such-program"], cwd=work, timeout=20)
    assert result.exit_code == 127 and "no-such-program" in result.stderr


@pytest.mark.parametrize(("rest", "timeout", "code"), [("exit 3", 20, 3), ("wait", 0.3, 124)])
async def test_a_process_leaves_nothing_running(work, rest, timeout, code):
    argv = ["sh", "-c", f"sleep 100 & echo $!; {rest}"]
    result = await run_process(argv, cwd=work, timeout=timeout)
    assert result.exit_code == code and not alive(result.stdout)


async def test_an_interrupted_process_ends(work):
    argv = ["sh", "-c", "echo $$ ready; sleep 100"]
    assert not alive((await interrupted(run_process, argv, cwd=work, timeout=20)).split()[0])
