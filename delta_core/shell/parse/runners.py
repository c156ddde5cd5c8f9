"""Programs that run what they are given: a script as text (`eval`), or a command (`uv run`)."""

import re
from collections.abc import Iterator

from delta_core.shell.parse.options import parse_arguments
from delta_core.shell.parse.script import program_name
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


def scripts_in_settings(settings: Argv) -> Iterator[str]:
    """Yield the scripts in words such as `GIT_PAGER=…` and `core.editor=…`."""
    for match in filter(None, map(_HELPER.fullmatch, word_texts(settings))):
        if not _LOGS_IN.fullmatch(match["script"]):
            yield match["script"]


def scripts_in_arguments(argv: Argv, stdin: Word | None) -> list[Word] | None:
    """List the scripts that a command such as `eval` is given as text. None if it is no such
    command.
    """
    name, rest = program_name(argv), argv[1:]
    if name == "eval" and len(rest) == 1 and _SET_UP.fullmatch(rest[0].text):
        return None
    if name == "eval":
        return [join_words(rest[1:] if word_texts(rest[:1]) == ["--"] else rest)]
    if name == "watch":
        return [join_words(tuple(parse_arguments(rest, "-n --interval", leading=True).operands))]
    if name == "trap":
        return parse_arguments(rest, leading=True).operands[:1]
    if name == "alias":
        return [Word(f'{w.text.partition("=")[2]} "$@"', w.known) for w in rest if "=" in w.text]
    if name == "delta-sessions" and "exec" in word_texts(rest):
        return [stdin] if stdin else []
    if name in ("source", ".") and rest and rest[0].text.startswith("/dev/"):
        return [stdin if stdin and rest[0].text == "/dev/stdin" else UNKNOWN]
    if name in ("su", "flock", "script", "npx"):
        return parse_arguments(rest, "-c --command --call").values("-c --command --call") or None
    return None


def inner_command(argv: Argv) -> Argv:
    """Return the command that `python -m` or a runner such as `uv run` starts, or () if none."""
    given = [program_name(argv), *word_texts(argv[1:])]
    if _PYTHON.fullmatch(given[0]):
        found = parse_arguments(argv[1:], "-m -c -W -X", leading=True)
        module = found.values("-m")[:1]
        at = next((i for i, w in enumerate(argv) if module and w.text.endswith(module[0].text)), 0)
        return (*module, *argv[at + 1 :]) if module else ()
    for runner in map(str.split, _RUNNERS):
        if given[: len(runner)] == runner and runner[0] == "npm":
            # npm keeps every option before `--` for itself, even those after the command's name.
            return tuple(parse_arguments(argv[2:], _RUNNER_VALUED).operands)
        if given[: len(runner)] == runner:
            return tuple(
                parse_arguments(argv[len(runner) :], _RUNNER_VALUED, leading=True).operands
            )
    return ()
