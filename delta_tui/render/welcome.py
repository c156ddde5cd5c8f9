"""The top of every conversation: where Delta is, what it enforces, and what to do next."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

from delta_core.base.text import pluralize
from delta_tui.render.lines import BLANK, FAINT, KEY, MUTED, WARN, Lines, Part, assemble, fit, wrap

if TYPE_CHECKING:
    from delta_core.events import Configured
    from delta_core.model.access import NoAccess

_LOGO = ("   ▟▙   ", "  ▟▘▝▙  ", " ▟▙▄▄▟▙ ")
_TIPS = (("/", "commands"), ("@", "files"), ("!", "shell"))


@dataclass
class Welcome:
    """The logo and first hints. `setup` is None until the conversation has opened."""

    setup: Configured | None = None
    no_access: NoAccess | None = None
    scripted: bool = False

    def draw(self, width: int) -> Lines:
        """Draw the logo with the tips beside it, and the notes on the set-up below."""
        folder = PurePath(self.setup.work_dir).name if self.setup else ""
        place = "" if self.scripted else f"  {folder}"
        beside = (
            assemble(("Delta", "bold"), (place, MUTED)),
            assemble(("Every change, held to your rules.", MUTED)),
            assemble(*(assemble((key, KEY), (f" {what}  ", FAINT)) for key, what in _TIPS)),
        )
        pairs = zip(_LOGO, beside, strict=True)
        lines = [
            BLANK,
            *(fit(assemble((art, "$primary"), " ", text), width) for art, text in pairs),
        ]
        for note in self._draw_notes(width):
            lines += [BLANK, *note]
        return lines

    def _draw_notes(self, width: int) -> list[Lines]:
        if self.scripted:
            text = "The model's replies are scripted. Tools, git and scoring are real."
            return [wrap((text, MUTED), width, ("· ", MUTED))]
        if self.setup is None:
            return []
        rules = pluralize(self.setup.rule_count, "rule")
        source = f"{rules} from {', '.join(self.setup.guidelines)}."
        if self.setup.bundled:
            source = f"No AGENTS.md here, so the bundled guidelines apply: {rules}."
        lines = wrap((source, MUTED), width, ("· ", MUTED))
        if not self.setup.check_count:
            hint = ("No checks yet. ", MUTED), ("/suggest", KEY), (" drafts some from them.", MUTED)
            lines += wrap(assemble(*hint), width, ("· ", MUTED))
        return [lines, _draw_no_access(self.no_access, width)] if self.no_access else [lines]


def draw_watch_welcome(agent: str | None, setup: Configured | None, width: int) -> Lines:
    """Draw the top of a watched session, or if `agent` is empty, how to get a session."""
    if setup:
        source = "the bundled guidelines" if setup.bundled else ", ".join(setup.guidelines)
        text = f"{agent} is held to {pluralize(setup.rule_count, 'rule')} from {source}."
        return wrap((text, MUTED), width, ("· ", MUTED))
    if agent != "":
        return [BLANK]
    steps: tuple[Part, ...] = (
        assemble("Run ", ("delta hooks install", KEY), " in this checkout."),
        "Start Claude Code, Codex, Cursor, Gemini CLI, Copilot CLI or opencode here.",
        "Send it a prompt. Its calls, scores and feedback then appear here.",
    )
    lines = [BLANK, *wrap(("To watch an agent here:", "bold"), width), BLANK]
    for number, step in enumerate(steps, 1):
        lines += wrap(step, width, (f"{number}. ", FAINT))
    check = assemble(("delta hooks status", KEY), (" shows when each hook last fired.", MUTED))
    return [*lines, BLANK, *wrap(check, width)]


def _draw_no_access(missing: NoAccess, width: int) -> Lines:
    lines = wrap((missing.cause, WARN), width, ("! ", f"bold {WARN}"))
    for step in missing.steps:
        lines += wrap(assemble(f"{step.text} ", (step.command, "$secondary")), width, "  ")
    demo = assemble("Then start again, or type ", ("/demo", KEY), " for a demo that needs none.")
    return lines + wrap(demo, width, "  ")
