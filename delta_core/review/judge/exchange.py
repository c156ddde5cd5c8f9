"""All the requests about one question: the first pass, lookups, retries and the second look.

They are one message that only grows at its end. So each request reads the one before it from the
prompt cache, and any model that can answer a single message can review.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from delta_core.base.prompts import prompt
from delta_core.base.schema.report import Subject
from delta_core.base.text import truncate_middle
from delta_core.model.base import (
    Model,
    ModelError,
    ModelRequest,
    PromptTooLong,
    Reply,
    make_text_block,
)
from delta_core.review.judge.lookup import Lookup
from delta_core.review.judge.questions import (
    Question,
    estimate_schema_tokens,
    estimate_tokens,
    write_ids_line,
)
from delta_core.review.judge.verdicts import (
    EARLY_STOPS,
    Verdict,
    VerdictList,
    explain_missing,
    read_looks,
    read_verdicts,
)
from delta_core.review.untrusted_text import fence
from delta_core.settings import Effort

TRIES = 3
LOOKUP_ROUNDS = 4
ROUND_CHARS = 48_000
"""For all the results of one round of lookups."""
PROMPT_SHARE = 0.9
"""How much of the window any prompt may take. The rest is for the reply."""
LARGER_WINDOW = (
    "Choose a reviewer with a larger window (--model), raise `context_window` if it is set too low,"
    " or shorten the guidelines."
)
_REPLY_TOKENS = 32_000
_LEAST_NOTES = 200
_ANOTHER_MODEL = "Choose another reviewer with --model, or with `models.reviewer` in the settings."


class Overflow(Exception):
    """The server could not read a whole prompt, of about `tokens` tokens."""

    def __init__(self, error: PromptTooLong, tokens: int) -> None:
        super().__init__(str(error))
        self.error = error
        self.tokens = tokens


@dataclass
class Channel:
    """What the exchanges of one review share: the model, and what has gone wrong with it."""

    model: Model
    model_name: str
    effort: Effort | None
    window: int
    subject: Subject
    lookup: Lookup
    on_verdicts: Callable[[dict[str, Verdict]], None]
    failure: ModelError | None = None
    """Once the API has failed or the model has refused, nothing more is sent."""
    bad_replies: list[ModelError] = field(default_factory=list)
    """What was wrong with the last reply, each time that the tries ran out."""


class Exchange:
    """The growing message about one question."""

    def __init__(self, channel: Channel, question: Question) -> None:
        self.question = question
        self.looked_up: set[str] = set()
        """The rules that got a verdict when the message held the results of a lookup."""
        self._channel = channel
        self._blocks = list(question.blocks)
        self._looks: list[object] = []
        """What the last reply asked for, which the next request answers."""
        self._rounds = 0

    @property
    def spare_characters(self) -> int:
        """How long one addition may be: a character for each free token, to leave room for more."""
        return max(int(self._channel.window * PROMPT_SHARE) - self._estimate_size(), 0)

    async def ask(self, ids: Sequence[str], note: str = "") -> dict[str, Verdict]:
        """Returns the valid verdicts on `ids`, after the lookups and retries that they need.

        `note` is said first. Raises `Overflow` if the server cannot read a prompt.
        """
        verdicts: dict[str, Verdict] = {}
        try:
            await self._fill_in(verdicts, ids, note)
        except PromptTooLong as error:
            raise Overflow(error, self._estimate_size()) from error
        except ModelError as error:
            self._channel.failure = self._channel.failure or error
        return verdicts

    async def _fill_in(self, verdicts: dict[str, Verdict], ids: Sequence[str], note: str) -> None:
        """Adds to `verdicts` reply by reply, so that an error loses none that were given."""
        stops: list[str] = []
        while ids and not self._channel.failure:
            await self._append(note, ids)
            max_tokens = 2 * _REPLY_TOKENS if "max_tokens" in stops else _REPLY_TOKENS
            reply = await self._send(max_tokens)
            given = read_verdicts(reply, ids)
            verdicts.update(given)
            self._channel.on_verdicts(given)
            if self._rounds:
                self.looked_up.update(given)
            if self._rounds < LOOKUP_ROUNDS:
                self._looks = read_looks(reply)
            missing = [rule_id for rule_id in ids if rule_id not in given]
            if self._looks:
                unsure = {i: verdict for i, verdict in given.items() if verdict.awaits_lookup}
                ids = [i for i in ids if i in unsure or i not in given]
                note = self._recall_doubts(unsure)
            elif missing:
                problem = explain_missing(reply, ids)
                if not self._may_retry(reply.stop_reason, stops, problem):
                    return
                stops.append(reply.stop_reason)
                ids, note = missing, prompt("review/review_retry", problem=problem)
            else:
                return

    def _recall_doubts(self, unsure: dict[str, Verdict]) -> str:
        """Says why the reviewer was unsure, since the message holds none of its replies."""
        if not unsure:
            return ""
        return f"Judge again the rules that you were unsure of:\n{self.quote_notes(unsure)}"

    def quote_notes(self, verdicts: dict[str, Verdict]) -> str:
        """Returns the reviewer's own reasons and findings, as far as there is room for them."""
        notes = "\n".join(f"[{i}] {verdict.describe()}" for i, verdict in verdicts.items())
        return fence("notes", truncate_middle(notes, max(self.spare_characters, _LEAST_NOTES)))

    async def _append(self, note: str, ids: Sequence[str]) -> None:
        """Adds a block with the results that the last reply asked for, `note` and the ids."""
        paragraphs = []
        if self._looks:
            room = min(self.spare_characters, ROUND_CHARS)
            results = await self._channel.lookup.answer(self._looks, room)
            paragraphs.append(prompt("review/review_results", results=results))
            self._looks = []
            self._rounds += 1
        paragraphs.append(note)
        if self._rounds == LOOKUP_ROUNDS:
            paragraphs.append("No lookups are left. Answer from what you have.")
        paragraphs.append(write_ids_line(ids))
        self._blocks.append("\n\n".join(filter(None, paragraphs)))

    async def _send(self, max_tokens: int) -> Reply:
        """Returns the model's reply. Raises `ModelError` if asking again could not improve it."""
        channel = self._channel
        if self._estimate_size() > channel.window * PROMPT_SHARE:
            cause = f"The reviewer's window of {channel.window:,} tokens is full."
            raise ModelError(cause, LARGER_WINDOW)
        # Blocks may be joined with nothing between them, and each must begin a paragraph.
        content = [make_text_block(f"\n\n{text}") for text in self._blocks]
        request = ModelRequest(
            stage="plan-review" if channel.subject == "plan" else "work-review",
            model=channel.model_name,
            system=self.question.system,
            messages=[{"role": "user", "content": content}],
            schema=VerdictList,
            max_tokens=max_tokens,
            effort=channel.effort,
            growing=True,
            # The first block, such as the rules for some files only, often opens the next review.
            shared_blocks=1,
        )
        reply = await channel.model.complete(request)
        if reply.stop_reason == "refusal":
            why = f" ({reply.refusal})" if reply.refusal else ""
            cause = f"The reviewer, {channel.model_name}, refused to answer{why}."
            raise ModelError(cause, _ANOTHER_MODEL)
        if reply.stop_reason == "model_context_window_exceeded":
            raise PromptTooLong("The reviewer's reply was cut off by the end of its window.")
        return reply

    def _may_retry(self, stop_reason: str, earlier: Sequence[str], problem: str) -> bool:
        """Whether to ask again after a bad reply. A reply that stops early gets one more try."""
        if stop_reason in earlier and stop_reason in EARLY_STOPS:
            raise ModelError(f"{problem} That happened twice.", _ANOTHER_MODEL)
        if len(earlier) + 1 < TRIES:
            return True
        cause = f"{self._channel.model_name} was asked {TRIES} times. The last time: {problem}"
        self._channel.bad_replies.append(ModelError(cause, _ANOTHER_MODEL))
        return False

    def _estimate_size(self) -> int:
        return estimate_schema_tokens() + estimate_tokens(self.question.system, *self._blocks)
