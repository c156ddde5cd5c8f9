"""A log that holds both streams, as in CI, reads in the same order as a terminal."""

import io
import sys

import pytest

from delta_core.events import Result
from delta_tui.cli import run
from delta_tui.cli.main import main
from tests.support.user import DONE, agreeable, write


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


@pytest.mark.parametrize(
    ("command", "last"),
    [
        ("undo", "Nothing was undone. Pass -y to go ahead."),
        ("clean --older-than 0", "Nothing was deleted. Pass -y to go ahead."),
    ],
)
def test_what_would_be_done_comes_before_how_to_agree(api, repo, monkeypatch, command, last):
    monkeypatch.chdir(repo.path)
    agreeable(api).on("execute", write(), DONE)
    assert main(["run", "-y", "-m", "Add a farewell"]) == 0
    log = io.BytesIO()
    stdout, stderr = io.TextIOWrapper(log, "utf-8"), io.TextIOWrapper(log, "utf-8")

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        patch.setattr(sys, "stderr", stderr)
        code = main(command.split())
    stdout.flush()

    assert (code, log.getvalue().decode().splitlines()[-1]) == (3, last)
