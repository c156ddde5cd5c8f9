"""What the question before an undo looks like."""

import pytest

from delta_core.events import Choice, QuestionAsked
from tests.app import story
from tests.app.driving import NARROW
from tests.app.stand_in import playing


@pytest.mark.parametrize(
    ("size", "theme"), [(NARROW, None), ((160, 50), "delta-light")], ids=["80x24", "160x50-light"]
)
def test_the_diff_comes_before_the_answer(compare, size, theme):
    question = QuestionAsked(
        kind="undo",
        text=f"Undo “{story.REQUEST}”?",
        detail="Restore: orders.py\nLeft alone, because they were edited since: notes.md",
        files=story.CHANGE.files[:1],
        choices=[Choice(id="no", label="No"), Choice(id="yes", label="Yes, undo it")],
    )
    assert compare(playing([*story.APPROVED, question]), size, theme=theme)
