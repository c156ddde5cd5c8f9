"""Runs `delta` commands in one project, and checks for every kind of failure after each."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from delta_core.base.schema.tokens import ModelStage
from tests.faults.harness.fault_schedule import CUT_OFF_FILE, FaultSchedule
from tests.faults.harness.fork_server import ForkServer, Launch, RunOutcome, ScheduledSignal
from tests.faults.harness.models import ScriptedModels
from tests.faults.harness.project import ScratchProject
from tests.faults.harness.tally import FailureKind, FaultTally
from tests.faults.harness.work import shell
from tests.support.api import FakeApi
from tests.support.chat_api import ChatApi
from tests.support.responses_api import ResponsesApi
from tests.support.seen import Seen

SERVERS = {"anthropic": FakeApi, "openai": ChatApi, "responses": ResponsesApi}
_FLAGS = {
    "anthropic": ["--provider", "anthropic"],
    # The default agent takes tools only in the Responses API, to which it is sent by a 400.
    "openai": ["--provider", "openai", "--agent-model", "openai:gpt-5.4"],
    "responses": ["--provider", "openai"],
}
_SHORT_STALL = "0.5"
_SHORT_RETRIES = "7"


@dataclass
class LastRequest:
    """A conversation's last request, kept so that it can be retried and its text looked for."""

    text: str
    models: ScriptedModels
    finished: bool = False


class FaultRun:
    """A scratch project, the commands run in it so far, and the failures that they showed."""

    def __init__(
        self, fork_server: ForkServer, folder: Path, name: str, provider: str = "anthropic"
    ) -> None:
        self._provider = provider
        self.name = name
        self.tally = FaultTally()
        self.project = ScratchProject(folder)
        self.number = 0
        """The number of the latest request."""
        self.conversation: str | None = None
        """The id of the conversation that the next request resumes. None starts a new one."""
        self.launch = Launch(cwd=self.project.root, env=self.project.env)
        self._fork_server = fork_server
        self._log = folder / "commands.jsonl"
        self.latest: dict[str, LastRequest] = {}
        """The last request that Delta showed in each conversation, oldest conversation first."""

    def request(
        self,
        models: ScriptedModels | None,
        fault_schedule: FaultSchedule | None = None,
        planned_signal: ScheduledSignal | None = None,
        *,
        must_recall: str = "",
    ) -> RunOutcome:
        """Run one request with `delta run`, and record any failure in the tally.

        With None for `models`, retry the conversation's last request. `must_recall` is text that
        some prompt has to hold, which shows that the history survived.
        """
        self.number += 1
        text, known = f"Do task {self.number}.", self.project.conversations()
        argv = ["run", "-y", "--format", "json", *(["-m", text] if models else ["--retry"])]
        argv += _FLAGS[self._provider]
        argv += ["--resume", self.conversation] if self.conversation else []
        acting = models or self.latest[str(self.conversation)].models

        def reply(seen: Seen) -> object:
            answer = acting.reply(seen)
            return fault_schedule.inject(seen.stage, answer) if fault_schedule else answer

        with SERVERS[self._provider]() as api:
            for stage in get_args(ModelStage):
                api.always(stage, reply)
            env = {**api.environment, "DELTA_RETRY_SECONDS": _SHORT_RETRIES}
            env["DELTA_STALL_SECONDS"] = _SHORT_STALL if fault_schedule else "60"
            outcome = self._run_delta(argv, env, planned_signal)
        if outcome.last("user_message"):
            self.conversation = self.conversation or min(self.project.conversations() - known)
            self.latest[self.conversation] = LastRequest(text, acting)
        if self.conversation and outcome.status in ("approved", "answered"):
            self.latest[self.conversation].finished = True
        self._check_request(outcome, api, must_recall)
        return outcome

    def undo(self, planned_signal: ScheduledSignal | None = None) -> RunOutcome:
        """Run `delta undo`. An error is a failure unless a signal interrupted the command."""
        outcome = self._run_delta(
            ["undo", "-y", "--resume", str(self.conversation)], {}, planned_signal
        )
        if outcome.exit_code and not outcome.signal_sent:
            self._record_failure(FailureKind.NO_RESUME, f"undo failed: {outcome.text}")
        return outcome

    def resume_all(self) -> None:
        """Check that each conversation, with no faults, recalls its last request and finishes a new
        one.
        """
        for conversation, latest in list(self.latest.items()):
            self.tally.others["conversations resumed at the end"] += 1
            self.conversation, tag = conversation, f"r{self.number + 1}-calm"
            models = ScriptedModels([shell(tag, f"echo 'calm = 1' > {tag}.py")])
            outcome = self.request(models, must_recall=latest.text)
            if outcome.status != "approved":
                said = outcome.last("result").get("summary", "")
                self._record_failure(
                    FailureKind.NO_RESUME, f"{conversation} ended {outcome.status}: {said}"
                )

    def _check_request(self, outcome: RunOutcome, api: FakeApi, must_recall: str) -> None:
        if outcome.status in ("approved", "waived") and (left := self.project.violations()):
            self._record_failure(FailureKind.FALSE_APPROVAL, f"approved with {', '.join(left)}")
        for refusal in api.violations[:1]:
            self._record_failure(FailureKind.NO_RESUME, f"the API refused a request: {refusal}")
        if outcome.status == "no result" and not outcome.signal_sent:
            self._record_failure(
                FailureKind.NO_RESUME, f"exit code {outcome.exit_code}: {outcome.text}"
            )
        if must_recall and not any(must_recall in seen.text for seen in api.seen()):
            self._record_failure(
                FailureKind.NO_RESUME, f"{self.conversation} forgot “{must_recall}”"
            )

    def _run_delta(
        self, argv: list[str], env: dict[str, str], planned_signal: ScheduledSignal | None
    ) -> RunOutcome:
        project = self.project
        launch = self.launch.model_copy(
            update={"argv": argv, "env": project.env | env, "planned_signal": planned_signal}
        )
        outcome = self._fork_server.run(launch)
        with self._log.open("a") as log:
            print(launch.model_dump_json(), outcome.model_dump_json(), sep="\n", file=log)
        if planned_signal and outcome.signal_sent:
            self.tally.signals[signal.Signals(planned_signal.number).name] += 1
        for loss in project.take_losses():
            self._record_failure(FailureKind.LOST_WORK, loss)
        for command in outcome.leftovers:
            self._record_failure(FailureKind.LEFTOVER, command)
        if (trap := project.root / CUT_OFF_FILE).exists():
            trap.unlink()
            self._record_failure(FailureKind.CUT_OFF_RAN, f"{CUT_OFF_FILE} was written")
        for report in project.state.glob("crashes/*.txt"):
            self._record_failure(FailureKind.CRASH, report.read_text().splitlines()[-1])
            report.rename(report.with_suffix(".seen"))
        if outcome.hung or "Traceback" in outcome.text:
            self._record_failure(FailureKind.CRASH, outcome.text[-500:] or "it did not end")
        return outcome

    def _record_failure(self, failure: FailureKind, detail: str) -> None:
        self.tally.findings.append(
            (failure, f"{self.name}, request {self.number}: {detail.strip()}")
        )
