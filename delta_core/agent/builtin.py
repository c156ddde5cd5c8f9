"""The built-in agent: ask the model, run the tools that it calls, repeat until it stops."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from delta_core.agent.base import Turn
from delta_core.agent.compaction import Compactor
from delta_core.agent.host import Host, needs_user
from delta_core.agent.transcript import Checkpoint, Configuration, History, Transcript
from delta_core.base.prompts import prompt
from delta_core.base.schema.plan import split_plan
from delta_core.base.schema.tool_calls import Action, Call, Image, OnOutput, Tool, ToolError
from delta_core.base.text import truncate_middle
from delta_core.errors import DeltaError
from delta_core.events import AgentMessage, TextDelta
from delta_core.model.base import (
    Block,
    Model,
    ModelRequest,
    PromptTooLong,
    Reply,
    RequestRejected,
    UnknownModel,
    is_thought,
    make_result_block,
    make_text_block,
)
from delta_core.settings import Settings

MAX_BROKEN_REPLIES = 3
_CARRIED_OVER_CHARACTERS = 40_000
_WHOLE_STOP_REASONS = ("end_turn", "stop_sequence", "tool_use")


class _Refused(DeltaError):
    """The model declined to reply. `why` is the API's category and explanation, if it gave any."""

    def __init__(self, why: str) -> None:
        because = f" ({why.rstrip('.')})" if why else ""
        super().__init__(
            f"The model refused to go on{because}. The agent has forgotten that turn, and "
            "remembers what came before it.",
            "Reword the request, or choose another model with /model or --agent-model. If other "
            "requests are refused too, start a new conversation.",
        )


@dataclass
class Profile:
    """The prompt, tools and limits of the built-in agent, or those of an agent folder."""

    name: str
    system: str
    tools: Callable[[], Awaitable[Sequence[Tool]]]
    close: Callable[[], Awaitable[object]]
    model: str | None = None
    """Used instead of the configured one, if the endpoint has it."""
    max_tokens: int | None = None
    max_steps: int | None = None
    drop_tools: Callable[[Sequence[str], str], bool] = lambda names, reason: False
    """Takes tools that the API rejects out of `tools`. False means that the agent needs one."""
    list_skills: Callable[[], str] = lambda: ""
    """Returns the note that lists the skills. In the system prompt, it would change the prefix."""


class BuiltinAgent:
    """An `Agent` that runs on Delta's own model and tools. Agent folders run on it too."""

    def __init__(
        self, history: History, configuration: Configuration, model: Model, profile: Profile
    ) -> None:
        self._history = history
        self._configuration = configuration
        self._model = model
        self._profile = profile
        self._transcript = Transcript(history)
        self._compactor = Compactor(history, configuration, model, self._transcript)
        self._tools: dict[str, Tool] = {}

    @property
    def name(self) -> str:
        return self._profile.name

    async def take_turn(self, turn: Turn) -> str:
        before = self._transcript.take_checkpoint()
        try:
            return await self._work(turn)
        except _Refused:
            self._forget_turn(turn, before)
            raise

    async def rehearse(self, turn: Turn, notes: Sequence[str], model: Model) -> None:
        """Gives `model` the first request of a turn, and keeps nothing of it in the history."""
        await self._load_tools()
        if self._transcript.messages and self._digest_prefix(turn) != self._transcript.prefix:
            # A fresh history opens with the request, which a refused turn must be able to take out.
            return
        await self._prepare(turn)
        messages = self._transcript.preview("user", _make_opening(turn, notes))
        request = replace(self._build_request(turn), messages=messages)
        if not self._compactor.is_due(request):
            await model.complete(request)

    def _forget_turn(self, turn: Turn, before: Checkpoint) -> None:
        """Takes a refused turn out of the history, where it would get later ones refused too."""
        self._transcript.restore(before)
        self._transcript.close_open_calls()
        self._compactor.forget()
        # The turn may have brought rules of a folder, which are given only once.
        typed_by_user = self._history.user_additions
        rules = [note for note in turn.host.list_reminders() if note not in typed_by_user]
        notes = [prompt("agent/turn_dropped"), *rules]
        self._transcript.add("user", [make_text_block(note) for note in notes])

    async def _work(self, turn: Turn) -> str:
        await self._prepare(turn)
        unsent = _make_opening(turn, turn.host.take_notes())
        steps = 0
        while True:
            self._transcript.add("user", unsent)
            reply = await self._ask_until_whole(turn)
            self._record_reply(turn, reply)
            await self._run_calls(turn.host, reply.tool_calls)
            if turn.host.halted:
                return reply.text
            unsent = [make_text_block(note) for note in turn.host.take_notes()]
            if not reply.tool_calls and not unsent:
                return reply.text
            steps += 1
            if steps == self._profile.max_steps:
                self._transcript.add("user", unsent)
                question = f"The agent reached its max_iterations of {steps}. Should it go on?"
                turn.host.halt(needs_user(question))
                return reply.text

    async def _run_calls(self, host: Host, calls: Sequence[Block]) -> None:
        """Runs a reply's tool calls in order, and adds their results to the history.

        Images follow the last result, since not every provider takes one inside a result.
        """
        pictures: list[Block] = []
        for block in calls:
            outcome = await host.perform(block["id"], await self._prepare_call(block))
            part = 1
            while outcome.next_call:
                part += 1
                outcome = await host.perform(f"{block['id']}_{part}", outcome.next_call)
            result = make_result_block(block["id"], outcome.text, failed=outcome.failed)
            self._transcript.add("user", [result])
            if outcome.images:
                pictures += [make_text_block(outcome.text), *map(_make_image_block, outcome.images)]
        self._transcript.add("user", pictures)

    async def measure_context(self, turn: Turn) -> tuple[dict[str, int], int]:
        """Returns the tokens that each part of the next request would take, and the window."""
        if not self._tools:
            await self._load_tools()
        request = self._build_request(turn)
        parts = self._compactor.break_down(request, turn.instructions, self._profile.list_skills())
        return parts, self._compactor.get_window(request.model)

    async def compact(self, turn: Turn) -> None:
        """Replaces the history with a summary, at the user's request."""
        await self._prepare(turn)
        if len(self._transcript.messages) < 2:
            self._history.inform("There is nothing to compact yet.")
        else:
            await self._compact(turn)

    async def close(self) -> None:
        await self._profile.close()

    async def _load_tools(self) -> None:
        self._tools = {tool.name: tool for tool in await self._profile.tools()}

    async def _prepare(self, turn: Turn) -> None:
        await self._load_tools()
        self._transcript.close_open_calls()
        self._restart_if_prefix_changed(turn)
        self._transcript.add_skills_note(self._profile.list_skills())

    def _restart_if_prefix_changed(self, turn: Turn, unanswered: Sequence[Block] = ()) -> None:
        """Starts a fresh history if the model, the system prompt or the tools have changed.

        Those three are the prefix, and the API ties a model's earlier thinking to it.
        """
        if (prefix := self._digest_prefix(turn)) != self._transcript.prefix:
            self._restart(turn, prefix, unanswered)

    def _digest_prefix(self, turn: Turn) -> str:
        request = self._build_request(turn)
        bound = json.dumps([request.model, request.system, request.tools]).encode()
        return hashlib.sha256(bound).hexdigest()

    def _restart(self, turn: Turn, prefix: str, unanswered: Sequence[Block]) -> None:
        """Starts a fresh history, which opens with the old one as text."""
        request = self._build_request(turn)
        limit = min(_CARRIED_OVER_CHARACTERS, self._compactor.get_window(request.model) // 2)
        has_history = len(request.messages) > bool(unanswered)
        opening = []
        if has_history and (earlier := self._transcript.render(limit)):
            keep = "\n\n".join([turn.preserve, *turn.host.list_reminders()])
            opening.append(make_text_block(prompt("agent/compacted", summary=earlier, keep=keep)))
        self._transcript.restart(prefix, [*opening, *unanswered])
        self._compactor.forget()

    def _build_request(self, turn: Turn) -> ModelRequest:
        options, settings = self._configuration.options, self._configuration.settings
        request = ModelRequest(
            stage=turn.stage,
            model=options.agent_model or self._profile.model or settings.models.agent,
            system=f"{self._profile.system}\n\n{turn.instructions}",
            messages=self._transcript.messages,
            tools=[_describe_tool(tool) for tool in self._tools.values()],
            growing=True,
            on_text=lambda text: turn.host.emit(TextDelta(text=text)),
            on_thought=lambda text: turn.host.emit(TextDelta(text=text, thought=True)),
        )
        return replace(request, max_tokens=self._profile.max_tokens or request.max_tokens)

    async def _ask_until_whole(self, turn: Turn) -> Reply:
        """Returns a whole reply. One that was cut off is dropped, so that its calls never run."""
        for _ in range(MAX_BROKEN_REPLIES):
            reply = await self._ask_model(turn)
            if reply.stop_reason in _WHOLE_STOP_REASONS:
                return reply
            turn.host.emit(AgentMessage(text=reply.text))
            if reply.stop_reason == "refusal":
                raise _Refused(reply.refusal)
            if reply.stop_reason == "model_context_window_exceeded":
                await self._compact(turn)
                continue
            self._history.warn(f"The reply was cut off ({reply.stop_reason}). Asking again.")
            self._transcript.add(
                "user", [make_text_block(prompt("agent/cut_off", reason=reply.stop_reason))]
            )
        raise DeltaError(
            f"The model's reply was cut off {MAX_BROKEN_REPLIES} times ({reply.stop_reason}).",
            "Ask for the work in smaller parts.",
        )

    async def _ask_model(self, turn: Turn) -> Reply:
        """Sends the history, compacting it or leaving out what the endpoint rejects if need be."""
        compacted = self._compactor.is_due(self._build_request(turn))
        if compacted:
            await self._compact(turn)
        while True:
            request = self._build_request(turn)
            try:
                reply = await self._model.complete(request)
            except PromptTooLong as error:
                self._compactor.learn_window(request.model, error)
                if compacted or len(request.messages) == 1:
                    # What can never fit must not stay in the history and block later requests.
                    self._transcript.restart("", [make_text_block(self._transcript.render(4000))])
                    raise self._compactor.explain_overflow(request) from error
                compacted = True
                await self._compact(turn)
            except RequestRejected as error:
                if not self._drop_rejected_part(turn, error):
                    raise
            except UnknownModel:
                if request.model != self._profile.model:
                    raise
                self._profile.model = None
                self._history.warn(
                    describe_unavailable_model(request.model, self._configuration.settings)
                )
                self._restart_if_prefix_changed(turn, self._transcript.list_unanswered())
            else:
                self._compactor.measure(request, reply)
                if reply.thoughts_rejected:
                    # Otherwise every later run would send them, and be rejected again.
                    self._transcript.drop_thoughts()
                return reply

    def _drop_rejected_part(self, turn: Turn, error: RequestRejected) -> bool:
        """Takes tools or the images out of the request. Returns whether it found any."""
        if error.tools:
            if not self._profile.drop_tools(error.tools, error.cause):
                return False
            for name in error.tools:
                del self._tools[name]
            self._restart_if_prefix_changed(turn, self._transcript.list_unanswered())
            return True
        # Not every endpoint says that an image is at fault, so any other rejection drops them.
        if not self._transcript.drop_unanswered_images():
            if not (error.image and self._transcript.has_images()):
                return False
            # Replies are bound to what came before them, so an older image can't be cut out.
            self._restart(turn, self._transcript.prefix, self._transcript.list_unanswered())
        self._history.warn(f"{error.cause} Going on without the attached images.")
        return True

    async def _compact(self, turn: Turn) -> None:
        await self._compactor.compact(
            self._build_request(turn), [turn.preserve, *turn.host.list_reminders()]
        )
        self._transcript.add_skills_note(self._profile.list_skills())

    def _record_reply(self, turn: Turn, reply: Reply) -> None:
        _show_reply(turn, reply)
        blocks = []
        for block in reply.content:
            is_blank = block["type"] == "text" and not block["text"].strip()
            is_never_run = block["type"] == "tool_use" and not reply.tool_calls
            if not (is_blank or is_never_run):
                blocks.append(block)
        # The API takes no message that ends in a thought.
        while blocks and is_thought(blocks[-1]):
            blocks.pop()
        self._transcript.add("assistant", blocks)

    async def _prepare_call(self, block: Block) -> Call:
        """Returns the call that a block asks for. A faulty one becomes a call that fails."""
        name, arguments = block["name"], block["input"]
        try:
            if name not in self._tools:
                raise ToolError(f"There is no tool {name}. Use one of: {', '.join(self._tools)}.")
            return await self._tools[name].prepare(arguments)
        except ToolError as error:
            fault = error

        async def fail(_: OnOutput) -> NoReturn:
            raise fault

        title = f"{name} {truncate_middle(json.dumps(arguments, ensure_ascii=False), 160)}"
        return Call(Action(tool=name, kind="other", title=" ".join(title.split())), fail)


def describe_unavailable_model(name: str, settings: Settings) -> str:
    """Returns the warning that an agent folder's model gives way to the configured one."""
    return (
        f"The agent's model {name} is not one that this endpoint is known to serve, so "
        f"{settings.models.agent} is used. --agent-model picks another."
    )


def _describe_tool(tool: Tool) -> dict[str, object]:
    return {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}


def _make_opening(turn: Turn, notes: Sequence[str]) -> list[Block]:
    """What the agent is sent at the start of a turn."""
    images = map(_make_image_block, turn.images)
    return [*map(make_text_block, notes), *images, make_text_block(turn.prompt)]


def _make_image_block(image: Image) -> Block:
    source = {"type": "base64", "media_type": image.media_type, "data": image.data}
    return {"type": "image", "source": source}


def _show_reply(turn: Turn, reply: Reply) -> None:
    """Shows the user a reply's thoughts and text. A plan's YAML is shown elsewhere."""
    thoughts = [block["thinking"] for block in reply.content if block.get("thinking")]
    if thoughts:
        turn.host.emit(AgentMessage(text="\n\n".join(thoughts), thought=True))
    if reply.text:
        prose = split_plan(reply.text)[0] if turn.stage == "plan" else reply.text
        turn.host.emit(AgentMessage(text=prose))
