"""`delta completion`: a script for bash, zsh or fish, made from the real parsers."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from shlex import quote

from delta_tui.cli.main import COMMANDS

PROGRAMS = ("delta", "delta-agent")
_PATHS = {"DIR": "folder", "DIR_OR_NAME": "folder", "PATH": "file", "FILE": "file"}


@dataclass(frozen=True)
class Argument:
    flags: list[str]
    """Empty for a positional argument."""
    help: str
    takes_value: bool
    choices: list[str]
    path: str | None
    """"folder" or "file", where the value is one."""


Commands = dict[str, list[Argument]]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])
    parser.epilog = (
        'In ~/.bashrc: eval "$(delta completion bash)". In ~/.zshrc, after compinit: '
        'eval "$(delta completion zsh)". In config.fish: delta completion fish | source.'
    )


def main(arguments: argparse.Namespace) -> int:
    commands: Commands = {}
    for name in COMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"delta_tui.cli.{name}").configure(parser)
        commands[name] = list({tuple(a.flags): a for a in _arguments(parser)}.values())
    write = {"bash": _bash, "zsh": _zsh, "fish": _fish}[arguments.shell]
    print("\n".join(write(commands)))
    return 0


def _arguments(parser: argparse.ArgumentParser) -> Iterator[Argument]:
    for action in parser._actions:
        if action.help == argparse.SUPPRESS or not (action.option_strings or action.choices):
            continue
        yield Argument(
            flags=list(action.option_strings),
            help=(action.help or "").replace("%%", "%"),
            takes_value=action.nargs != 0,
            choices=[str(choice) for choice in action.choices or ()],
            path=_PATHS.get(str(action.metavar)),
        )
        for inner in action.choices.values() if isinstance(action.choices, dict) else ():
            yield from _arguments(inner)


def _bash(commands: Commands) -> Iterator[str]:
    yield "_delta_agent() {"
    yield '  local word="${COMP_WORDS[COMP_CWORD]}" last="${COMP_WORDS[COMP_CWORD-1]}" how line'
    yield "  # Bash makes three words of --format=json."
    yield '  if [ "$word" = = ]; then word=; fi'
    yield '  if [ "$last" = = ]; then last="${COMP_WORDS[COMP_CWORD-2]}"; fi'
    yield '  case "${COMP_WORDS[1]} $last" in'
    for name, arguments in commands.items():
        for argument in (a for a in arguments if a.flags and a.takes_value):
            words = f"-W {quote(' '.join(argument.choices))}"
            how = {"folder": "-d", "file": "-f", None: words}[argument.path]
            patterns = "|".join(quote(f"{name} {flag}") for flag in argument.flags)
            yield f"    {patterns}) how=({how}) ;;"
        offered = " ".join(word for a in arguments for word in a.flags or a.choices)
        yield f"    '{name} '*) how=(-W {quote(offered)}) ;;"
    yield "    *) how=(-W '') ;;"
    yield "  esac"
    yield f"  if [ $COMP_CWORD = 1 ]; then how=(-W '{' '.join(commands)} --help --version'); fi"
    yield '  if [ "${how[0]}" != -W ]; then compopt -o filenames 2>/dev/null; fi'
    yield "  COMPREPLY=()"
    yield "  while IFS= read -r line; do"
    yield '    if [ -n "$line" ]; then COMPREPLY+=("$line"); fi'
    yield '  done <<< "$(compgen "${how[@]}" -- "$word")"'
    yield "}"
    yield f"complete -F _delta_agent {' '.join(PROGRAMS)}"


def _zsh(commands: Commands) -> Iterator[str]:
    listed = " ".join(quote(f"{name}:{COMMANDS[name]}") for name in commands)
    yield "_delta_agent() {"
    yield "  if (( CURRENT == 2 )); then"
    yield f"    local -a listed=({listed})"
    yield "    _describe command listed"
    yield "    compadd -- --help --version"
    yield "    return"
    yield "  fi"
    yield "  shift words; (( CURRENT-- ))"
    yield "  case $words[1] in"
    for name, arguments in commands.items():
        specs = [quote(spec) for argument in arguments for spec in _zsh_specs(argument)]
        yield " \\\n      ".join([f"    {name}) _arguments", *specs]) + " ;;"
    yield "  esac"
    yield "}"
    yield f"compdef _delta_agent {' '.join(PROGRAMS)}"


def _zsh_specs(argument: Argument) -> Iterator[str]:
    words = f"({' '.join(argument.choices)})" if argument.choices else " "
    action = {"folder": "_files -/", "file": "_files", None: words}[argument.path]
    value = f":value:{action}" if argument.takes_value else ""
    described = "".join(f"\\{c}" if c in "[]\\" else c for c in argument.help)
    for flag in argument.flags:
        joinable = "=" if value and flag.startswith("--") else ""
        yield f"*{flag}{joinable}[{described}]{value}"
    if not argument.flags:
        yield value


def _fish(commands: Commands) -> Iterator[str]:
    yield f"for program in {' '.join(PROGRAMS)}"
    complete = "  complete -c $program"
    yield f"{complete} -f"
    yield f"{complete} -n __fish_use_subcommand -l help -l version"
    for name, arguments in commands.items():
        yield f"{complete} -n __fish_use_subcommand -a {name} -d {quote(COMMANDS[name])}"
        for argument in arguments:
            words = [f"-l {f[2:]}" if f[1] == "-" else f"-s {f[1:]}" for f in argument.flags]
            if argument.flags and argument.takes_value:
                words.append("-r -F" if argument.path == "file" else "-x")
            if argument.path == "folder":
                words.append("-a '(__fish_complete_directories)'")
            if argument.choices:
                words.append(f"-a {quote(' '.join(argument.choices))}")
            words.append(f"-d {quote(argument.help)}")
            yield f"{complete} -n '__fish_seen_subcommand_from {name}' {' '.join(words)}"
    yield "end"
