"""The programs that Delta knows: which change nothing, and which files they touch."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile
from typing import Literal

from delta_core.shell.parse import git_reads, searchers
from delta_core.shell.parse.file_effects import FileEffects, RecursiveRead
from delta_core.shell.parse.options import may_have, parse_arguments
from delta_core.shell.parse.script import is_scratch_variable, is_system_program, program_name
from delta_core.shell.parse.words import UNKNOWN, Argv, Word, word_texts


@dataclass(frozen=True)
class _Reader:
    """How to read the arguments of a program that normally changes nothing."""

    operands: Literal["reads", "lists", "text"] = "reads"
    """Whether the operands are files that it reads, files that it lists, or not files."""
    valued: str = ""
    """Options whose value is not a file."""
    unsafe: str = ""
    """Options with which it writes, runs another program or opens further files."""
    max_operands: int | None = None
    """With more operands than this, the program changes something. None means no limit."""


_FILE_READERS = (
    "cat", "tac", "rev", "cmp", "comm", "strings", "od", "hexdump", "expand", "fold", "column",
    "cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum",
)  # fmt: skip
_TEXT_ONLY = (
    "echo", "true", "false", ":", "pwd", "whoami", "id", "uname", "nproc", "basename", "dirname",
    "seq", "sleep", "tr", "which", "type", "expr", "exit",
)  # fmt: skip
_READERS = {
    **dict.fromkeys(_FILE_READERS, _Reader()),
    **dict.fromkeys(_TEXT_ONLY, _Reader("text")),
    **dict.fromkeys(("head", "tail"), _Reader(valued="-n -c --lines --bytes")),
    **dict.fromkeys(("realpath", "readlink", "df", "cd", "pushd"), _Reader("lists")),
    "ls": _Reader("lists", "-I --ignore --hide"),
    "stat": _Reader("lists", "-c --format --printf"),
    "du": _Reader("lists", "-d --max-depth --exclude", "--files0-from"),
    "wc": _Reader("lists", unsafe="--files0-from"),
    "file": _Reader("lists", unsafe="-C -f -m --compile --files-from --magic-file"),
    "tree": _Reader("lists", "-L -I -P", "-o -R --fromfile"),
    "nl": _Reader(valued="-b -n -s -w -v"),
    "cut": _Reader(valued="-d -f -c -b --delimiter --fields --output-delimiter"),
    "paste": _Reader(valued="-d --delimiters"),
    "base64": _Reader(valued="-w", unsafe="-o -i --output"),
    "sort": _Reader(valued="-k -t -S", unsafe="-o -T --output --compress-program --files0-from"),
    "uniq": _Reader(valued="-f -s -w", max_operands=1),
    "xxd": _Reader(valued="-l -s -c -g", unsafe="-r", max_operands=1),
    "diff": _Reader(valued="-U -C -I -x --exclude --label", unsafe="-l --paginate"),
    "fd": _Reader("lists", "-e -t -d -E", "-x -X --exec --exec-batch --base-directory"),
    "hostname": _Reader("text", unsafe="-F -b --file --boot", max_operands=0),
}
# Tools that may load the project's own code as they start, such as yarn, pnpm, poetry and pytest,
# are left out. `folders.py` finds the files that can redirect the others.
_QUERY = re.compile(
    r"(python[\d.]*|pip3?|node|npm|npx|bun|deno|tsc|uv|ruff|black|mypy|cargo|rustc|ruby"
    r"|gem|perl|php|javac?|gcc|g\+\+|cc|clang|c?make|bash|docker|gh|curl) --version"
    r"|(python[\d.]*|pip3?|uv|ruff|cargo|rustc) -V|(node|npm|bun|tsc|ruby|perl|php|docker) -v"
    r"|javac? -version|go version|go env( [A-Z_]+)*|printenv( [A-Z_]+)+|ps( aux| -ef)?"
    r"|pip3? (list|freeze|show( \w[\w.-]*)+)|npm (ls|list)( --depth=\d| [\w@][\w@/.-]*)*"
    r"|gh (pr (view|list|diff|checks|status)|(issue|run|release) (view|list)|run watch)"
    r"( \d+| --(comments|name-only|log-failed|watch|fail-fast|required|exit-status)"
    r"| --(json|state|limit|interval) [\w,]+)*"
)
_WRITERS = ("rm", "rmdir", "unlink", "mkdir", "touch", "tee", "truncate", "chmod", "mv")
# The patterns below read the scripts of find, sed and awk, to tell those that only print.
_FIND_WRITES = re.compile(r"-(delete|fls|fprint.*|files0-from|exec.*|ok.*)")
_ADDRESS = r"(?:\d+(?:~\d+)?|\$|\+\d+|/(?:[^/\\\[\n]|\\.|\[[^/\]\[\n]+\])*/I?)"
_SED_CLASS = r"\[(?!(?P=d)):\w+:\]"
_SED_PART = rf"(?:(?!(?P=d))[^\\\[\n]|\\.|\[(?:{_SED_CLASS}|(?!(?P=d))[^\]\[\n])+\])*"
_SED_READS = re.compile(
    rf"(?:[\s;{{}}]|{_ADDRESS}(?:,{_ADDRESS})?|[!pPdDqQnNl=]"
    rf"|s(?P<d>[/|#,@:]){_SED_PART}(?P=d){_SED_PART}(?P=d)[gpiI\d]*+(?![^\s;}}]))*+"
)
# A `print` acts if `>` or `|` comes before its end. After `/` or `#`, that end can't be told.
_AWK_ACTS = re.compile(
    r"system|getline|ARG[VC]|SYMTAB|ENVIRON|@|\\\n"
    r"""|print(?:"(?:[^"\\\n]|\\.)*"|[^"/#;}>|])*+(?:[>|]|["/#].*[>|])""",
    re.DOTALL,
)
# How a filter of jq or yq reads the environment. `.env` is a field, and `$env` a variable.
_FILTER_READS_ENVIRONMENT = re.compile(r"(?<![.\w$])(env|strenv|envsubst)\b|\$\s*ENV\b")


def file_effects(argv: Argv) -> FileEffects:
    """Work out which files a command touches, and whether it is certain to change nothing.

    A program that Delta doesn't know is read-only only in a common query, such as its version.
    """
    name, rest = program_name(argv), argv[1:]
    if name in _ANALYSERS:
        found = _ANALYSERS[name](rest)
    elif name in _READERS:
        found = _analyse_reader(name, rest)
    elif name in _WRITERS:
        found = _analyse_writer(name, rest)
    else:
        arguments = [word.text.replace(" ", "\0") for word in rest]
        line = " ".join([name, *arguments])
        is_query = all(word.known for word in rest) and _QUERY.fullmatch(line)
        found = FileEffects(bool(is_query), mentions=_possible_paths(rest))
    if argv and is_system_program(argv[0]):
        return found
    return replace(found, read_only=False)


def _possible_paths(words: Argv) -> list[Word]:
    """Each word, and the file in forms such as `--env-file=.env`, `if=.env` and `@.env`."""
    paths = []
    for word in words:
        if word.known and "\n" not in word.text:
            value = re.split("[=@]", word.text)[-1]
            for text in {word.text, value}:
                if text:
                    paths.append(Word(text))
    return paths


def _analyse_writer(name: str, words: Argv) -> FileEffects:
    valued = "-m -s" if name in ("mkdir", "truncate") else ""
    files = parse_arguments(words, valued).operands
    if name == "mv":
        return FileEffects(writes=files, mentions=files)
    # The first operand of chmod is the mode, unless that looks like an option, as `-x` does.
    if name == "chmod" and not any(re.match("-[rwxXst]", word.text) for word in words):
        return FileEffects(writes=files[1:])
    return FileEffects(writes=files)


def _analyse_reader(name: str, words: Argv) -> FileEffects:
    spec = _READERS[name]
    found = parse_arguments(words, spec.valued)
    has_too_many = spec.max_operands is not None and (
        len(found.operands) > spec.max_operands or not all(word.known for word in words)
    )
    read_only = not has_too_many and not may_have(words, spec.unsafe, spec.valued)
    if spec.operands == "text":
        return FileEffects(read_only)
    files = list(found.operands)
    for option, value in found.options:
        # The value of an option that Delta doesn't know may be a file, as in `--from-file=x`.
        if value and option not in spec.valued.split():
            files.append(value)
    if spec.operands == "lists":
        default = [Word(".")] if name in ("ls", "du", "tree") else []
        return FileEffects(read_only, lists=files or default)
    tree = RecursiveRead() if name == "diff" else None
    return FileEffects(read_only, reads=files, tree=tree)


def _analyse_find(words: Argv) -> FileEffects:
    rest = dropwhile(lambda word: word.text in ("-H", "-L", "-P", "-E"), words)
    folders = list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), rest))
    read_only = all(word.known and not _FIND_WRITES.fullmatch(word.text) for word in words)
    return FileEffects(read_only, lists=folders or [Word(".")])


def _analyse_sed(words: Argv) -> FileEffects:
    found = parse_arguments(words, "-e -f --expression --file")
    scripts = found.values("-e --expression")
    first_is_script = not (scripts or found.has("-f --file"))
    files = found.operands[1:] if first_is_script else found.operands
    if found.has("-i -I --in-place"):
        return FileEffects(writes=[file for file in files if file.text], mentions=files)
    usual = "-n -e -E -r -s -u -z --quiet --silent --expression --regexp-extended"
    all_known = all(word.known for word in words)
    has_usual_options = all(option in usual.split() for option, _ in found.options)
    if not (all_known and has_usual_options):
        return FileEffects(False, reads=files)
    for script in scripts or found.operands[:1]:
        if not _SED_READS.fullmatch(script.text):
            return FileEffects(False, reads=files)
    return FileEffects(True, reads=files)


def _analyse_awk(words: Argv) -> FileEffects:
    found = parse_arguments(words, "-F -v", leading=True)
    code, *files = found.operands or [UNKNOWN]
    usual = all(option in ("-F", "-v") for option, _ in found.options)
    known = all(word.known for word in words)
    return FileEffects(usual and known and not _AWK_ACTS.search(code.text), reads=files)


def _analyse_jq(words: Argv) -> FileEffects:
    found = parse_arguments(words, "--indent")
    imports = any(re.search(r"(?<![.\w])(import|include)\b", word.text) for word in found.operands)
    if imports or may_have(words, "-f -L --from-file"):
        return FileEffects(False, reads=found.operands)
    return FileEffects(not _filter_reads_environment(words), reads=found.operands[1:])


def _analyse_yq(words: Argv) -> FileEffects:
    found = parse_arguments(words, "-o")
    usual = all(option in ("-r", "-o", "-P") for option, _ in found.options)
    acts = False
    for word in words:
        if not word.known or re.search(r"load|system|eval|import|include", word.text):
            acts = True
            break
    read_only = usual and not acts and not _filter_reads_environment(words)
    # Without an expression, the first operand is a file.
    return FileEffects(read_only, reads=found.operands)


def _filter_reads_environment(words: Argv) -> bool:
    """Whether any argument of jq or yq could be a filter that reads environment variables."""
    for word in words:
        is_data_file = re.fullmatch(r"[\w./-]+\.(json|ya?ml)", word.text)
        if not is_data_file and _FILTER_READS_ENVIRONMENT.search(word.text):
            return True
    return False


def _analyse_read(words: Argv) -> FileEffects:
    variables = [word.text for word in words if word.text != "-r"]
    return FileEffects(all(map(is_scratch_variable, variables)))


def _analyse_test(words: Argv) -> FileEffects:
    # `-v` evaluates a subscript, which can run commands.
    return FileEffects(not any(word.could_be("-v") for word in words[:-1]))


def _analyse_printf(words: Argv) -> FileEffects:
    # `-v` and `%n` set variables.
    return FileEffects(
        bool(words) and words[0].known and not re.search(r"^-|%[^a-z%]*n", words[0].text)
    )


def _analyse_date(words: Argv) -> FileEffects:
    found = parse_arguments(words, "-d --date")
    formats = all(word.text.startswith("+") for word in found.operands)
    return FileEffects(formats and not may_have(words, "-s -f --set --file", "-d -I"))


def _analyse_set(words: Argv) -> FileEffects:
    """Count `set` as read-only for stopping at errors and tracing, which change no meanings."""
    options = "".join(f" {text}" for text in word_texts(words))
    return FileEffects(bool(re.fullmatch(r"( [-+][eux]+| [-+][eux]*o pipefail)+", options)))


def _analyse_copy(words: Argv) -> FileEffects:
    found = parse_arguments(words, "-t --target-directory")
    into = found.values("-t --target-directory")
    sources = found.operands if into else found.operands[:-1]
    return FileEffects(writes=into or found.operands[-1:], mentions=sources)


_ANALYSERS: dict[str, Callable[[Argv], FileEffects]] = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), searchers.analyse_grep),
    **dict.fromkeys(("awk", "gawk", "mawk"), _analyse_awk),
    **dict.fromkeys(("cp", "ln"), _analyse_copy),
    "rg": searchers.analyse_ripgrep,
    "git": git_reads.file_effects,
    "find": _analyse_find,
    "sed": _analyse_sed,
    "jq": _analyse_jq,
    "yq": _analyse_yq,
    "read": _analyse_read,
    "test": _analyse_test,
    "[": lambda words: _analyse_test(words[:-1]),
    "printf": _analyse_printf,
    "date": _analyse_date,
    "set": _analyse_set,
    "command": lambda words: FileEffects(word_texts(words[:1]) in (["-v"], ["-V"])),
}
