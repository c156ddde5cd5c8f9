"""Without a repository, `.gitignore` files leave out what git would."""

import os
import shutil

import pytest

from delta_core.base.git.listing import list_files

FILES = [
    "a.log", "keep.log", "#a", "!a", "a b", "{a,b}", "build/keep", "build/out/a.o", "src/a.py",
    "src/build", "src/deep/a.log", "src/deep/b.py", ".hidden/c.py",
]  # fmt: skip


@pytest.mark.parametrize(
    "lines",
    [
        "*.log\n!keep.log",
        "build/\n!build/keep",
        "build/**\n!build/keep",
        "build/**/",
        "/build\nsrc/*.py",
        "*\n!*/\n!*.py",
        "*.log\n!src",
        "**/deep\n.*/",
        "src/**/*.py\n[z-a]\nbad\\",
        "#a\n\\!a\na b  \n{a,b}\n\n!",
    ],
)
def test_the_same_files_are_left_as_in_git(repo, lines):
    for name in FILES:
        repo.write(name, "")
    repo.write(".gitignore", lines)
    listed = repo.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    shutil.rmtree(repo.path / ".git")
    found = list_files(str(repo.path), str(repo.path), lambda path, is_folder: False)
    assert {os.path.relpath(path, repo.path) for path in found} & {*FILES} == {*listed} & {*FILES}
