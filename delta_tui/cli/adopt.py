"""`delta adopt`: proposes a team's settings from its rules and its history."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from delta_core.base.rule_sources import PROJECT_FILE
from delta_core.base.text import escape_for_stream, format_dollars, pluralize
from delta_core.errors import DeltaError
from delta_tui.cli import audit, flags
from delta_tui.cli.exits import EXIT_CODES
from delta_tui.cli.output import print_json, say, shorten

if TYPE_CHECKING:
    from delta_core.review.adopt.adoption import Adoption
    from delta_core.review.adopt.proposal import Proposal, ProposedLevel

_MOST_OFFERS = 3
_TEXT_WIDTH = 80
_RESUME = "Nothing was written. The same command goes on, and pays only for what is not stored."


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    last = f"replay the newest N merges or commits (default {audit.USUAL_COMMITS})"
    count = flags.make_count_parser(audit.MAX_COMMITS)
    add("--last", type=count, default=audit.USUAL_COMMITS, metavar="N", help=last)
    add("--checks-only", action="store_true", help="go by history and checks, and ask no model")
    split = "score each rule of this linked guide by itself (repeatable)"
    add("--split", action="append", default=[], metavar="PATH", help=split)
    add("--write", action="store_true", help=f"add the proposal to {PROJECT_FILE} without asking")
    flags.add_format(parser, "table", "json")
    add("-y", "--yes", action="store_true", help="start without asking about guides or the cost")
    flags.add_project(parser)
    flags.add_reviewer(parser)
    flags.add_fresh(parser)


def main(arguments: Namespace) -> int:
    import asyncio

    from delta_tui.cli.signals import cancel_on_signals

    try:
        asyncio.run(cancel_on_signals(_adopt(arguments)))
    except (asyncio.CancelledError, KeyboardInterrupt):
        say(_RESUME)
        return EXIT_CODES["cancelled"]
    return 0


async def _adopt(arguments: Namespace) -> None:
    import asyncio

    from delta_core.changes.caller import refuse_if_run_by_agent
    from delta_core.model.access import find_missing_access
    from delta_core.review.adopt.adoption import Adoption
    from delta_core.review.audit.auditor import open_history
    from delta_tui.cli.terminal import Terminal

    options, terminal = flags.build_options(arguments), Terminal()
    project, commits = await open_history(
        options, terminal.ask, None, arguments.last, each_commit=False
    )
    if arguments.write:
        refuse_if_run_by_agent(project.workspace.root, "levels")
    adoption = await asyncio.to_thread(Adoption, project, options, commits, terminal.show)
    guides = arguments.split
    if not guides and not arguments.yes:
        guides = await _offer_guides(adoption)
    if guides:
        await adoption.split_guides(guides)
    checks_only = arguments.checks_only
    if not checks_only and (missing := find_missing_access(project.settings.models.reviewer)):
        say(f"Going by history and checks alone. {missing}")
        checks_only = True
    if not checks_only:
        estimate, ask = await adoption.estimate(), not arguments.yes
        if not await audit.agree_on_cost(adoption.project, len(commits), estimate, ask=ask):
            return
    try:
        proposal = await adoption.propose(audit.show_progress, checks_only=checks_only)
    except DeltaError:
        say(_RESUME)
        raise
    if arguments.format == "json":
        print_json(proposal.to_json())
    else:
        print(escape_for_stream("\n".join(_describe(proposal)), sys.stdout), flush=True)
    await _write_if_agreed(adoption, proposal, agreed=arguments.write)


async def _offer_guides(adoption: Adoption) -> list[str]:
    """Returns the guides that the user wants split. With no terminal, that is none."""
    from delta_core.review.untrusted_text import one_line
    from delta_tui.cli.terminal import confirm

    chosen = []
    for guide in adoption.guides[:_MOST_OFFERS]:
        now = f"{one_line(guide.path)} is scored only as part of a rule that links to it."
        if await confirm(f"{now} Split it into {guide.rules} rules?"):
            chosen.append(guide.path)
    return chosen


async def _write_if_agreed(adoption: Adoption, proposal: Proposal, *, agreed: bool) -> None:
    import asyncio

    from delta_core.changes.caller import refuse_if_run_by_agent
    from delta_core.review.checks.saving import save_as_user
    from delta_tui.cli.terminal import confirm

    workspace, entries = adoption.project.workspace, proposal.list_entries()
    if not entries:
        say(f"There is nothing to add to {PROJECT_FILE}.")
    elif agreed or await confirm(f"Add this to {PROJECT_FILE}?"):
        refuse_if_run_by_agent(workspace.root, "levels")
        await asyncio.to_thread(save_as_user, workspace, entries)
        say(f"Added it to {PROJECT_FILE}. Commit that file to share it.")
    else:
        say("Nothing was written. To accept the proposal, run this again with --write.")


def _describe(proposal: Proposal) -> Iterator[str]:
    """Yields the lines of the proposal. Rows with the same reason stand together above it."""
    from delta_core.review.untrusted_text import flatten

    for heading, rows in _list_blocks(proposal).items():
        if not rows:
            continue
        names_by_reason: dict[str, list[str]] = {}
        for name, reason in rows:
            names_by_reason.setdefault(reason, []).append(name)
        yield f"{heading} ({len(rows):,})"
        for reason, names in names_by_reason.items():
            for name in names:
                # A check is shown whole, since the user is about to accept it.
                line = flatten(name)
                if heading != "New checks":
                    line = shorten(line, _TEXT_WIDTH)
                yield f"  {line}"
            yield f"    └ {flatten(reason)}"
        yield ""
    for note in proposal.notes:
        yield f"Note: {flatten(note)}"
    counts = Counter(rule.level for rule in proposal.rulebook.rules)
    cost = f" Cost: {format_dollars(proposal.usage.cost_usd)}." if proposal.usage.cost_usd else ""
    yield (
        f"Replayed {pluralize(proposal.replayed, 'past change')}. "
        f"Of {pluralize(counts.total(), 'rule')}, {counts['block']:,} would block, "
        f"{counts['warn']:,} warn and {counts['off']:,} be off.{cost}"
    )


def _list_blocks(proposal: Proposal) -> dict[str, list[tuple[str, str]]]:
    """Returns the names and reasons under each heading. The long list of what is off is first."""
    from delta_core.review.checks.bound import describe_check

    blocks: dict[str, list[tuple[str, str]]] = {"Off": []}
    for one in sorted(proposal.levels, key=_choose_heading):
        blocks.setdefault(_choose_heading(one), []).append((_name_level(one), one.reason))
    for draft in proposal.checks:
        name = f"{draft.rule_id}  {describe_check(draft.check)}"
        blocks.setdefault("New checks", []).append((name, draft.reason))
    for conflict in proposal.conflicts:
        row = (", ".join(conflict.ids), conflict.reason)
        blocks.setdefault("Conflicts, for you to settle", []).append(row)
    for file in proposal.stale:
        blocks.setdefault("Stale files", []).append((file.path, file.reason))
    for guide in proposal.guides:
        row = (f"{guide.path} ({guide.rules} rules)", _describe_split(guide.split))
        blocks.setdefault("Linked guides", []).append(row)
    return blocks


def _name_level(proposed: ProposedLevel) -> str:
    """Names a file, or a rule with its lead-in, without which a short item may make no sense."""
    if not (rule := proposed.rule):
        return f"All of {proposed.entry.source}"
    lead_in = rule.context.rpartition("\n")[2]
    return f"{rule.id}  {rule.text} ({lead_in})" if lead_in else f"{rule.id}  {rule.text}"


def _choose_heading(proposed: ProposedLevel) -> str:
    if proposed.level == "off":
        return "Off"
    moment = ", due at publishing" if proposed.due == "publish" else ""
    return proposed.level.capitalize() + moment


def _describe_split(is_split: bool) -> str:
    if is_split:
        return "Goes into `rules.include`, so that each of its rules is scored."
    return "Scored as part of the rule that links to it. --split PATH scores each of its rules."
