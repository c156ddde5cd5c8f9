"""`/init`: has the agent draft an AGENTS.md, and saves it if the user accepts it."""

import asyncio
import re
import time
from pathlib import Path

from delta_core.base.prompts import prompt
from delta_core.base.storage import private_dir, project_dir, write_atomically
from delta_core.base.text import replace_surrogates
from delta_core.conversation.flow.request import RequestContext
from delta_core.errors import DeltaError
from delta_core.events import Choice, QuestionAsked, Result

_FENCED_FILE = re.compile(r"^(`{3,})(?:markdown|md|(?=\s*#))[ \t]*\n(.*)\n\1[ \t]*$", re.M | re.S)
_HEADING = re.compile(r"^#+ ", re.M)


async def draft_guidelines(request: RequestContext) -> Result:
    """Drafts the file in a read-only turn. With nobody to ask, the draft is only the reply."""
    runtime = request.runtime
    path = runtime.workspace.root / "AGENTS.md"
    draft = await _ask_for_draft(request)
    before = await asyncio.to_thread(_read_existing, path)
    answer = await runtime.log.ask(_make_question(draft, replaces=before is not None))
    if answer is None or answer.choice not in ("yes", "edit"):
        runtime.log.inform("The draft was not saved.")
        return Result(status="answered", summary="Answered", text=draft)
    accepted = answer.text.strip() if answer.choice == "edit" else ""
    if copy := await asyncio.to_thread(_save, path, accepted or draft, before):
        runtime.log.inform(f"The earlier AGENTS.md is kept at {copy}.")
    runtime.log.inform("Saved AGENTS.md. /rules shows it as Delta reads it.")
    await runtime.project.refresh()
    return Result(status="answered", summary="Answered", text=draft)


async def _ask_for_draft(request: RequestContext) -> str:
    """Asks twice at most, since an agent may first try to write the file itself."""
    for _ in range(2):
        turn = await request.run_turn("answer", prompt("conversation/init_task"))
        if turn.stop_reason == "finished" and (draft := _extract_draft(turn.reply)):
            return draft
    raise DeltaError("The agent's reply held no draft.", "Run /init again, or try another model.")


def _extract_draft(reply: str) -> str:
    """Returns the Markdown without a fence around it or talk before it. "" if there is none."""
    if (heading := _HEADING.search(reply)) is None:
        return ""
    fenced = _FENCED_FILE.search(reply)
    if fenced and fenced.start() < heading.start():
        return fenced[2].strip()
    return reply[heading.start() :].strip()


def _make_question(draft: str, *, replaces: bool) -> QuestionAsked:
    text = "Save this draft as AGENTS.md? Every change will be held to it."
    if replaces:
        text = "Replace the existing AGENTS.md with this draft? Delta keeps a copy of the old one."
    return QuestionAsked(
        kind="guidelines",
        text=text,
        detail=draft,
        choices=[
            Choice(id="no", label="No"),
            Choice(id="yes", label="Yes, replace it" if replaces else "Yes, save it"),
            Choice(id="edit", label="Edit, then save", prompt="AGENTS.md", initial=draft),
        ],
    )


def _read_existing(path: Path) -> bytes | None:
    """Returns the file's content, or None if there is no file."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise DeltaError(
            "AGENTS.md is a link or a folder, which /init does not replace.",
            "Copy what you want from the draft yourself.",
        )
    return path.read_bytes() if path.exists() else None


def _save(path: Path, text: str, before: bytes | None) -> Path | None:
    """Writes the file. Returns where its earlier content is kept, or None if it is new."""
    by_hand = "Copy what you want from the draft yourself."
    if _read_existing(path) != before:
        raise DeltaError("AGENTS.md changed while Delta was asking, so it was left alone.", by_hand)
    copy = None
    try:
        if before is not None:
            folder = private_dir(project_dir(path.parent) / "replaced")
            copy = folder / f"AGENTS-{time.time_ns()}.md"
            write_atomically(copy, before)
        write_atomically(path, f"{replace_surrogates(text)}\n".encode(), private=False)
    except OSError as error:
        raise DeltaError(f"Cannot save AGENTS.md: {error.strerror}.", by_hand) from error
    return copy
