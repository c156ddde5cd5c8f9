"""When each hook last fired. An agent may skip an installed hook without a word."""

from pathlib import Path

from delta_core.base.storage import private_dir, project_dir, report_write_errors


def note_fired(root: Path, agent: str, moment: str) -> None:
    """Records that a hook fires now, as the time of an empty file."""
    mark = private_dir(_locate_folder(root)) / f"{agent}.{moment}"
    with report_write_errors(mark):
        mark.touch(0o600)


def read_last_fired(root: Path, agent: str) -> dict[str, float]:
    """The Unix time at which each of an agent's hooks last fired in a project, by moment."""
    marks = _locate_folder(root).glob(f"{agent}.*")
    return {mark.suffix[1:]: mark.stat().st_mtime for mark in marks}


def _locate_folder(root: Path) -> Path:
    return project_dir(root) / "hooks" / "fired"
