"""The flags that several commands share, and the `Options` that they make."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delta_core.base.providers import PROVIDERS
from delta_core.base.text import parse_dollars
from delta_core.errors import UsageError

if TYPE_CHECKING:
    from delta_core.settings import Options


def add_work_dir(parser: ArgumentParser) -> None:
    """Add `--work-dir`, which `read_work_dir` reads."""
    about = "the folder to work in (default: the current one)"
    parser.add_argument("-w", "--work-dir", type=Path, metavar="DIR", help=about)


def add_format(parser: ArgumentParser, *formats: str) -> None:
    """Add `--format`, whose default is the first of `formats`."""
    about = f"how to print the result (default: {formats[0]})"
    parser.add_argument("--format", choices=formats, default=formats[0], help=about)


def add_project(parser: ArgumentParser) -> None:
    """Add the flags that choose the workspace, its rule file and whether it is trusted."""
    add = parser.add_argument
    add_work_dir(parser)
    add("--agents-md", type=Path, metavar="PATH", help="read the rules from this file alone")
    add("--trust", action="store_true", help="trust the project's .delta.yaml for this run")


def add_reviewer_model(parser: ArgumentParser) -> None:
    """Add `--provider` and `--model`."""
    add = parser.add_argument
    add("--provider", choices=list(PROVIDERS), help="use this provider's default models")
    add("--model", metavar="NAME", help="the reviewer's model")


def add_agent_models(parser: ArgumentParser) -> None:
    """Add the flags for the two models that only a conversation needs."""
    add = parser.add_argument
    add("--agent-model", metavar="NAME", help="the built-in agent's model")
    add("--fast-model", metavar="NAME", help="the model for triage and readiness")


def add_reviewer(parser: ArgumentParser) -> None:
    """Add the flags for the reviewer's model and the budget."""
    add_reviewer_model(parser)
    about = "send no further request once this much is spent"
    parser.add_argument("--max-cost", type=_parse_cost, metavar="USD", help=about)


def add_fresh(parser: ArgumentParser) -> None:
    """Add `--fresh`, for a command that may reuse stored verdicts."""
    about = "ask the reviewer again, and reuse no stored verdict"
    parser.add_argument("--fresh", action="store_true", help=about)


def add_agent(parser: ArgumentParser) -> None:
    """Add the flags of a command that runs an agent, with the project's and the reviewer's."""
    add = parser.add_argument
    add_project(parser)
    add_reviewer(parser)
    add_agent_models(parser)
    add_fresh(parser)
    agent = parser.add_mutually_exclusive_group().add_argument
    agent("-a", "--agent", metavar="DIR_OR_NAME", help="an agent.yaml folder or a named ACP agent")
    agent("--agent-command", metavar="CMD", help="any ACP agent, by its command line")
    add(
        "--permissions",
        choices=["strict", "ask", "edits", "auto"],
        help="what asks first: every call (strict), edits and commands (ask, the default), "
        "only commands (edits), or nothing (auto)",
    )
    add(
        "-y",
        dest="permissions",
        action="store_const",
        const="auto",
        help="the same as --permissions auto",
    )
    add("--allow", action="append", metavar="RULE", help="allow calls, as in 'shell(pytest *)'")
    add("--deny", action="append", metavar="RULE", help="refuse calls, as in 'read(secrets/**)'")
    add("--sandbox", action="store_true", help="run the agent's commands in a sandbox")
    add("--planning", choices=["always", "auto"], help="with auto, small edits get no plan")
    add("--plan-approval", action="store_const", const=True, help="ask before carrying out a plan")


def add_resume(parser: ArgumentParser) -> None:
    """Add `--continue` and `--resume`, of which only one may be given."""
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--continue", dest="continue_last", action="store_true", help="resume the last conversation"
    )
    add("--resume", metavar="ID", help="resume a conversation (see `delta log`)")


def add_waive(parser: ArgumentParser) -> None:
    """Add the flags that set a rule aside, for one change or as a precedent."""
    add_reason_flag(parser, "waive", "waive a rule for the lines of this change")
    add_reason_flag(parser, "never", "save in .delta.yaml that this is never a violation")
    about = "limit --never to these files"
    parser.add_argument("--never-files", action="append", default=[], metavar="GLOB", help=about)


def add_reason_flag(parser: ArgumentParser, name: str, help: str) -> None:
    """Add a flag that takes a rule and a reason, and may be repeated."""
    parser.add_argument(f"--{name}", action="append", default=[], metavar="ID:REASON", help=help)


def parse_reasons(arguments: Namespace, name: str) -> dict[str, str]:
    """Return the reason for each rule that a flag such as `--waive` names, by rule id."""
    if arguments.never_files and not arguments.never:
        raise UsageError("--never-files only limits --never.", "Add --never ID:REASON.")
    return dict(_parse_reason(text, name) for text in getattr(arguments, name))


def read_work_dir(arguments: Namespace) -> Path:
    """Return the absolute workspace folder, which is the current one by default."""
    folder = Path(getattr(arguments, "work_dir", None) or ".").expanduser()
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.", "Give --work-dir an existing one.")
    return folder.resolve()


def build_options(arguments: Namespace) -> Options:
    """Build `Options` from the parsed flags of the same names."""
    from delta_core.settings import Options  # late, so that the app draws before pydantic loads

    given: dict[str, Any] = {}
    for name, value in vars(arguments).items():
        if name in Options.__dataclass_fields__ and value is not None:
            given[name] = tuple(value) if isinstance(value, list) else value
    given["work_dir"] = read_work_dir(arguments)
    if "agents_md" in given:
        given["agents_md"] = arguments.agents_md.expanduser().absolute()
    return Options(**given)


def make_count_parser(most: int) -> Callable[[str], int]:
    """Return an argument type that takes a whole number from 1 to `most`."""

    def parse_count(text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= most):
            raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most:,}")
        return int(text)

    return parse_count


def _parse_cost(text: str) -> float:
    try:
        return parse_dollars(text)
    except UsageError as error:
        raise ArgumentTypeError(str(error)) from error


def _parse_reason(text: str, name: str) -> tuple[str, str]:
    rule_id, _, reason = (part.strip() for part in text.partition(":"))
    if not (rule_id and reason):
        raise UsageError(
            f"--{name} {text!r} needs a rule's id and a reason.",
            f"Write it like --{name} '2.1:generated code'.",
        )
    return rule_id, reason
