"""Loading the rules of a large repository, against the first release of Delta."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import projects
from benchmarks.figures import Figure
from benchmarks.lab import ROOT, Lab
from benchmarks.timing import Trial, medians, require, run

RELEASE = "f9e7690"
_FOLDER_FILES = 125
_FOLDER_RULES = 12
_LOAD = """
import sys, time
from pathlib import Path
import delta_core.review.rules.loader
from delta_core.review.rules.discovery import load_rules
began = time.perf_counter()
book = load_rules(Path(sys.argv[1]))
print(time.perf_counter() - began, len(book.sources))
"""


def measure_loading(lab: Lab) -> Iterator[Figure]:
    """Time loading with a rule file in each folder, and then with another tool's beside each."""
    release, root = lab.folder / "release", lab.folder / "project"
    release.mkdir()
    run("git", "archive", "-o", str(release / "code.tar"), RELEASE, "delta_core", cwd=ROOT)
    run("tar", "-xf", "code.tar", cwd=release)
    folders = [f"part_{n // 20}/folder_{n}" for n in range(lab.sizes.files // _FOLDER_FILES or 1)]
    projects.write(root, "AGENTS.md", projects.guidelines_text(projects.USUAL_RULES))
    for folder in folders:
        text = projects.guidelines_text(_FOLDER_RULES).replace(": ", f": Under {folder}: ")
        projects.write(root, f"{folder}/AGENTS.md", text)
        for number in range(_FOLDER_FILES - 1):
            projects.write(root, f"{folder}/pack_{number % 5}/file_{number}.py", "pass\n")
    projects.init_repository(root)

    def compare(title: str, files: int, at_most: float | None = None) -> Figure:
        trials = _load(ROOT, root, 1 + files), _load(release, root, 1 + len(folders))
        now, before = medians(lab.sizes.rounds, *trials)
        return Figure(title, now, before, at_most=at_most)

    yield compare(f"Rules in {len(folders)} folders, {lab.sizes.files:,} files", len(folders), 2)
    for folder in folders:
        text = f"---\nglobs: *.py\n---\n- Keep {folder} small.\n- Name things plainly.\n"
        projects.write(root, f"{folder}/.cursor/rules/python.mdc", text)
    yield compare("The same, with a Cursor rule file in each too", 2 * len(folders))


def _load(code: Path, root: Path, sources: int) -> Trial:
    """A load in a new process, by the Delta whose code is in the folder `code`."""

    def trial() -> float:
        seconds, found = run(sys.executable, "-c", _LOAD, str(root), cwd=code).split()
        require(int(found) == sources, f"{code} read {found} files, not {sources}")
        return float(seconds)

    return trial
