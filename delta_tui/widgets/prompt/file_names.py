"""The names that @ completes."""

import os
from itertools import islice
from pathlib import Path

from delta_core.base.git.listing import list_files
from delta_core.base.storage import project_root

MOST_NAMES = 100_000


def list_file_names(work_dir: Path) -> list[str]:
    """List the files under `work_dir`, relative to it. Blocks.

    Leave out what git ignores and, where there is no repository, hidden folders too.
    """
    folder, root = str(work_dir.resolve()), project_root(work_dir)
    in_repository = (root / ".git").exists()

    def skip(path: str, is_folder: bool) -> bool:
        return is_folder and not in_repository and os.path.basename(path).startswith(".")

    paths = islice(list_files(folder, str(root), skip), MOST_NAMES)
    return [path.removeprefix(folder).lstrip("/") for path in paths]
