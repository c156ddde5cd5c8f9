"""The ways in which a file's text is read: by the agent's tools, and by a review's checks."""

import json

from delta_core.agent.tools.files import file_tools
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import WorkingTree
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.rules.discovery import load_rules
from delta_core.settings import Check


async def use_tool(repo, name, **arguments):
    tool = next(t for t in file_tools(repo.path, repo.path, lambda path: False) if t.name == name)
    return (await (await tool.prepare(arguments)).run(print)).text


async def review(repo, **check):
    """The workspace, the working tree's change, and what one check finds in it."""
    workspace = await Workspace.open(repo.path)
    source = WorkingTree(workspace)
    change = await source.change()
    suite = CheckSuite([Check(rule="1.1", **check)], load_rules(repo.path), repo.path)
    [result] = await suite.run(change, source, workspace, None)
    return workspace, change, result.findings


def notebook(line, plot="A", indent=1):
    output = {"output_type": "display_data", "data": {"image/png": plot * 40_000}, "metadata": {}}
    cells = [{"cell_type": "markdown", "metadata": {}, "source": "Never eval(this)"}]
    cells += [
        {"cell_type": "code", "metadata": {}, "outputs": [output], "source": ["x = 1\n", source]}
        for source in [*["plot(x)"] * 5, line]
    ]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, indent=indent)
