"""The agent's file tools."""

from collections.abc import Callable
from pathlib import Path

from delta_core.schema.tool_calls import Tool
from delta_core.tools.edit_file import edit_file
from delta_core.tools.file_access import FileAccess
from delta_core.tools.list_files import list_files
from delta_core.tools.read_file import read_file
from delta_core.tools.search import search
from delta_core.tools.write_file import write_file


def file_tools(work_dir: Path, root: Path, hidden: Callable[[str], bool]) -> list[Tool]:
    """Builds the file tools.

    Listing and searching leave out the absolute paths that are `hidden`.
    """
    access = FileAccess(work_dir, root, hidden)
    return [make(access) for make in (read_file, write_file, edit_file, list_files, search)]
