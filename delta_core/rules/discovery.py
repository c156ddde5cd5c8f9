"""Finds the guideline files that hold for a workspace."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path
from typing import TYPE_CHECKING

from delta_core.base.filenames import GUIDELINE_NAMES
from delta_core.base.storage import project_root
from delta_core.errors import UsageError
from delta_core.rules.trees import DiskTree, SnapshotTree, Tree
from delta_core.schema.rulebook import Rulebook

if TYPE_CHECKING:
    from delta_core.rules.loader import Loader
    from delta_core.schema.changes import Snapshot
    from delta_core.workspace.workspace import Workspace

_BUNDLED = "bundled-guidelines.md"


def load_rules(work_dir: Path, agents_md: Path | None = None) -> Rulebook:
    """The rules on disk. Blocks."""
    root = project_root(work_dir)
    if agents_md is None:
        return _discover(DiskTree(root), root, work_dir)
    if not os.path.isfile(agents_md):
        raise UsageError(f"{agents_md} is not a file.", "Give --agents-md a Markdown file.")
    loader = _make_loader()
    _add_file(loader, agents_md, root)
    return loader.rulebook()


async def load_rules_at(
    workspace: Workspace, snapshot: Snapshot, agents_md: Path | None = None
) -> Rulebook:
    """The rules as a commit has them, so that a branch cannot loosen its own."""
    import asyncio

    loop = asyncio.get_running_loop()

    def read(path: str) -> bytes | None:
        return asyncio.run_coroutine_threadsafe(workspace.read(snapshot, path), loop).result()

    tree = SnapshotTree(await workspace.files(snapshot), read)
    if agents_md is None:
        return await asyncio.to_thread(_discover, tree, workspace.root, workspace.work_dir)
    if (
        path := next(filter(tree.has, _list_relative_paths(agents_md, workspace.root)), None)
    ) is None:
        return await asyncio.to_thread(load_rules, workspace.work_dir, agents_md)
    loader = _make_loader()
    await asyncio.to_thread(loader.add, tree, path)
    return loader.rulebook()


def _list_relative_paths(file: Path, root: Path) -> list[str]:
    """From the root, with the fewest links followed first: a branch may have made those links."""
    file = Path(os.path.abspath(file))
    places = (*reversed(file.parents), file)
    return [os.path.relpath(place.resolve() / file.relative_to(place), root) for place in places]


def _make_loader() -> Loader:
    from delta_core.rules.loader import Loader  # late: the Markdown parser is slow to import

    return Loader()


def _discover(tree: Tree, root: Path, work_dir: Path) -> Rulebook:
    loader = _make_loader()
    steps = work_dir.resolve().relative_to(root).parts
    chain = {"/".join(steps[:count]) for count in range(len(steps) + 1)}
    folders = chain | {posixpath.dirname(path) for path in tree.guideline_files(loader.warnings)}
    files = {folder: path for folder in folders if (path := _find_file_in(tree, folder))}
    bundled = False
    if chain.isdisjoint(files):
        if above := _find_file_above(root):
            _add_file(loader, above, root)
        else:
            loader.add(DiskTree(Path(__file__).parent), _BUNDLED)
            bundled = True
    for folder in sorted(files, key=lambda folder: folder.split("/")):
        try:
            loader.add(tree, files[folder], scope=folder)
        except UsageError as error:
            if folder in chain:
                raise
            loader.warnings.append(f"{error.cause} No rules of its own govern {folder}/.")
    return loader.rulebook(bundled=bundled)


def _find_file_in(tree: Tree, folder: str) -> str | None:
    return next(filter(tree.has, (posixpath.join(folder, name) for name in GUIDELINE_NAMES)), None)


def _find_file_above(root: Path) -> Path | None:
    files = (folder / name for folder in root.parents for name in GUIDELINE_NAMES)
    return next(filter(os.path.isfile, files), None)


def _add_file(loader: Loader, file: Path, root: Path) -> None:
    """Adds a file that may lie anywhere. Outside the project, it imports only from its folder."""
    real = file.resolve()
    top = root if real.is_relative_to(root) else real.parent
    loader.add(DiskTree(top), str(real.relative_to(top)), prefix=os.path.relpath(top, root))
