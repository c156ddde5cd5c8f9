"""Temporary copies of a tree, so that `run` checks can see files that are not the working ones."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from delta_core.base.folder_names import DEPENDENCY_FOLDERS
from delta_core.base.storage import report_write_errors
from delta_core.workspace.workspace import Workspace


@asynccontextmanager
async def check_out_copy(workspace: Workspace, tree: str) -> AsyncIterator[Path]:
    """Yields a folder with the files of `tree`. What is written there is thrown away."""
    with report_write_errors(Path(tempfile.gettempdir())):
        scratch = Path(tempfile.mkdtemp(prefix="delta-copy-"))
    try:
        yield await asyncio.to_thread(_write_files, workspace, tree, scratch)
    finally:
        await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)


def _write_files(workspace: Workspace, tree: str, scratch: Path) -> Path:
    root = workspace.root
    folder = scratch.resolve() / (root.name or "project")
    folder.mkdir()
    git = workspace.store.reader.using(
        "core.bare=false", folder=folder, GIT_WORK_TREE=folder, GIT_INDEX_FILE=scratch / ".index"
    )
    git.run("read-tree", "--reset", "-u", tree)
    # Checks need the project's installed tools, which git never holds.
    for name in DEPENDENCY_FOLDERS:
        if (root / name).is_dir() and not os.path.lexists(folder / name):
            (folder / name).symlink_to(root / name)
    return folder
