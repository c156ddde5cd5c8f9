"""A program that was written against a released Python API keeps working. Only add to this file."""

import inspect
from typing import get_args

import pytest

from delta_core import events
from delta_core.conversation import Conversation
from delta_core.errors import DeltaError, UsageError
from delta_core.frontend import Frontend
from delta_core.settings import Options
from tests.support.user import DONE, agreeable, write

RELEASED_OPTIONS = """work_dir agents_md model agent_model fast_model agent agent_command
    permissions allow deny sandbox trust max_cost resume continue_last mcp"""
RELEASED_EVENTS = """\
Configured configured work_dir guidelines bundled rule_count check_count agent models permissions \
sandbox max_cost
UserMessage user_message text steering
StageStarted stage stage attempt limit
TextDelta text_delta text thought
AgentMessage message text thought
PlanProposed plan plan yaml attempt
PlanProgress plan_progress step state
ToolStarted tool_started call_id action
ToolOutput tool_output call_id text
ToolFinished tool_finished call_id state output exit_code duration_ms
PermissionAsked permission_asked call_id action reason always
PermissionAnswered permission_answered call_id choice reason
QuestionAsked question_asked kind text detail choices number total
QuestionAnswered question_answered choice text
ReviewStarted review_started subject round sections
VerdictsArrived verdicts subject rules
Reviewed reviewed subject round report
Notice notice text level
Retrying retrying stage reason wait_seconds attempt limit
Spent usage stage model tokens cost_usd
ContextUsed context tokens window
Result result status conversation_id text summary questions inferred pending review usage"""


class Program(Frontend):
    """Allows every call once, and has nobody to answer questions."""

    def __init__(self):
        self.events = {}

    def show(self, event):
        self.events[event.type] = event

    async def permit(self, request):
        return events.PermissionAnswered(call_id=request.call_id, choice="once")

    async def ask(self, question):
        return None


async def test_a_program_carries_out_a_request_and_reads_its_events(api, repo):
    agreeable(api).on("execute", write(), DONE)
    program = Program()
    conversation = await Conversation.open(Options(work_dir=repo.path), program)
    try:
        conversation.interrupt()
        result = await conversation.send("Add a farewell")
    finally:
        await conversation.close()
    assert (result.status, result.conversation_id) == ("approved", conversation.id)
    assert repo.read("bye.py") == "BYE = 1\n"
    assert isinstance(result.review, events.Report) and result.review.files == ["bye.py"]
    assert isinstance(program.events["plan"].plan, events.Plan)
    assert isinstance(program.events["permission_asked"].action, events.Action)


async def test_bad_input_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError) as caught:
        await Conversation.open(options=Options(work_dir=tmp_path / "absent"), frontend=Program())
    assert isinstance(caught.value, DeltaError)
    assert (caught.value.exit_code, caught.value.remedy) == (2, "Name one with --work-dir.")


@pytest.mark.parametrize(
    ("name", "value"), [("permissions", "yolo"), ("max_cost", -1), ("planning", "never")]
)
async def test_a_bad_option_is_a_usage_error_that_names_it(repo, name, value):
    with pytest.raises(UsageError, match=f"`{name}` cannot be {value!r}"):
        await Conversation.open(Options(work_dir=repo.path, **{name: value}), Program())


async def test_paths_and_rules_may_be_written_as_on_the_command_line(api, repo):
    agreeable(api).on("execute", write(), DONE)
    rules = repo.write("docs/rules.md", "- Be brief.\n")
    options = Options(work_dir=str(repo.path), agents_md=str(rules), deny="edit(bye.py)")
    program = Program()
    conversation = await Conversation.open(options, program)
    try:
        await conversation.send("Add a farewell")
    finally:
        await conversation.close()
    assert program.events["configured"].guidelines == ["docs/rules.md"]
    assert program.events["tool_finished"].state == "refused"


def test_the_released_options_remain():
    assert set(RELEASED_OPTIONS.split()) <= set(inspect.signature(Options).parameters)


@pytest.mark.parametrize("line", RELEASED_EVENTS.splitlines(), ids=lambda line: line.split()[0])
def test_a_released_event_keeps_its_name_tag_and_fields(line):
    name, tag, *fields = line.split()
    event = getattr(events, name)
    assert event in get_args(get_args(events.Event)[0])
    assert event.model_fields["type"].default == tag
    assert {"at", *fields} <= set(event.model_fields)
