"""Works out what a harmless command would print, where the next one takes that as arguments.

File lists come from the disk, and hold at least the names that would be printed. For revisions and
tracked files Delta asks git, with only such options as read no working file and start no program.
"""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from delta_core.base.git.runner import Git
from delta_core.base.storage import project_root
from delta_core.errors import DeltaError
from delta_core.shell.parse import git, git_reads, searchers
from delta_core.shell.parse.file_effects import RecursiveRead
from delta_core.shell.parse.glob_expansion import MAX_MATCHES, expand_globs, walk_folder
from delta_core.shell.parse.options import parse_arguments
from delta_core.shell.parse.words import Argv, Output, Word, word_texts

_GIT_SECONDS = 5
_PRINTS_REVISIONS = ("merge-base", "rev-parse", "rev-list", "describe", "symbolic-ref", "branch")
_REVISION_OPTION = re.compile(
    r"-\d+|-n\d*|-q|--|--(quiet|verify|short|abbrev-ref|symbolic-full-name|fork-point|tags|always"
    r"|abbrev|match|max-count|max-parents|first-parent|reverse|all|show-current|merges|no-merges"
    r"|show-toplevel|since|before)(=.*)?|--(format|pretty)=(format:)?%[Hh]"
)
_LS_FILES_OPTIONS = "-z -c -o --cached --others --exclude-standard --full-name"
_DIFF_OPTIONS = "-z --name-only --cached --staged --diff-filter --no-renames"
_SEARCH_PRINTS_MORE = (
    "-c -V --count --count-matches --json --vimgrep --stats --label --color --pretty --type-list "
    "--help --version --no-index --untracked --full-name --path-separator"
)
_FIND_VALUED = re.compile(
    r"-(i?(name|path|regex|wholename)|type|(max|min)depth|size|newer|[acm](time|min)|perm|user)"
)
_FIND_BARE = ("-o", "-or", "-a", "-and", "-not", "!", "(", ")", "-prune", "-empty", "-executable")


def find_exact_output(output: Output) -> str | None:
    """Return all that a command such as `git merge-base` prints. None if that isn't certain."""
    texts = word_texts(output.argv)
    if output.filtered or not all(word.plain for word in output.argv):
        return None
    if texts[0] == "dirname" and len(texts) == 2 and re.fullmatch(r"[\w.]+(/[\w.-]+)+", texts[1]):
        return os.path.dirname(texts[1])
    lines = _list_revisions(output.argv, output.folder) if texts[0] == "git" else None
    return None if lines is None else "\n".join(lines)


def expand_outputs(words: Argv, folder: str | None) -> Argv:
    """Replace each word that stands for a command's output by every word that it could become."""
    return tuple(found for word in words for found in _expand_word(word, folder))


def _expand_word(word: Word, folder: str | None) -> Argv:
    names = _list_names(word.output) if word.output else None
    if names is None or len(names) > MAX_MATCHES:
        return (word,)
    # Bash and `xargs` split a name at its spaces, and bash expands its wildcards.
    pieces = [p for name in names for p in {name, *re.sub(r"""['"\\]""", "", name).split()}]
    globs = [Word(piece, pattern=piece) for piece in pieces if re.search(r"[*?\[]", piece)]
    found = (*map(Word, pieces), *expand_globs(globs, folder))
    if any(not word.known or word.text.startswith("-") for word in found):
        return (word,)
    # The first name comes twice, in case the command takes it for a pattern and not for a file.
    return (*found[:1], *found)


def _list_names(output: Output) -> list[str] | None:
    """List at least the lines that a command prints. None if they can't be told."""
    name, folder = output.argv[0].text, output.folder
    words = expand_globs(expand_outputs(output.argv[1:], folder), folder)
    if not all(word.known for word in words):
        return None
    if name == "git":
        return _list_git_names((output.argv[0], *words), folder)
    if name == "find":
        return _list_found(word_texts(words), folder)
    if name == "ls":
        return _list_entries(words, folder)
    return _list_searched(name, words, folder) if name in ("grep", "rg") else None


def _list_entries(words: Argv, folder: str) -> list[str] | None:
    found = parse_arguments(words)
    if not all(option in ("-1", "-d", "-t", "-r", "-S") for option, _ in found.options):
        return None
    names = word_texts(found.operands) or ["."]
    places = filter(os.path.isdir, (os.path.join(folder, name) for name in names))
    try:
        return names + [name for place in places for name in os.listdir(place) if name[0] != "."]
    except OSError:
        return None


def _list_searched(name: str, words: Argv, folder: str) -> list[str] | None:
    """List the files that `grep -l`, `rg -l` or `rg --files` could name."""
    if name == "rg" and Word("--files") in words:
        words = (Word("-le."), *(word for word in words if word.text != "--files"))
    found = parse_arguments(words, searchers.RG_VALUED if name == "rg" else searchers.GREP_VALUED)
    if not found.has("-l --files-with-matches") or found.has(_SEARCH_PRINTS_MORE):
        return None
    effects = (searchers.analyse_ripgrep if name == "rg" else searchers.analyse_grep)(words)
    starts = word_texts(effects.reads)
    return _list_under(starts, effects.tree, folder, links=False) if effects.tree else starts


def _list_found(texts: list[str], folder: str) -> list[str] | None:
    """List the files that `find` could print, going by its folders and its `-name` tests."""
    count = next((i for i, text in enumerate(texts) if text[:1] in "-(!"), len(texts))
    prints = texts[-1:] in (["-print"], ["-print0"])
    rest = iter(texts[count : -1 if prints else None])
    # The tests between each `-o` and the next. A negated test becomes "not".
    branches: list[dict[str, str]] = [{}]
    negated = False
    for text in rest:
        if not (text in _FIND_BARE or _FIND_VALUED.fullmatch(text)) or (negated and text == "("):
            return None
        if text in ("-o", "-or"):
            branches.append({})
        branches[-1]["not" if negated else text] = "" if text in _FIND_BARE else next(rest, "")
        negated = text in ("-not", "!")
    if prints and "(" not in texts:
        branches = branches[-1:]  # Only the last one reaches the `-print`.
    names = [tests.get("-name") or tests.get("-iname") or "*" for tests in branches]
    include = tuple("*" if re.search(r"[\[\\]", n) else _ignore_case(n) for n in names)
    links = len(branches) > 1 or branches[0].get("-type") != "f"
    return _list_under(texts[:count] or ["."], RecursiveRead(include=include), folder, links=links)


def _ignore_case(pattern: str) -> str:
    return re.sub(r"[a-zA-Z]", lambda match: f"[{match[0]}{match[0].swapcase()}]", pattern)


def _list_under(starts: list[str], tree: RecursiveRead, folder: str, *, links: bool) -> list[str]:
    """List `starts` and the files under them. `links` keeps the names of symbolic links."""

    def list_all() -> Iterator[str]:
        root = str(project_root(Path(folder)))
        for start in starts:
            yield start
            place = os.path.realpath(os.path.join(folder, start))
            for path in walk_folder(place, tree, root):
                if links or tree.links or not os.path.islink(path):
                    name = os.path.join(start, os.path.relpath(path, place))
                    yield name.removeprefix("./")

    return list(islice(list_all(), MAX_MATCHES + 1))


def _list_git_names(argv: Argv, folder: str) -> list[str] | None:
    call = git.read_call(argv)
    texts = word_texts(call.arguments)
    cut = texts.index("--") if "--" in texts else len(texts)
    found, paths = parse_arguments(call.arguments[:cut], "-e"), texts[cut + 1 :]
    options = {option for option, _ in found.options}
    if call.globals:
        return None
    if call.subcommand == "ls-files" and options <= set(_LS_FILES_OPTIONS.split()):
        return _ask_git(folder, "ls-files", "-z", *texts)
    if call.subcommand == "grep" and found.has("-l") and not found.has(_SEARCH_PRINTS_MORE):
        # A further operand may be a revision, which git prints before each name.
        alone = len(found.operands) == (0 if found.has("-e") else 1)
        return _ask_git(folder, "ls-files", "-z", "--", *paths) if alone else None
    if call.subcommand == "diff" and {"--name-only"} <= options <= set(_DIFF_OPTIONS.split()):
        return _list_differing(word_texts(found.operands), paths, folder)
    return _list_revisions(argv, folder)


def _list_differing(revisions: list[str], paths: list[str], folder: str) -> list[str] | None:
    """List the files that `git diff --name-only` could print."""
    diff = ("diff", "--name-only", "--no-renames", "--ignore-submodules=dirty", "-z")
    if len(revisions) > 1 or any(".." in revision for revision in revisions):
        commits = all(re.fullmatch(r"\w[^:]*", r) and not _exists(folder, r) for r in revisions)
        return _ask_git(folder, *diff, *revisions, "--", *paths) if commits else None
    # Comparing the working files would run the repository's filters, so all tracked ones count.
    staged = _ask_git(folder, *diff, "--cached", *revisions, "--", *paths)
    tracked = _ask_git(folder, "ls-files", "-z", "--full-name", "--", *(paths or [":/"]))
    return None if staged is None or tracked is None else staged + tracked


def _exists(folder: str, name: str) -> bool:
    return os.path.lexists(os.path.join(folder, name))


def _list_revisions(argv: Argv, folder: str) -> list[str] | None:
    call = git.read_call(argv)
    texts = word_texts(call.arguments)
    prints_ids = call.subcommand == "log" and any(text.endswith(("%H", "%h")) for text in texts)
    harmless = (
        not call.globals
        and (prints_ids or call.subcommand in _PRINTS_REVISIONS)
        and all(_REVISION_OPTION.fullmatch(text) for text in texts if text.startswith("-"))
        and git_reads.file_effects(argv[1:]).read_only
    )
    return _ask_git(folder, call.subcommand, *texts, separator="\n") if harmless else None


def _ask_git(folder: str, *arguments: str, separator: str = "\0") -> list[str] | None:
    """Return the entries that git prints, even if it then fails. None if it could not be run."""
    try:
        running = Git(Path(folder)).start(*arguments)
        printed = running.output(
            ok=(0, 1, 128) if separator == "\n" else (0,), timeout=_GIT_SECONDS
        )
    except (DeltaError, ValueError):
        return None
    return list(filter(None, os.fsdecode(printed).split(separator)))
