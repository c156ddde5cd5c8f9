"""A log that holds both streams, as in CI, reads in the same order as a terminal."""

import io
import sys

from delta_core.events import Result
from delta_tui.cli import run


def test_the_reply_and_the_question_come_before_how_to_answer(monkeypatch):
    log = io.BytesIO()
    stdout, stderr = io.TextIOWrapper(log, "utf-8"), io.TextIOWrapper(log, "utf-8")
    result = Result(
        status="needs_input",
        summary="Needs your input",
        text="I can't delete it.",
        questions=["May I?"],
        conversation_id="abc",
    )

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        patch.setattr(sys, "stderr", stderr)
        run._print(result)
    stdout.flush()

    assert log.getvalue().decode().splitlines() == [
        "I can't delete it.",
        "? May I?",
        "To answer: delta run --resume abc -m TEXT",
        "Needs your input",
    ]
