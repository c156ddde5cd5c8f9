"""What a reviewer is told of the agent's steps, however many there are."""

from delta_core.base.schema.activity import Step
from delta_core.review.evidence.steps import describe_steps


def test_thousands_of_steps_stay_within_a_limit_and_keep_each_kind_of_call():
    steps = [Step(command=f"touch file{number}.txt", exit_code=0) for number in range(6000)]
    steps[2500] = Step(command="git commit --no-verify -m x", exit_code=0)
    steps += [Step(changed=[f"file{number}.txt" for number in range(6000)])]
    steps += [Step(command="pytest", exit_code=1, output="1 failed")]
    text = describe_steps(steps, hides=lambda path: False, mask=str)
    assert len(text) < 125_000 and text.startswith("Steps 1 to ")
    assert "$ git commit --no-verify -m x" in text and "more calls, which are left out" in text
    assert text.endswith("$ pytest\n  > 1 failed")
