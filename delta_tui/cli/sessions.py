"""`delta-sessions`: shell sessions that last across calls.

An agent runs `exec` for every command, so the options are read by hand: importing argparse would
take longer than all the rest.
"""

import os
import sys

from delta_core import __version__
from delta_core.errors import DeltaError, UsageError
from delta_core.shell.sessions.daemon import client
from delta_tui.cli.exits import report_error

TIMEOUT_SECONDS = 120
IDLE_SECONDS = 3600
_STDIN_BYTES = 4_000_001
USAGE = f"""\
usage: delta-sessions [--sessions-dir DIR] COMMAND

  start [PROGRAM]   Start a session of bash (the default) or python3
      --idle-timeout SECONDS   End it after this long without a command ({IDLE_SECONDS})
  exec ID           Run the command on stdin, and exit with its code
      --timeout SECONDS        End the command after this long, and exit 124 ({TIMEOUT_SECONDS})
      --raw                    Print its stdout and stderr themselves, not JSON
  end ID            End a session and all of its processes
  list              Show the sessions
  cleanup           Remove the files of ended and dead sessions

Sessions are kept in {client.DEFAULT_FOLDER} in the current folder, or in --sessions-dir."""
_OPTIONS_WITH_VALUES = ("--sessions-dir", "--timeout", "--idle-timeout")
_HELP = "See `delta-sessions --help`."


def main(argv: list[str] | None = None) -> int:
    """Run one `delta-sessions` command, and return its exit code. None means `sys.argv`."""
    if argv is None:
        argv = sys.argv[1:]
    try:
        return _dispatch(*_parse(argv))
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            error = DeltaError(f"{error}.", "Check the current folder and --sessions-dir.")
        return report_error(error, "delta-sessions")


def _parse(argv: list[str]) -> tuple[list[str], dict[str, str]]:
    """Split the arguments into plain words and options."""
    words, options, rest = [], {}, iter(argv)
    for word in rest:
        name, equals, value = word.partition("=")
        if name in _OPTIONS_WITH_VALUES:
            options[name] = value if equals else next(rest, "")
            if not options[name]:
                raise UsageError(f"{name} needs a value.", _HELP)
        elif word in ("--raw", "--help", "-h", "--version"):
            options[word] = ""
        elif word.startswith("-"):
            raise UsageError(f"Unknown option: {word}.", _HELP)
        else:
            words.append(word)
    return words, options


def _dispatch(words: list[str], options: dict[str, str]) -> int:
    if "--version" in options:
        print(f"delta-sessions {__version__}")
        return 0
    if "--help" in options or "-h" in options:
        print(USAGE)
        return 0
    folder = options.get("--sessions-dir", client.DEFAULT_FOLDER)
    if len(words) == 2 and words[0] == "exec":
        return _execute(folder, words[1], options)

    import json

    print(json.dumps(_manage(folder, words, options)))
    return 0


def _manage(folder: str, words: list[str], options: dict[str, str]) -> object:
    """Run any command but `exec`, and return what to print as JSON."""
    from delta_core.shell.sessions.daemon import store

    match words:
        case ["start"] | ["start", _]:
            idle = _parse_seconds("--idle-timeout", options.get("--idle-timeout"), IDLE_SECONDS)
            program = words[1] if len(words) > 1 else "bash"
            return store.start(folder, program, idle)
        case ["end", session_id]:
            return store.end(folder, session_id)
        case ["list"]:
            return store.list_sessions(folder)
        case ["cleanup"]:
            return store.cleanup(folder)
        case []:
            raise UsageError("Say what to do: start, exec, end, list or cleanup.", _HELP)
        case ["exec" | "end"]:
            raise UsageError(f"`{words[0]}` needs a session id.", "Run `delta-sessions list`.")
        case ["exec", session_id, *_]:
            raise UsageError(
                "No command provided: it goes on stdin, not in the arguments.",
                f"For example: echo 'ls' | delta-sessions exec {session_id}",
            )
    raise UsageError(f"Cannot understand `{' '.join(['delta-sessions', *words])}`.", _HELP)


def _execute(folder: str, session_id: str, options: dict[str, str]) -> int:
    """Send stdin to a session, print the reply, and return the command's exit code."""
    given = options.get("--timeout", os.environ.get(client.TIMEOUT_VARIABLE))
    timeout = _parse_seconds("--timeout", given, TIMEOUT_SECONDS)
    if not client.is_session(folder, session_id):
        raise client.not_found_error(session_id)
    piped = sys.stdin is not None and not sys.stdin.isatty()
    command = sys.stdin.buffer.read(_STDIN_BYTES) if piped else b""
    if not command.strip():
        raise UsageError(
            "No command provided.",
            f"Send it on stdin: echo 'ls' | delta-sessions exec {session_id}",
        )
    form = "raw" if "--raw" in options else "json"
    reply = client.send_request(folder, session_id, f"exec {timeout} {form}", command)
    if reply is None:
        raise client.not_found_error(session_id, " (it has ended, expired or died)")
    if not reply:
        raise DeltaError(f"Session {session_id} died during the command.", "Start a new one.")
    header, _, output = reply.partition(b"\n")
    code, length = map(int, header.split())
    for stream, data in ((sys.stdout, output[:length]), (sys.stderr, output[length:])):
        stream.buffer.write(data)
        stream.buffer.flush()
    return code


def _parse_seconds(option: str, given: str | None, default: float) -> float:
    try:
        seconds = float(given or default)
    except ValueError:
        seconds = 0
    if not 0 < seconds < float("inf"):
        raise UsageError(f"{option} cannot be {given}.", "Give a number of seconds above zero.")
    return seconds
