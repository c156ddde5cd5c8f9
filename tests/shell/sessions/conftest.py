import pytest

from delta_core.shell.sessions.sessions import ShellSessions


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return (tmp_path / "work").resolve()


@pytest.fixture
async def sessions(work, tmp_path):
    sessions = ShellSessions(work, tmp_path / "logs")
    yield sessions
    await sessions.close()


@pytest.fixture
def sh(sessions):
    def run(command, session_id=None, timeout=20, **options):
        return sessions.execute(command, session_id, timeout=timeout, **options)

    return run
