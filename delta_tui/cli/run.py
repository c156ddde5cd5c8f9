"""`delta run`: one request, without the app."""

import asyncio
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from delta_core.base.record import as_json
from delta_core.base.secrets import redact
from delta_core.base.text import decode, escape_controls
from delta_core.conversation.slash_commands import (
    COMMANDS,
    CommandRegistry,
    CommandTarget,
    parse_command,
)
from delta_core.errors import UsageError
from delta_core.events import Event, Result
from delta_tui.cli import flags
from delta_tui.cli.exits import EXIT_CODES
from delta_tui.cli.output import say
from delta_tui.cli.signals import interrupt_on_signals
from delta_tui.cli.terminal import Terminal


def configure(parser: ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True).add_argument
    what("-m", "--message", metavar="TEXT", help="the request; - reads it from stdin")
    what("--retry", action="store_true", help="go on with the last request from where it stopped")
    flags.add_format(parser, "text", "json")
    flags.add_waive(parser)
    flags.add_agent(parser)
    flags.add_resume(parser)


def main(arguments: Namespace) -> int:
    """Carry out the request, and return the exit code for how it ended."""
    if arguments.message == "-":
        arguments.message = decode(sys.stdin.buffer.read())
    if arguments.retry:
        arguments.continue_last = arguments.resume is None
    elif not arguments.message.strip():
        raise UsageError("The request is empty.", "Say what to do after -m.")
    else:
        _refuse_app_command(arguments.message)
    _require_access(arguments)
    result = asyncio.run(_run(arguments))
    if arguments.format == "text":
        _print(result)
    return EXIT_CODES[result.status]


def _refuse_app_command(message: str) -> None:
    """Fail if the message is only the name of a built-in slash command that scripts don't have.

    The agent would take `/undo` for a request, and act on its guess at the meaning. With more
    words it may well be a request, such as "/model is broken", so that is sent.
    """
    name, given = parse_command(message) or ("", "")
    command = CommandRegistry(COMMANDS).find(name)
    if command and not command.in_scripts and not given:
        raise UsageError(
            f"/{name} is a command of the app, and `delta run` does not have it.",
            f"Use it in `delta tui`, see `delta --help` for the shell's commands, "
            f"or start with //{name} to send a message.",
        )


def _require_access(arguments: Namespace) -> None:
    """Fail before a conversation is started if one of its models lacks credentials or a price."""
    from delta_core.base.storage import project_root
    from delta_core.model.access import list_needed_models, require_access
    from delta_core.model.meter import require_prices
    from delta_core.settings.config import UntrustedProvider, load_model_settings

    options = flags.build_options(arguments)
    with suppress(UntrustedProvider):  # Opening the conversation asks for that trust.
        settings = load_model_settings(project_root(options.work_dir), options)
        models = list_needed_models(settings, options)
        require_access(*models)
        require_prices(models, settings.prices, settings.max_cost)


class JsonLines(Terminal):
    """The front end for `--format json`, which prints each event as one line."""

    def show(self, event: Event) -> None:
        print(redact(as_json(event)), flush=True)


async def _run(arguments: Namespace) -> Result:
    from delta_core.changes.caller import refuse_if_run_by_agent
    from delta_core.conversation import Conversation

    frontend = JsonLines() if arguments.format == "json" else Terminal()
    waivers = flags.parse_reasons(arguments, "waive")
    precedents = flags.parse_reasons(arguments, "never")
    conversation = await Conversation.open(flags.build_options(arguments), frontend)
    try:
        for rule_id, reason in waivers.items():
            refuse_if_run_by_agent(conversation.root, "a waiver")
            conversation.waive(rule_id, reason)
        for rule_id, reason in precedents.items():
            refuse_if_run_by_agent(conversation.root, "a precedent")
            await conversation.set_precedent(rule_id, reason, arguments.never_files)
        command_name, _ = parse_command(arguments.message or "") or ("", "")
        if command_name == "later":
            refuse_if_run_by_agent(conversation.root, "a decision to put rules off")
        with interrupt_on_signals(conversation.interrupt):
            if arguments.retry:
                return await conversation.retry()
            return await _carry_out(arguments.message, conversation, frontend)
    finally:
        await conversation.close()


async def _carry_out(message: str, conversation: CommandTarget, frontend: Terminal) -> Result:
    """Runs the message as a slash command if it is one that scripts have, or else as a request."""
    name, given = parse_command(message) or ("", "")
    command = CommandRegistry().find(name)
    if not (command and command.in_scripts) or (given and not command.usage):
        return await conversation.send(message)
    if isinstance(outcome := await command.run(conversation, given), Result):
        return outcome
    result = Result(
        status="answered", summary="Answered", text=outcome or "", conversation_id=conversation.id
    )
    frontend.show(result)
    return result


def _print(result: Result) -> None:
    """Prints the result. Stdout is flushed, so that a log of both streams keeps their order."""
    if result.status == "failed":
        say(f"delta: {result.text}")
    elif result.text:
        print(escape_controls(result.text), flush=True)
    # A pass from the publish gate must not read as the approval of a request that then broke off.
    report = result.review
    if report and report.passed and result.status not in ("approved", "waived"):
        report = None
    if report:
        from delta_tui.cli.report import print_report

        print()
        print_report(report, sys.stdout)
    for question in result.questions:
        print(escape_controls(f"? {question}"), flush=True)
    _say_what_is_left(result, can_put_off=bool(report and report.due_failures))
    if report and result.summary == report.summary:
        return  # The report has ended with it.
    if result.status in ("answered", "failed"):
        say(result.summary)
    else:
        print(escape_controls(result.summary))


def _say_what_is_left(result: Result, *, can_put_off: bool) -> None:
    """Say on stderr how to go on, what qualifies a pass, and what has yet to pass."""
    if result.status == "needs_input":
        say(f"To answer: delta run --resume {result.conversation_id} -m TEXT")
        if can_put_off:
            say(f"To put the rules off: delta run --resume {result.conversation_id} -m /later")
    elif result.status in ("failed", "unreviewed", "cancelled"):
        say(f"To try again: delta run --resume {result.conversation_id} --retry")
    for caveat in result.caveats:
        say(f"note: {caveat}")
    if result.owed:
        say(f"Owed before publishing: {', '.join(result.owed)}")
    if result.pending:
        say("The change has not passed review, and is part of the next one.")
