import pytest

from delta_core.base.schema.plan import parse_plan, parse_planner_message, split_plan
from delta_core.errors import UsageError

YAML = "goal: Fix it\nsteps:\n  - title: One\n    files: a.py\n  - title: 2"


@pytest.mark.parametrize(
    "reply",
    [
        YAML,
        f"Here it is:\n\n{YAML}\n",
        f"Intro\n```yaml\n{YAML}\n```\nOutro",
        f"```python\nx = 1\n```\n~~~\n{YAML}\n~~~",
        f"```yaml\ngoal: Old\n```\n```yml\n{YAML}\n```".replace("\n", "\r\n"),
    ],
)
def test_a_plan_is_found_fenced_or_bare(reply):
    plan, text = parse_plan(reply)
    assert text == YAML
    assert [(step.title, step.files) for step in plan.steps] == [("One", ["a.py"]), ("2", [])]


def test_the_prose_is_kept_apart():
    assert split_plan(f"Intro\n```yaml\n{YAML}\n```") == ("Intro", YAML)


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("I will just do it.", "not a mapping"),
        ("", "`goal` is missing"),
        ("goal: x\nsteps: []", "`steps` is not valid"),
        ("goal: x\nsteps:\n  - files: []", "line 3: `steps.title` is missing"),
        ("goal: a: b\nsteps: []", "line 1: not valid YAML"),
    ],
)
def test_a_bad_plan_names_its_fault(reply, fault):
    with pytest.raises(UsageError, match=fault):
        parse_plan(reply)


@pytest.mark.parametrize(
    ("reply", "questions", "text"),
    [
        ('Hm.\n```yaml\nquestions:\n  - "Which?"\n  - " "\n```', ["Which?"], ""),
        ("Hm.\r\n\r\nquestions: Which?\r\n", ["Which?"], ""),
        ("questions: []\nreply: Done.", [], "Done."),
        ("reply: |\n  It has:\n  steps: two", [], "It has:\nsteps: two"),
        ("```\nsteps: [a]\n```\n  ```yaml\n  reply: See above.\n  ```", [], "See above."),
    ],
)
def test_questions_or_a_reply_are_found_fenced_or_bare(reply, questions, text):
    message = parse_planner_message(reply)
    assert (message.questions, message.reply) == (questions, text)


@pytest.mark.parametrize("reply", [f"{YAML}\nquestions: [Why]", f"reply: Sure.\n{YAML}"])
def test_a_plan_with_a_remark_is_still_a_plan(reply):
    assert parse_planner_message(reply) is None
    assert parse_plan(reply)[0].goal == "Fix it"


@pytest.mark.parametrize("reply", ["questions: []", "reply:", "questions: [A]\nreply: B"])
def test_a_message_holds_either_questions_or_a_reply(reply):
    with pytest.raises(UsageError, match="either questions or a reply"):
        parse_planner_message(reply)


def test_a_question_may_hold_an_unquoted_colon():
    message = parse_planner_message("questions:\n  - Which format: JSON or CSV?")
    assert message.questions == ["Which format: JSON or CSV?"]
