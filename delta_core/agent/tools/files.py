"""The agent's file tools."""

from collections.abc import Callable
from pathlib import Path

from delta_core.agent.tools.edit_file import edit_file, write_file
from delta_core.agent.tools.file_access import FileAccess
from delta_core.agent.tools.read_file import read_file
from delta_core.agent.tools.search import list_files, search
from delta_core.base.schema.tool_calls import Tool


def file_tools(work_dir: Path, root: Path, hidden: Callable[[str], bool]) -> list[Tool]:
    """Builds the file tools.

    Listing and searching leave out the paths that are `hidden`. Each is absolute, with no link
    above it.
    """
    access = FileAccess(work_dir, root, hidden)
    return [make(access) for make in (read_file, write_file, edit_file, list_files, search)]
