import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from delta_core.base.schema.tokens import Tokens
from delta_core.model.base import Reply
from delta_core.model.structured import BadReply, ask, describe_shape, read_json
from tests.model.asking import Triage, request
from tests.support.replies import raw

EDITS, READS = '{"kind": "edits"}', '{"kind": "read_only"}'


def read(text, stop_reason="end_turn"):
    return read_json(Reply([{"type": "text", "text": text}], stop_reason, Tokens()), Triage)


@pytest.mark.parametrize(
    "text",
    [
        EDITS,
        f"\ufeff```json\n{EDITS}\n```",
        f'The code has {{braces}} and {{"a": 1}} and {{"b", so: {EDITS}. Done!',
        f'{EDITS} Again: {{ "kind":"edits" }}',
        json.dumps({"kind": "edits", "quote": READS}),
    ],
)
def test_one_answer_is_found_however_it_is_wrapped(text):
    assert read(text) == Triage(kind="edits")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "edits",
        "{}",
        f"{READS}\nNo, wait:\n{EDITS}",
        f"[{READS}, {EDITS}]",
        '{"kind": "edits", "kind": "read_only"}',
        '{"kind": "edits", "more": {"a": 1, "a": 2}}',
        f'{READS} Correction: {{"kind": "edits",}}',
        f"{READS} Correction: {{'kind': 'edits'}}",
        f'{READS} Correction: {{"kind": "other"}}',
        f'{{"kind": "edits", "example": {READS}',
        f'{{"example": {READS}}}',
        f'{{"example": {READS}, "and then it was cut',
        '{"kind": "edits", "n": NaN}',
        '{"a":' * 5000,
    ],
    ids=lambda text: text[:60],
)
def test_no_answer_or_more_than_one_is_refused(text):
    with pytest.raises(BadReply):
        read(text)


@pytest.mark.parametrize("reason", ["max_tokens", "refusal", "pause_turn", "tool_use", "new"])
def test_valid_json_in_an_unfinished_reply_is_refused(reason):
    with pytest.raises(BadReply):
        read(EDITS, reason)


@given(st.lists(st.text('{}[]":,\\ a1\n'), min_size=3, max_size=3))
def test_no_noise_lets_one_of_two_answers_win(noise):
    with pytest.raises(BadReply):
        read(noise[0] + READS + noise[1] + EDITS + noise[2])


async def test_asking_ends_after_its_tries(api, model):
    api.always("triage", raw("Hmm."))
    with pytest.raises(BadReply):
        await ask(model, request("triage"), Triage, tries=3)
    assert len(api.seen()) == 3


def test_a_shape_is_described_without_titles_or_empty_defaults():
    class Answer(BaseModel):
        """What to do."""

        title: str = Field(description="A name.")
        default: bool = True
        notes: list[str] = []

    assert describe_shape(Answer) == {
        "type": "object",
        "description": "What to do.",
        "properties": {
            "title": {"type": "string", "description": "A name."},
            "default": {"type": "boolean", "default": True},
            "notes": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["title"],
    }
