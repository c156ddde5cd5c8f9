"""Plain copies of stored files: for the user to open, and for `run` checks to work in."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from delta_core.base.folder_names import DEPENDENCY_FOLDERS
from delta_core.base.git import file_names
from delta_core.base.storage import private_dir, project_dir, report_write_errors
from delta_core.changes.snapshots.trees import TreeEntry
from delta_core.changes.snapshots.workspace import Workspace


def write_copies(workspace: Workspace, kind: str, files: Mapping[str, TreeEntry]) -> Path:
    """Copies the files into a new folder under `kind` in the state folder, and returns it."""
    parent = private_dir(project_dir(workspace.root) / kind)
    with report_write_errors(parent):
        folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))
        for path, entry in files.items():
            copy = locate_copy(folder, path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.touch(0o600)
            copy.write_bytes(workspace.store.read(entry.oid))
    return folder


def locate_copy(folder: Path, path: str) -> Path:
    """Where `folder` has the copy of `path`. A path that leaves the project stays in the folder."""
    parts = []
    for part in path.split("/"):
        if part == "..":
            parts.append("_up")
        else:
            parts.append(part)
    return Path(file_names.on_disk(folder, "/".join(parts)))


@asynccontextmanager
async def check_out_copy(workspace: Workspace, tree: str) -> AsyncIterator[Path]:
    """Yields a folder with the files of `tree`. What is written there is thrown away."""
    with report_write_errors(Path(tempfile.gettempdir())):
        scratch = Path(tempfile.mkdtemp(prefix="delta-copy-"))
    try:
        yield await asyncio.to_thread(_check_out, workspace, tree, scratch)
    finally:
        await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)


def _check_out(workspace: Workspace, tree: str, scratch: Path) -> Path:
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
