"""The programs that Delta knows: which change nothing, and which files they touch."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from delta_core.bash import git_reads, searchers
from delta_core.bash.file_effects import Tree, Usage
from delta_core.bash.options import may_have, parse
from delta_core.bash.script import is_system_program, program
from delta_core.bash.words import UNKNOWN, Argv, Word, texts


@dataclass(frozen=True)
class _Reader:
    operands: Literal["reads", "lists", "text"] = "reads"
    valued: str = ""
    """Options whose value is not a file."""
    unsafe: str = ""
    """Options with which it writes, runs another program or opens further files."""
    most: int | None = None
    """An operand beyond this many is written to."""


_PLAIN = (
    "cat", "tac", "rev", "cmp", "comm", "strings", "od", "hexdump", "expand", "fold", "column",
    "cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum",
)  # fmt: skip
_TEXT = (
    "echo", "true", "false", ":", "pwd", "whoami", "id", "uname", "nproc", "basename", "dirname",
    "seq", "sleep", "tr", "which", "type", "expr",
)  # fmt: skip
_READERS = {
    **dict.fromkeys(_PLAIN, _Reader()),
    **dict.fromkeys(_TEXT, _Reader("text")),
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
    "uniq": _Reader(valued="-f -s -w", most=1),
    "xxd": _Reader(valued="-l -s -c -g", unsafe="-r", most=1),
    "diff": _Reader(valued="-U -C -I -x --exclude --label", unsafe="-l --paginate"),
    "hostname": _Reader("text", unsafe="-F -b --file --boot", most=0),
}
_VERSION = re.compile(
    r"(python[\d.]*|pip3?|node|npm|uv|ruff|cargo|rustc|ruby|java|gcc|clang|make|bash|docker|gh)"
    r" --version|python[\d.]* -V|(node|npm) -v|java -version"
)
_WRITERS = ("rm", "rmdir", "unlink", "mkdir", "touch", "tee", "truncate", "chmod", "mv")
_FIND_WRITES = re.compile(r"-(delete|fls|fprint.*|files0-from|exec.*|ok.*)")
_ADDRESS = r"(?:\d+(?:~\d+)?|\$|\+\d+|/(?:[^/\\\[\n]|\\.|\[[^/\]\[\n]+\])*/I?)"
_SED_PART = r"(?:(?!(?P=d))[^\\\[\n]|\\.|\[(?:(?!(?P=d))[^\]\[\n])+\])*"
_SED_READS = re.compile(
    rf"(?:[\s;{{}}]|{_ADDRESS}(?:,{_ADDRESS})?|[!pPdDqQnNl=]"
    rf"|s(?P<d>[/|#,@:]){_SED_PART}(?P=d){_SED_PART}(?P=d)[gpiI\d]*+(?![^\s;}}]))*+"
)
_AWK_ACTS = re.compile(r"system|getline|ARG[VC]|SYMTAB|@|\\\n|print.*[>|]", re.DOTALL)


def usage(argv: Argv) -> Usage:
    name, rest = program(argv), argv[1:]
    if name in _SPECIAL:
        found = _SPECIAL[name](rest)
    elif name in _READERS:
        found = _reader(name, rest)
    elif name in _WRITERS:
        files = parse(rest, "-m -s" if name in ("mkdir", "truncate") else "").operands
        found = Usage(writes=files[name == "chmod" :], mentions=files * (name == "mv"))
    else:
        asks_version = _VERSION.fullmatch(" ".join([name, *texts(rest)])) and len(rest) == 1
        found = Usage(bool(asks_version), mentions=_mentions(rest))
    return found if argv and is_system_program(argv[0]) else replace(found, read_only=False)


def _mentions(words: Argv) -> list[Word]:
    """Each word, and the file in forms such as `--env-file=.env`, `if=.env` and `@.env`."""
    known = [word.text for word in words if word.known and "\n" not in word.text]
    return [Word(part) for text in known for part in {text, re.split("[=@]", text)[-1]} if part]


def _reader(name: str, words: Argv) -> Usage:
    spec = _READERS[name]
    found = parse(words, spec.valued)
    many = spec.most is not None and (
        len(found.operands) > spec.most or not all(word.known for word in words)
    )
    read_only = not many and not may_have(words, spec.unsafe, spec.valued)
    if spec.operands == "text":
        return Usage(read_only)
    files = found.operands + [v for o, v in found.options if v and o not in spec.valued.split()]
    if spec.operands == "lists":
        default = [Word(".")] if name in ("ls", "du", "tree") else []
        return Usage(read_only, lists=files or default)
    return Usage(read_only, reads=files, tree=Tree() if name == "diff" else None)


def _find(words: Argv) -> Usage:
    start = next((i for i, w in enumerate(words) if w.text not in ("-H", "-L", "-P", "-E")), 0)
    rest = words[start:]
    end = next((i for i, w in enumerate(rest) if w.text.startswith(("-", "(", "!"))), len(rest))
    read_only = all(word.known and not _FIND_WRITES.fullmatch(word.text) for word in words)
    return Usage(read_only, lists=list(rest[:end]) or [Word(".")])


def _sed(words: Argv) -> Usage:
    found = parse(words, "-e -f --expression --file")
    scripts = found.values("-e --expression")
    files = found.operands[0 if scripts or found.has("-f --file") else 1 :]
    if found.has("-i -I --in-place"):
        return Usage(writes=[file for file in files if file.text], mentions=files)
    usual = "-n -e -E -r -s -u -z --quiet --silent --expression --regexp-extended"
    read_only = (
        all(word.known for word in words)
        and all(option in usual.split() for option, _ in found.options)
        and all(_SED_READS.fullmatch(script.text) for script in scripts or found.operands[:1])
    )
    return Usage(read_only, reads=files)


def _awk(words: Argv) -> Usage:
    found = parse(words, "-F -v", leading=True)
    code, *files = found.operands or [UNKNOWN]
    usual = all(option in ("-F", "-v") for option, _ in found.options)
    known = all(word.known for word in words)
    return Usage(usual and known and not _AWK_ACTS.search(code.text), reads=files)


def _jq(words: Argv) -> Usage:
    found = parse(words, "--indent")
    loads = may_have(words, "-f -L --from-file") or any(
        re.search(r"\b(import|include)\b", word.text) for word in found.operands
    )
    return Usage(not loads, reads=found.operands[0 if loads else 1 :])


def _test(words: Argv) -> Usage:
    # `-v` evaluates a subscript, which can run commands.
    return Usage(not any(word.could_be("-v") for word in words[:-1]))


def _printf(words: Argv) -> Usage:
    # `-v` and `%n` set variables.
    return Usage(bool(words) and words[0].known and not re.search(r"^-|%[^a-z%]*n", words[0].text))


def _date(words: Argv) -> Usage:
    found = parse(words, "-d --date")
    formats = all(word.text.startswith("+") for word in found.operands)
    return Usage(formats and not may_have(words, "-s -f --set --file", "-d -I"))


def _set(words: Argv) -> Usage:
    """Stopping at errors and tracing change no command's meaning."""
    options = "".join(f" {text}" for text in texts(words))
    return Usage(bool(re.fullmatch(r"( [-+][eux]+| [-+][eux]*o pipefail)+", options)))


def _copy(words: Argv) -> Usage:
    found = parse(words, "-t --target-directory")
    into = found.values("-t --target-directory")
    sources = found.operands if into else found.operands[:-1]
    return Usage(writes=into or found.operands[-1:], mentions=sources)


_SPECIAL: dict[str, Callable[[Argv], Usage]] = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), searchers.grep),
    **dict.fromkeys(("awk", "gawk", "mawk"), _awk),
    **dict.fromkeys(("cp", "ln"), _copy),
    "rg": searchers.ripgrep,
    "git": git_reads.usage,
    "find": _find,
    "sed": _sed,
    "jq": _jq,
    "test": _test,
    "[": lambda words: _test(words[:-1]),
    "printf": _printf,
    "date": _date,
    "set": _set,
    "command": lambda words: Usage(texts(words[:1]) in (["-v"], ["-V"])),
}
