"""Plain copies of stored files, which the user can open without Delta or git."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from delta_core.base.storage import private_dir, project_dir, report_write_errors
from delta_core.git import file_names
from delta_core.workspace.trees import TreeEntry
from delta_core.workspace.workspace import Workspace


def write_copies(workspace: Workspace, kind: str, files: Mapping[str, TreeEntry]) -> Path:
    """Copies the files into a new folder under `kind` in the state folder, and returns it."""
    parent = private_dir(project_dir(workspace.root) / kind)
    with report_write_errors(parent):
        folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))
        for path, entry in files.items():
            copy = locate_copy(folder, path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(workspace.store.read(entry.oid))
    return folder


def locate_copy(folder: Path, path: str) -> Path:
    """Where `folder` has the copy of `path`. A path that leaves the project stays in the folder."""
    parts = ("_up" if part == ".." else part for part in path.split("/"))
    return Path(file_names.on_disk(folder, "/".join(parts)))
