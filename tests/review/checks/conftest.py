import pytest

from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import Branch, Staged, WorkingTree
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.rules.discovery import load_rules
from delta_core.settings import Check


@pytest.fixture
def suite(repo):
    def build(rule="1.1", **fields):
        return CheckSuite([Check(rule=rule, **fields)], load_rules(repo.path), repo.path)

    return build


@pytest.fixture
def check(repo, suite):
    """Runs one check on the working tree, on what is staged, or on the commits since `base`."""

    async def run(*, base=None, staged=False, commands=None, **fields):
        workspace = await Workspace.open(repo.path)
        source = Staged(workspace) if staged else WorkingTree(workspace)
        if base:
            source = await Branch.open(workspace, base)
        [result] = await suite(**fields).run(await source.change(), source, workspace, commands)
        return result

    return run
