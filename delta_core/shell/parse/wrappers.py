"""Finds the commands that other commands run: `env`, `xargs`, `bash -c`, `uv run` and the like."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from delta_core.shell.parse import git, listers
from delta_core.shell.parse.options import ParsedArguments, parse_arguments
from delta_core.shell.parse.script import (
    ANYWHERE,
    ASSIGNMENT,
    Folders,
    ShellCommand,
    is_harmless_setting,
    is_system_program,
    program_name,
)
from delta_core.shell.parse.words import UNKNOWN, Argv, Word, join_words, word_texts

_PYTHON = re.compile(r"py|python[\d.]*|pypy[\d.]*")
_RUNNERS = (
    "uv run", "uv tool run", "uvx", "poetry run", "pdm run", "hatch run", "pipenv run", "pipx run",
    "conda run", "npx", "bunx", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx",
    "bundle exec", "npm x", "bun x", "pnpx", "pixi run", "rye run",
)  # fmt: skip
_RUNNER_VALUED = (
    "-p -n -w --with --from --python --project --directory --package --extra --group --spec "
    "--env-file --with-requirements --with-editable --only-group --index --index-url --registry "
    "--workspace --pip-args --name --prefix"
)
# What these print only sets variables and functions, like a virtualenv's `activate`.
_SET_UP = re.compile(
    r"\$\((ssh-agent(?=( -[sk])?\))|(py|rb|nod|j|go)env (virtualenv-)?init"
    r"|(conda|mamba|micromamba) shell\S*"
    r"|(\S*/)?brew shellenv|(fnm|opam|mise) (env|activate)|direnv export|poetry env activate)"
    r"( [\w .=-]*)?\)"
)
# Variables, and settings of git, whose value is run as a command.
_HELPER = re.compile(
    r"((GIT_|GH_|MAN)?PAGER|(GIT_(SEQUENCE_)?|GH_)?EDITOR|VISUAL|GIT_SSH_COMMAND|GIT_EXTERNAL_DIFF"
    r"|(?i:core\.(pager|editor|sshcommand|fsmonitor)|pager\.[\w-]+|sequence\.editor|diff\.external"
    r"|\S+\.(helper|cmd|command|textconv|driver|clean|smudge|process)))=!?(?P<script>.+)",
    re.DOTALL,
)
# Login helpers are part of a push. Listing them would make the push look chained to a change.
_LOGS_IN = re.compile(r"(ssh|gh auth|store|cache|osxkeychain|manager)( [\w $~./=@:-]*)?")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


def _list_settings(argv: Argv) -> Argv:
    """Return the words with which `export` sets variables, or `git -c` sets git's settings."""
    name = program_name(argv)
    if name == "git":
        return tuple(map(Word, git.read_call(argv).settings))
    return argv if name == "export" else ()


def _list_scripts_in_settings(settings: Argv) -> Iterator[str]:
    """Yield the scripts in words such as `GIT_PAGER=…` and `core.editor=…`."""
    for match in filter(None, map(_HELPER.fullmatch, word_texts(settings))):
        if not _LOGS_IN.fullmatch(match["script"]):
            yield match["script"]


def _list_scripts_in_arguments(argv: Argv, stdin: Word | None) -> list[Word] | None:
    """List the scripts that a command such as `eval` is given as text. None for other commands."""
    name, rest = program_name(argv), argv[1:]
    if name == "eval" and len(rest) == 1 and _SET_UP.fullmatch(rest[0].text):
        return None
    if name == "eval":
        if word_texts(rest[:1]) == ["--"]:
            rest = rest[1:]
        return [join_words(rest)]
    if name == "watch":
        return [join_words(tuple(parse_arguments(rest, "-n --interval", leading=True).operands))]
    if name == "trap":
        return parse_arguments(rest, leading=True).operands[:1]
    if name == "alias":
        scripts = []
        for word in rest:
            if "=" in word.text:
                definition = word.text.partition("=")[2]
                scripts.append(Word(f'{definition} "$@"', word.known))
        return scripts
    if name == "delta-sessions" and "exec" in word_texts(rest):
        return [stdin] if stdin else []
    if name in ("source", ".") and rest and rest[0].text.startswith("/dev/"):
        return [stdin] if stdin and rest[0].text == "/dev/stdin" else [UNKNOWN]
    if name in ("su", "flock", "script", "npx"):
        return parse_arguments(rest, "-c --command --call").values("-c --command --call") or None
    return None


def _find_inner_command(argv: Argv) -> Argv:
    """Return the command that `python -m` or a runner such as `uv run` starts, or () if none."""
    given = [program_name(argv), *word_texts(argv[1:])]
    if _PYTHON.fullmatch(given[0]):
        found = parse_arguments(argv[1:], "-m -c -W -X", leading=True)
        modules = found.values("-m")
        if not modules:
            return ()
        at = next(index for index, word in enumerate(argv) if word.text.endswith(modules[0].text))
        return (modules[0], *argv[at + 1 :])
    for runner in map(str.split, _RUNNERS):
        if given[: len(runner)] == runner:
            # npm keeps every option before `--` for itself, even those after the command's name.
            leading = runner[0] != "npm"
            found = parse_arguments(argv[len(runner) :], _RUNNER_VALUED, leading=leading)
            return tuple(found.operands)
    return ()


@dataclass(frozen=True)
class NestedScript:
    """Text that a command runs as a script, which the caller must parse in turn."""

    text: str
    folders: Folders
    implied: bool
    stdin: Word | None = None
    same_shell: bool = False
    """Whether it runs in the calling shell, as with `eval`, so that a `cd` in it lasts."""


@dataclass(frozen=True)
class _Wrapper:
    """How to find the command behind a wrapper such as `env` or `timeout`."""

    valued: str = ""
    """The options that take a value."""
    harmless: str | None = None
    """The options with which it leaves the command as it is. None if it never does."""
    operands: int = 0
    """How many operands stand before the command, as the duration does for `timeout`."""


_XARGS_VALUED = "-I -J -n -P -L -s -d -E -a --max-args --max-procs --delimiter --arg-file"
_WRAPPERS = {
    "env": _Wrapper("-u -C -S -P --unset --chdir --split-string", ""),
    "command": _Wrapper(harmless="-p"),
    "builtin": _Wrapper(harmless=""),
    "time": _Wrapper("-o -f --output --format", "-p"),
    "nice": _Wrapper("-n --adjustment", "-n --adjustment"),
    "timeout": _Wrapper("-s -k --signal --kill-after", "-s -k --signal --kill-after", 1),
    "stdbuf": _Wrapper("-i -o -e", "-i -o -e"),
    "xargs": _Wrapper(_XARGS_VALUED, "-0 -r -t -I -n -P -L -d --null --no-run-if-empty"),
    "sudo": _Wrapper("-u -g -h -p -C -D -R -T -U --user --group --chdir"),
    "doas": _Wrapper("-u -C"),
    "exec": _Wrapper("-a"),
    "ionice": _Wrapper("-c -n"),
    "caffeinate": _Wrapper("-t -w"),
    "chroot": _Wrapper(operands=1),
    "taskset": _Wrapper(operands=1),
    **dict.fromkeys(("nohup", "setsid", "coproc", "busybox", "unbuffer", "!"), _Wrapper()),
}
Unwrapped = Iterator[ShellCommand | NestedScript]


def unwrap(command: ShellCommand, stdin: Word | None) -> Unwrapped:
    """Yield the commands and scripts that a command really runs.

    A wrapper such as `env` moves into the inner command's prefix. A runner such as `uv run` is
    yielded itself, and then what it starts.
    """
    argv = command.argv
    assignments = tuple(takewhile(lambda word: ASSIGNMENT.match(word.text), argv))
    count = len(assignments)
    if count:
        reads_line = word_texts(argv[: count + 1]) == ["IFS=", "read"]
        altered = not reads_line and not all(map(is_harmless_setting, assignments))
        command = _move_to_prefix(command, argv[count:], altered)
    name = program_name(command.argv)
    for helper in _list_scripts_in_settings((*assignments, *_list_settings(command.argv))):
        yield NestedScript(helper, command.folders, implied=True)
    if name in _WRAPPERS:
        yield from _unwrap_wrapper(command, _WRAPPERS[name], stdin)
    elif name in _SHELLS:
        yield from _unwrap_shell(command, stdin)
    elif name == "git":
        yield from _unwrap_git(command, stdin)
    elif name == "find":
        yield from _unwrap_find(command)
    elif (script := _list_scripts_in_arguments(command.argv, stdin)) is not None:
        yield replace(command, carrier=name not in ("alias", "trap"))
        for text in script:
            yield from _unwrap_script(command, text, same_shell=name == "eval")
    elif inner := _find_inner_command(command.argv):
        yield replace(command, carrier=True)
        yield from unwrap(ShellCommand(inner, command.folders, implied=True), stdin)
    else:
        yield command


def _move_to_prefix(command: ShellCommand, argv: Argv, altered: bool) -> ShellCommand:
    """Make `argv` the command, and all the words before it its prefix."""
    prefix = command.written[: len(command.written) - len(argv)]
    return replace(command, argv=argv, prefix=prefix, altered=command.altered or altered)


def _unwrap_script(
    command: ShellCommand, text: Word, stdin: Word | None = None, same_shell: bool = False
) -> Unwrapped:
    if not text.known:
        yield ShellCommand((UNKNOWN,), command.folders)
    yield NestedScript(text.text, command.folders, command.implied, stdin, same_shell)


def _unwrap_wrapper(command: ShellCommand, wrapper: _Wrapper, stdin: Word | None) -> Unwrapped:
    name = program_name(command.argv)
    found = parse_arguments(command.argv[1:], wrapper.valued, leading=True)
    argv = tuple(found.operands[wrapper.operands :])
    if name == "env" and (lines := found.values("-S --split-string")):
        yield replace(command, carrier=True)
        yield from _unwrap_script(command, join_words((*lines, *argv)), stdin)
        return
    if name == "env" and word_texts(argv[:1]) == ["-"]:
        command, argv = replace(command, altered=True), argv[1:]
    if not argv or (name == "command" and found.has("-v -V")):
        yield command
        return
    harmless = (
        wrapper.harmless is not None
        and all(option in wrapper.harmless.split() for option, _ in found.options)
        and all(word.plain for word in command.argv[: -len(argv)])
        and is_system_program(command.argv[0])
    )
    inner = _move_to_prefix(command, argv, not harmless)
    if name in ("env", "sudo") and found.has("-C -D --chdir"):
        inner = replace(inner, folders=ANYWHERE)
    if name == "xargs":
        inner = replace(inner, argv=_add_xargs_items(argv, found, stdin))
    yield from unwrap(inner, stdin)


def _add_xargs_items(argv: Argv, options: ParsedArguments, stdin: Word | None) -> Argv:
    """Return the command that `xargs` runs, with a word that stands for the items it adds."""
    by_line = all(text == r"\n" for text in word_texts(options.values("-d --delimiter")))
    from_pipe = by_line and not options.has("-a --arg-file")
    items = stdin if stdin and stdin.output and from_pipe else UNKNOWN
    if placeholders := options.values("-I -J --replace"):
        return listers.fill_placeholder(argv, placeholders[-1].text, items)
    if options.has("-i --replace"):
        return listers.fill_placeholder(argv, "{}", items)
    return (*argv, items)


def _unwrap_shell(command: ShellCommand, stdin: Word | None) -> Unwrapped:
    rest = []
    for word in command.argv[1:]:
        # A shell's options start with `+` too, as in `+x`.
        if word.text.startswith("+"):
            rest.append(Word(f"-{word.text[1:]}"))
        else:
            rest.append(word)
    found = parse_arguments(rest, "-o -O --rcfile --init-file", leading=True)
    first = found.operands[0] if found.operands else None
    if found.has("-c") and first:
        script = first
    elif stdin and (not first or found.has("-s") or first.text in ("-", "/dev/stdin")):
        script, stdin = stdin, None
    else:
        yield command
        if first and (first.text.startswith("/dev/fd/") or not program_name((first,))):
            yield ShellCommand((UNKNOWN,), command.folders)
        return
    # Other shells have syntax of their own, and other options load files or change the meaning.
    ordinary = program_name(command.argv) in ("sh", "bash") and is_system_program(command.argv[0])
    usual = all(option in ("-c", "-e", "-u", "-x", "-s") for option, _ in found.options)
    if command.altered or not (ordinary and usual):
        yield replace(command, carrier=True)
    yield from _unwrap_script(command, script, stdin)


def _unwrap_find(command: ShellCommand) -> Unwrapped:
    own: list[Word] = []
    inner: list[ShellCommand] = []
    words = iter(command.argv)
    for word in words:
        if word.text not in _FIND_RUNS:
            own.append(word)
            continue
        argv: list[Word] = []
        for part in words:
            if part.text == ";" or (part.text == "+" and word_texts(argv[-1:]) == ["{}"]):
                break
            argv.append(part)
        folders = ANYWHERE if word.text.endswith("dir") else command.folders
        # What `-execdir` passes on, or a second `-exec`, is not what `find` would print.
        files = UNKNOWN if inner else listers.describe_output((*own, Word("-print")), None, folders)
        filled = listers.fill_placeholder(tuple(argv), "{}", files)
        inner.append(replace(command, argv=filled, folders=folders))
    yield replace(command, argv=tuple(own))
    for started in inner:
        yield from unwrap(started, None)


def _unwrap_git(command: ShellCommand, stdin: Word | None) -> Unwrapped:
    call = git.read_call(command.argv)
    alias = git.resolve_alias(call, command.folders)
    scripts = git.find_scripts(call)
    yield replace(command, carrier=alias is not None)
    if alias is not None:
        head = alias[1:] if alias.startswith("!") else f"git {_quote(call.globals)} {alias}"
        text = f"{head} {_quote(call.arguments)}"
        yield NestedScript(text, command.folders, implied=True, stdin=stdin)
    for script in scripts:
        yield from _unwrap_script(command, script)


def _quote(words: Argv) -> str:
    """Join words into shell text, with `"$@"` in place of each unknown one."""
    quoted = []
    for word in words:
        if word.known:
            quoted.append(shlex.quote(word.text))
        else:
            quoted.append('"$@"')
    return " ".join(quoted)
