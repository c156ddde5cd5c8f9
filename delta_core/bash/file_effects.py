"""What a command does with files."""

from dataclasses import dataclass, field

from delta_core.bash.words import Word


@dataclass(frozen=True)
class Tree:
    """Which files under a folder a recursive command reads."""

    hidden: bool = True
    ignored: bool = True
    links: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    exclude_folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class Usage:
    read_only: bool = False
    reads: list[Word] = field(default_factory=list)
    """Files whose content it shows."""
    lists: list[Word] = field(default_factory=list)
    """Files and folders of which it shows only names, sizes and the like."""
    writes: list[Word] = field(default_factory=list)
    mentions: list[Word] = field(default_factory=list)
    """Arguments of a program that Delta doesn't know. Any of them may be a file that it reads."""
    tree: Tree | None = None
    """Set if it descends into the folders among `reads`."""
