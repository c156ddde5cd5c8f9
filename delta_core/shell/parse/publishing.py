"""Which commands send work where other people get it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from delta_core.shell.parse import git
from delta_core.shell.parse.options import parse_arguments
from delta_core.shell.parse.publishers import (
    API_ENDPOINTS,
    API_MUTATIONS,
    API_PROGRAMS,
    PUBLISHERS,
    Publisher,
    Sends,
    read_publisher,
)
from delta_core.shell.parse.script import ASSIGNMENT, ShellCommand, program_name
from delta_core.shell.parse.words import Argv, Word, word_texts

_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|deno|bun|g?awk")
_STARTS_PROGRAMS = re.compile(r"system|subprocess|popen|spawn|exec", re.IGNORECASE)
_RUNS_BACKTICKS = ("ruby", "perl", "php", "bun")
_TAKES_TEXT = ("echo", "printf", "grep", "rg", "man", "which", "git")
_BEFORE_A_PROGRAM = ("--", "run", "exec", "dlx", "x", "yarn", "pnpm", "bun", "node", "bash", "sh")
_VERSION_OR_ENDING = re.compile(r"(?<=\w)([@\[]|[=<>~]=).*|\.(__main__|[cm]?js|exe|cmd)$")
_COMMON_SWITCHES = "--verbose --quiet --force --yes --no-verify"
_MAY_CANCEL = re.compile(r"--no-?(dr?|dry.*|he?l?p?|snapshot|preview)|--(dry.?run|help)=.*", re.I)
_API_VALUED = (
    "-X -f -F -H -q -t -p --method --field --raw-field --header --input --jq --template "
    "--hostname --cache --preview"
)


class PublishingCommands:
    """Recognises publishing by Delta's table and by `extra`, the commands that settings add."""

    def __init__(self, extra: Sequence[str] = ()) -> None:
        self._rows: dict[str, list[Publisher]] = defaultdict(list)
        for row in (*PUBLISHERS, *map(read_publisher, extra)):
            for name in row.programs.split():
                self._rows[_normalize_name(name)].append(row)

    def find_sent(self, command: ShellCommand) -> Sends | None:
        """Say what a command sends out. None means that it is not known to publish."""
        argv = command.argv
        # Wrappers are too many to list, so look for a publishing command at every word.
        only_first = program_name(argv) in _TAKES_TEXT or command.carrier
        starts = [0] if only_first else range(len(argv))
        for start in starts:
            if sent := self._match(argv[start:], is_program=_is_program_at(argv, start)):
                return sent
        return None

    def might_publish(self, command: ShellCommand) -> bool:
        """Whether variables, substitutions or globs stand where they could make it publish."""
        argv = command.argv
        if not argv:
            return False
        if not program_name(argv):
            return True
        if argv[0].pattern is not None:
            return any(map(Word("", pattern=program_name(argv)).could_be, self._rows))
        # A variable such as $PYTHON may not hold what its name says.
        if not argv[0].known and "/" not in argv[0].text:
            for name in self._rows:
                if self._match((Word(name), *argv[1:2]), is_program=False):
                    return True
        return bool(self._match(argv, guess=True))

    def is_mentioned(self, text: str) -> bool:
        """Whether a text names a publishing program and, later, what makes it publish."""
        words = split_loosely(text)
        calls_api = "api" in words and not set(API_PROGRAMS).isdisjoint(words)
        if calls_api and re.search(r"/merge|/releases", text):
            return True
        for name in self._rows.keys() & set(words):
            later = words[words.index(name) :]
            if any(_is_row_mentioned(row, later) for row in self._rows[name]):
                return True
        return False

    def _match(self, argv: Argv, *, is_program: bool = True, guess: bool = False) -> Sends | None:
        """Say what the words send, if anything.

        Unless the first word `is_program` for certain, a subcommand must bear that out, since
        `pip install np` publishes nothing. With `guess`, a variable may be the subcommand.
        """
        package = _normalize_name(argv[0].text)
        name = package if package in self._rows else _normalize_name(program_name(argv))
        if name.startswith("git-"):
            name, argv = "git", (Word("git"), Word(name[4:]), *argv[1:])
        words = git.read_call(argv).words if name == "git" else argv[1:]
        calls_api = name in API_PROGRAMS and word_texts(words[:1]) == ["api"]
        if calls_api and _api_call_publishes(words[1:]):
            return "commits"
        rows = []
        for row in self._rows.get(name, ()):
            if _fits(row, words, is_program, guess):
                rows.append(row)
        if rows and _is_only_a_trial(rows[0], words):
            # The table's dry runs make no exception to what the settings add.
            rows = [row for row in rows if row not in PUBLISHERS]
        return rows[0].sends if rows else None


def runs_code(command: ShellCommand, text: str) -> bool:
    """Whether this is an interpreter, given code in `text` that starts other programs."""
    name = program_name(command.argv)
    starts = _STARTS_PROGRAMS.search(text) or (name in _RUNS_BACKTICKS and "`" in text)
    return bool(_INTERPRETER.fullmatch(name) and starts)


def split_loosely(text: str) -> list[str]:
    """Split a text that can't be parsed into lower-case words, without quotes or punctuation."""
    return re.findall(r"[\w.-]+", re.sub(r"""\\\n|['"\\]""", "", text).lower())


def _is_row_mentioned(row: Publisher, words: list[str]) -> bool:
    """Whether loose words, of which the first is a row's program, have all that the row needs."""
    if row.needs and not any(re.fullmatch(row.needs, word) for word in words):
        return False
    last_words = {subcommand[-1] for subcommand in _list_subcommands(row)}
    # A short name such as `np` turns up by chance, so alone it is not enough.
    name_is_enough = "-" in words[0] or row.needs or not row.help
    return bool(last_words.intersection(words) or (name_is_enough and last_words & {"*", "."}))


def _normalize_name(name: str) -> str:
    """Give one name to a program, its Python module and its package with a version."""
    return _VERSION_OR_ENDING.sub("", name).replace("_", "-")


def _is_program_at(argv: Argv, start: int) -> bool:
    """Whether the word stands where a program does: first, or as in `dotenv -- PROGRAM`."""
    before = []
    for text in word_texts(argv[:start]):
        if text == "--" or not text.startswith("-"):
            before.append(text)
    return not before or before[-1] in _BEFORE_A_PROGRAM or bool(ASSIGNMENT.match(before[-1]))


def _fits(row: Publisher, words: Argv, is_program: bool, guess: bool) -> bool:
    """Whether the words after a program's name have a row's subcommand and all else it needs."""
    if row.commands == "*":
        return (is_program or bool(row.needs)) and _has_needed(row, words, guess=False)
    if not _has_needed(row, words, guess):
        return False
    for subcommand in _list_subcommands(row):
        if subcommand == ["."]:
            if is_program and not any(_list_certain_operands(words)):
                return True
        elif _operands_start_with(words, subcommand, guess):
            return True
    return False


def _list_subcommands(row: Publisher) -> list[list[str]]:
    return [command.split() for command in row.commands.split(", ")]


def _list_certain_operands(words: Argv) -> Iterator[str]:
    """Yield the words that can be neither an option, an option's value nor a folder to publish."""
    for before, word in zip((Word(""), *words), words, strict=False):
        is_value = before.text.startswith("-") and "=" not in before.text
        if word.plain and not is_value and re.fullmatch(r"\w[\w:-]*", word.text):
            yield word.text


def _has_needed(row: Publisher, words: Argv, guess: bool) -> bool:
    if not row.needs or (guess and not all(word.known for word in words)):
        return True
    return any(re.fullmatch(row.needs, word.text) for word in words)


def _is_only_a_trial(row: Publisher, words: Argv) -> bool:
    """Whether the program is certain to take one of the words as a dry run or a call for help."""
    texts = [text.removesuffix("=true") for text in word_texts(words)]
    if row.help and texts == ["--version"]:
        return True
    if not all(word.known for word in words) or any(map(_MAY_CANCEL.fullmatch, texts)):
        return False
    options = f"{row.dry} {row.help}".split()
    switches = [*options, *row.switches.split(), *_COMMON_SWITCHES.split()]
    for before, text, after in zip(["", *texts], texts, [*texts[1:], ""], strict=False):
        if text == "--":
            break
        may_be_value = before.startswith("-") and "=" not in before and before not in switches
        # Node's tools read `--dry-run false` as one option.
        if text in options and not may_be_value and after not in ("false", "null", "0"):
            return True
    return False


def _api_call_publishes(words: Argv) -> bool:
    """Whether the arguments of `gh api` merge or release, or might."""
    found = parse_arguments(words, _API_VALUED)
    if found.has("--help"):
        return False
    fields = word_texts(found.values("-f -F --field --raw-field"))
    if "graphql" in word_texts(found.operands):
        unseen = found.has("--input") or any(re.match(r"query=[@$`]", text) for text in fields)
        return unseen or bool(re.search(API_MUTATIONS, " ".join(fields)))
    # Without a method, a call that sends fields is a POST.
    default = "POST" if fields or found.has("--input") else "GET"
    method = [default, *word_texts(found.values("-X --method"))][-1]
    if method.upper() in ("GET", "HEAD"):
        return False
    for endpoint in word_texts(found.operands):
        is_variable = re.search(r"^[$`][^/]*$", endpoint)
        if is_variable or re.search(API_ENDPOINTS, endpoint):
            return True
    return False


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
