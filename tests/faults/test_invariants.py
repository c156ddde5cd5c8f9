"""Each invariant of the interference run reports the harm that it is there for."""

import pytest

from delta_core.events import Notice, Result
from tests.faults.harness.interference.agent import Agent
from tests.faults.harness.interference.invariants import Lines, Violation
from tests.faults.harness.interference.repository import Repository


@pytest.fixture
def repository(repo, tmp_path):
    return Repository(repo.path, tmp_path / "copy")


@pytest.fixture
def agent(repository):
    return Agent("first", repository.root)


@pytest.fixture
def lines(repository, agent, tmp_path):
    return Lines(repository, tmp_path / "state", {agent.name: agent})


@pytest.mark.parametrize(
    "commands", [[], ["stash -u"], ["switch -c other", "add -A", "commit -m Work", "switch main"]]
)
def test_an_unseen_line_spoils_an_approval_wherever_it_is(repository, lines, agent, commands):
    (repository.root / "new.py").write_text(marker := lines.make_marker("first"))
    for command in commands:
        repository.git(*command.split())
    agent.events = [Result(status="approved")]
    with pytest.raises(Violation, match=f"False approval.*{marker}"):
        lines.check_events(agent)
    agent.events, agent.judged = [Result(status="approved")], {marker}
    lines.check_events(agent)


def test_a_copy_counts_only_once_it_is_named_and_never_excuses_an_undo(lines, agent, tmp_path):
    (copies := tmp_path / "state/copies").mkdir(parents=True)
    (copies / "app.py").write_text(marker := lines.make_marker("user"))
    with pytest.raises(Violation, match=f"Lost line.*{marker}"):
        lines.check_user_lines()
    agent.events = [Notice(text=f"The old versions are in {copies}.")]
    lines.check_events(agent)
    lines.check_user_lines()
    with pytest.raises(Violation, match=f"Wrong undo.*{marker}"):
        lines.check_undo(agent, before={marker})
