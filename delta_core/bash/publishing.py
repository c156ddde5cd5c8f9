"""Which commands send work where other people get it."""

import re
from collections.abc import Sequence

from delta_core.bash import git
from delta_core.bash.script import ShellCommand, program_name
from delta_core.bash.words import Argv, Word, word_texts

_CONTAINERS = ("push", "image push", "manifest push", "compose push")
_PUBLISH = (
    "npm", "pnpm", "bun", "deno", "jsr", "lerna", "changeset", "vsce", "ovsx", "cargo", "poetry",
    "uv", "hatch", "flit", "pdm", "rye",
)  # fmt: skip
_SUBCOMMANDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_PUBLISH, ("publish",)),
    **dict.fromkeys(("docker", "podman", "buildah", "nerdctl"), _CONTAINERS),
    **dict.fromkeys(("gem", "helm", "nuget", "oras", "hg", "docker-compose"), ("push",)),
    **dict.fromkeys(("dart", "flutter"), ("pub publish",)),
    "git": ("push", "send-pack", "http-push", "send-email", "subtree push", "lfs push",
            "svn dcommit"),
    "gh": ("pr create", "pr new", "pr merge", "release create", "release new", "release upload",
           "release edit", "release delete", "repo create", "repo sync", "gist create"),
    "glab": ("mr create", "mr merge", "release create", "release upload"),
    "hub": ("push", "pull-request", "release create"),
    "jj": ("git push",),
    "npm": ("publish", "pub", "publ", "publi", "publis", "unpublish"),
    "yarn": ("publish", "npm publish"),
    "twine": ("upload",),
    "maturin": ("publish", "upload"),
    "dotnet": ("nuget push",),
    "mix": ("hex.publish",),
    "pod": ("trunk push",),
    "cabal": ("upload",),
    "goreleaser": ("release",),
}  # fmt: skip
# These publish wherever the word stands among the arguments.
_ANYWHERE = {
    **dict.fromkeys(("mvn", "mvnw"), r"deploy(:.*)?|release:perform"),
    **dict.fromkeys(("gradle", "gradlew"), r"(.*:)?publish(?!.*ToMavenLocal)\w*"),
    "docker": r"--push(=true)?|.*\bpush=true.*|.*\btype=registry.*",
    "yarn": r"publish",
}
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|deno|bun|g?awk")
_STARTS_PROGRAMS = re.compile(r"system|subprocess|popen|spawn|exec", re.IGNORECASE)
_RUNS_BACKTICKS = ("ruby", "perl", "php", "bun")


def publishes(command: ShellCommand) -> bool:
    """Whether a command is known to send work out, as `git push` and `npm publish` do."""
    # Wrappers are too many to list, so look for a publishing command at every word.
    argv = command.argv
    return any(
        _is_publishing_command(argv[start:], guess=False)
        for start in range(_count_possible_starts(command))
    )


def might_publish(command: ShellCommand) -> bool:
    """Whether variables, substitutions or globs stand where they could make it publish."""
    argv = command.argv
    if not argv:
        return False
    if not program_name(argv):
        return True
    if not argv[0].known and "/" not in argv[0].text:
        # A variable such as $PYTHON may not hold what its name says.
        return any(
            _is_publishing_command((Word(name), *argv[1:2]), guess=False) for name in _SUBCOMMANDS
        ) or _is_publishing_command(argv, guess=True)
    if argv[0].pattern is not None:
        return any(Word("", pattern=program_name(argv)).could_be(name) for name in _SUBCOMMANDS)
    return _is_publishing_command(argv, guess=True)


def runs_code(command: ShellCommand, text: str) -> bool:
    """Whether this is an interpreter, given code in `text` that starts other programs."""
    name = program_name(command.argv)
    starts = _STARTS_PROGRAMS.search(text) or (name in _RUNS_BACKTICKS and "`" in text)
    return bool(_INTERPRETER.fullmatch(name) and starts)


def split_loosely(text: str) -> list[str]:
    """Split a text that can't be parsed into lower-case words, without quotes or punctuation."""
    return re.findall(r"[\w.-]+", re.sub(r"""\\\n|['"\\]""", "", text).lower())


def mentions_publishing(text: str) -> bool:
    """Whether a text names a publishing program and, later, one of its publishing subcommands."""
    words = split_loosely(text)
    return any(
        subcommand.split()[-1] in words[words.index(name) :]
        for name in _SUBCOMMANDS.keys() & set(words)
        for subcommand in _SUBCOMMANDS[name]
    )


def _count_possible_starts(command: ShellCommand) -> int:
    """Count the leading words at which a command could start.

    For a program whose arguments are text, or are listed as commands anyway, only the first can.
    """
    takes_text = program_name(command.argv) in (
        "echo",
        "printf",
        "grep",
        "rg",
        "man",
        "which",
        "git",
    )
    return 1 if takes_text or command.carrier else len(command.argv)


def _is_publishing_command(argv: Argv, *, guess: bool) -> bool:
    """Whether the words publish. With `guess`, a variable or a glob may be the subcommand."""
    name = program_name(argv[:1])
    if name.startswith("git-"):
        name, argv = "git", (Word("git"), Word(name[4:]), *argv[1:])
    if name in _ANYWHERE and any(
        re.fullmatch(_ANYWHERE[name], text) for text in word_texts(argv[1:])
    ):
        return True
    if name not in _SUBCOMMANDS:
        return False
    rest = git.read_call(argv).words if name == "git" else argv[1:]
    return any(_operands_start_with(rest, sub.split(), guess) for sub in _SUBCOMMANDS[name])


def _operands_start_with(words: Sequence[Word], wanted: list[str], guess: bool) -> bool:
    """Whether the operands start with `wanted`. A word after an option may be its value."""
    after_option = False
    for word in words:
        if word.text.startswith(("-", "+")):
            after_option = "=" not in word.text
            continue
        if word.text == wanted[0] or (guess and not after_option and word.could_be(wanted[0])):
            wanted = wanted[1:] if word.known else []
            if not wanted:
                return True
        elif not after_option:
            return False
        after_option = False
    return False
