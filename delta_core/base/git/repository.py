"""The user's repository, which Delta only reads."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from delta_core.base.git import file_names
from delta_core.base.git.runner import Git, GitError, GitProcess
from delta_core.errors import UsageError


def default_excludes() -> Path:
    """The ignore file that git reads when `core.excludesFile` is not set."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")


@dataclass(frozen=True)
class Repository:
    """Where a repository's parts are on disk, and read-only queries about it."""

    root: Path
    git_dir: Path
    common_dir: Path
    algorithm: str

    @classmethod
    def at(cls, root: Path) -> "Repository | None":
        """The repository whose top folder is `root`, if there is one."""
        if not os.path.exists(root / ".git"):
            return None
        git = Git(root).using(GIT_CEILING_DIRECTORIES=root.parent)
        try:
            found = git.run(
                "rev-parse", "--absolute-git-dir", "--git-common-dir", "--show-object-format"
            )
        except GitError as error:
            if "not a git repository" in error.complaint:
                return None
            raise UsageError(
                f"Git cannot open {root}: {error.complaint}", "Make `git status` work there."
            ) from error
        # The root's own name may hold a newline.
        lines = os.fsdecode(found).replace(str(root), "\0").split("\n")
        git_dir, common_dir, algorithm = (line.replace("\0", str(root)) for line in lines[:3])
        return cls(root, Path(git_dir), (root / common_dir).resolve(), algorithm)

    @property
    def git(self) -> Git:
        """A runner for commands in this repository."""
        # All pinned, so that no file that a command plants can lead git to other settings.
        return Git(self.root).using(
            GIT_DIR=self.git_dir, GIT_COMMON_DIR=self.common_dir, GIT_WORK_TREE=self.root
        )

    def exclude_files(self) -> list[Path]:
        """The ignore rules that lie outside the tree, the weakest first."""
        chosen = self.git.text("config", "--path", "core.excludesFile", ok=(0, 1))
        return [self.root / (chosen or default_excludes()), self.common_dir / "info/exclude"]

    @property
    def is_shallow(self) -> bool:
        """Whether this is a clone that lacks the older part of its history."""
        return (self.common_dir / "shallow").exists()

    @property
    def merging(self) -> str:
        """The commit that an unfinished merge brings in."""
        return self._read_commit_file("MERGE_HEAD")

    def list_merge_heads(self) -> list[str]:
        """Every commit that an unfinished merge brings in. An octopus merge has several."""
        return (self.git_dir / "MERGE_HEAD").read_text().split() if self.merging else []

    @property
    def rebasing(self) -> str:
        """The commit that an unfinished rebase set out from."""
        by_merging = self._read_commit_file("rebase-merge/orig-head")
        return by_merging or self._read_commit_file("rebase-apply/orig-head")

    def _read_commit_file(self, name: str) -> str:
        try:
            found = re.match(rb"[0-9a-f]{40,}", (self.git_dir / name).read_bytes())
        except OSError:
            return ""
        return found[0].decode() if found else ""

    def other_worktrees(self) -> dict[str, Path | None]:
        """The repository's other worktrees, by git folder. None if one's files are not there."""
        main_top = self.common_dir.parent if self.common_dir.name == ".git" else None
        tops = {self.common_dir: main_top}
        for folder in sorted(self.common_dir.glob("worktrees/*")):
            tops[folder] = None
            with suppress(OSError):
                link = folder / os.fsdecode((folder / "gitdir").read_bytes().removesuffix(b"\n"))
                tops[folder] = link.parent.resolve() if link.exists() else None
        tops.pop(self.git_dir.resolve(), None)
        return {str(folder): top for folder, top in tops.items()}

    def read_detached_heads(self) -> dict[str, str]:
        """The commit of each other worktree that is on no branch, by the path of its HEAD."""
        heads = {}
        for folder in self.other_worktrees():
            if commit := self._read_commit_file(f"{folder}/HEAD"):
                heads[f"{folder}/HEAD"] = commit
        return heads

    def list_sparse_files(self) -> list[str]:
        """The tracked files that a sparse checkout keeps off the disk."""
        if not (self.git_dir / "info/sparse-checkout").exists():
            return []
        rows = file_names.split(self.git.run("ls-files", "-z", "-t"))
        return [row[2:] for row in rows if row[0] == "S"]

    def start_position_query(self) -> GitProcess:
        """Starts the command that `position` reads, so that other work can run meanwhile."""
        return self.git.start("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")

    def position(self, asked: GitProcess | None = None) -> tuple[str | None, str | None]:
        """HEAD's commit and branch.

        The commit is None before the first one, and the branch is None when HEAD is detached.
        """
        query = asked or self.start_position_query()
        lines = query.output(ok=(0, 128)).decode(errors="replace").split()
        if len(lines) < 2:
            return None, self.git.text("symbolic-ref", "-q", "--short", "HEAD", ok=(0, 1)) or None
        commit, ref = lines[:2]
        branch = None if ref == "HEAD" else ref.removeprefix("refs/heads/")
        return commit, branch

    def resolve(self, name: str, kind: str = "commit") -> str | None:
        """The id of the commit or tree that `name` stands for, or None if there is none."""
        arguments = ("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{{kind}}}")
        return self.git.text(*arguments, ok=(0, 1, 128)) or None

    def merge_base(self, one: str, other: str) -> str | None:
        """The latest commit that both histories share, or None if they share none."""
        return self.git.text("merge-base", one, other, ok=(0, 1, 128)) or None

    def revisions(self, tips: list[str], without: list[str], *options: str) -> list[str]:
        """`git rev-list`, children first. Commits that no longer exist are passed over."""
        if not tips:
            return []
        wanted = "\n".join([*tips, *(f"^{oid}" for oid in without), ""]).encode()
        arguments = ("rev-list", "--topo-order", "--ignore-missing", *options, "--stdin")
        return self.git.text(*arguments, stdin=wanted).split()

    def read_checkout_settings(self) -> dict[str, bool]:
        """The `core.*` settings that make working files differ from what is committed."""
        pattern = r"^core\.(autocrlf|filemode|symlinks|sparsecheckout)$"
        rows = self.git.text("config", "--get-regexp", pattern, ok=(0, 1)).lower().splitlines()
        pairs = (row.removeprefix("core.").partition(" ") for row in rows)
        return {name: value not in ("false", "no", "off", "0") for name, _, value in pairs}
