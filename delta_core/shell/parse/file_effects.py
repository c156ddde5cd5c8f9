"""What a command does with files."""

from dataclasses import dataclass, field

from delta_core.shell.parse.words import Word


@dataclass(frozen=True)
class RecursiveRead:
    """Which files under a folder a recursive command reads."""

    hidden: bool = True
    """Whether it reads names that start with a dot."""
    ignored: bool = True
    """Whether it reads files that git ignores."""
    links: bool = False
    """Whether it follows symlinks."""
    include: tuple[str, ...] = ()
    """Globs for the names of the files that it reads. Empty means all."""
    exclude: tuple[str, ...] = ()
    exclude_folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class FileEffects:
    """The files that one command reads, lists and writes, as far as its words show."""

    read_only: bool = False
    """True only if the command is known to change nothing."""
    reads: list[Word] = field(default_factory=list)
    """Files whose content it shows."""
    lists: list[Word] = field(default_factory=list)
    """Files and folders of which it shows only names, sizes and the like."""
    writes: list[Word] = field(default_factory=list)
    mentions: list[Word] = field(default_factory=list)
    """Arguments of a program that Delta doesn't know. Any of them may be a file that it reads."""
    tree: RecursiveRead | None = None
    """How it descends into the folders among `reads`. None if it doesn't."""
