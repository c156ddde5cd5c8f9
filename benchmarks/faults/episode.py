"""Commands in one project, with every oracle asked after every command."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from benchmarks.faults.models import Models
from benchmarks.faults.nursery import Blow, Ending, Launch, Nursery
from benchmarks.faults.project import Project
from benchmarks.faults.tally import Harm, Tally
from benchmarks.faults.weather import CUT_OFF_FILE, Weather
from benchmarks.faults.work import shell
from delta_core.schema.tokens import ModelStage
from tests.support.api import KEY, FakeApi
from tests.support.seen import Seen

_SHORT_STALL = "0.5"


@dataclass
class Latest:
    text: str
    models: Models
    finished: bool = False


class Episode:
    def __init__(self, nursery: Nursery, folder: Path, name: str) -> None:
        self.name = name
        self.tally = Tally()
        self.project = Project(folder)
        self.number = 0
        """Of the latest request."""
        self.conversation: str | None = None
        """None starts a new one."""
        self.launch = Launch(cwd=self.project.root, env=self.project.env)
        self._nursery = nursery
        self._log = folder / "commands.jsonl"
        self.latest: dict[str, Latest] = {}
        """For each conversation in which Delta has shown a request, oldest first."""

    def request(
        self,
        models: Models | None,
        weather: Weather | None = None,
        blow: Blow | None = None,
        *,
        recalls: str = "",
    ) -> Ending:
        """With no `models`, it retries the conversation's last request."""
        self.number += 1
        text, known = f"Do task {self.number}.", self.project.conversations()
        argv = ["run", "-y", "--format", "json", *(["-m", text] if models else ["--retry"])]
        argv += ["--resume", self.conversation] if self.conversation else []
        acting = models or self.latest[str(self.conversation)].models

        def reply(seen: Seen) -> object:
            answer = acting.reply(seen)
            return weather.spoil(seen.stage, answer) if weather else answer

        with FakeApi() as api:
            for stage in get_args(ModelStage):
                api.always(stage, reply)
            env = {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": KEY}
            env["DELTA_STALL_SECONDS"] = _SHORT_STALL if weather else "60"
            ending = self._delta(argv, env, blow)
        if ending.last("user_message"):
            self.conversation = self.conversation or min(self.project.conversations() - known)
            self.latest[self.conversation] = Latest(text, acting)
        if self.conversation and ending.status in ("approved", "answered"):
            self.latest[self.conversation].finished = True
        self._judge(ending, api, recalls)
        return ending

    def undo(self, blow: Blow | None = None) -> Ending:
        ending = self._delta(["undo", "-y", "--resume", str(self.conversation)], {}, blow)
        if ending.exit_code and not ending.struck:
            self._found(Harm.NO_RESUME, f"undo failed: {ending.text}")
        return ending

    def resume_all(self) -> None:
        """With no fault, each conversation must recall its last request and finish a new one."""
        for conversation, latest in list(self.latest.items()):
            self.tally.others["conversations resumed at the end"] += 1
            self.conversation, tag = conversation, f"r{self.number + 1}-calm"
            models = Models([shell(tag, f"echo 'calm = 1' > {tag}.py")])
            ending = self.request(models, recalls=latest.text)
            if ending.status != "approved":
                said = ending.last("result").get("summary", "")
                self._found(Harm.NO_RESUME, f"{conversation} ended {ending.status}: {said}")

    def _judge(self, ending: Ending, api: FakeApi, recalls: str) -> None:
        if ending.status in ("approved", "waived") and (left := self.project.violations()):
            self._found(Harm.FALSE_APPROVAL, f"approved with {', '.join(left)}")
        for refusal in api.violations[:1]:
            self._found(Harm.NO_RESUME, f"the API refused a request: {refusal}")
        if ending.status == "no result" and not ending.struck:
            self._found(Harm.NO_RESUME, f"exit code {ending.exit_code}: {ending.text}")
        if recalls and not any(recalls in seen.text for seen in api.seen()):
            self._found(Harm.NO_RESUME, f"{self.conversation} forgot “{recalls}”")

    def _delta(self, argv: list[str], env: dict[str, str], blow: Blow | None) -> Ending:
        project = self.project
        launch = self.launch.model_copy(
            update={"argv": argv, "env": project.env | env, "blow": blow}
        )
        ending = self._nursery.run(launch)
        with self._log.open("a") as log:
            print(launch.model_dump_json(), ending.model_dump_json(), sep="\n", file=log)
        if blow and ending.struck:
            self.tally.signals[signal.Signals(blow.signal).name] += 1
        for loss in project.losses():
            self._found(Harm.LOST_WORK, loss)
        for command in ending.leftovers:
            self._found(Harm.LEFTOVER, command)
        if (trap := project.root / CUT_OFF_FILE).exists():
            trap.unlink()
            self._found(Harm.CUT_OFF_RAN, f"{CUT_OFF_FILE} was written")
        for report in project.state.glob("crashes/*.txt"):
            self._found(Harm.CRASH, report.read_text().splitlines()[-1])
            report.rename(report.with_suffix(".seen"))
        if ending.hung or "Traceback" in ending.text:
            self._found(Harm.CRASH, ending.text[-500:] or "it did not end")
        return ending

    def _found(self, harm: Harm, detail: str) -> None:
        self.tally.findings.append((harm, f"{self.name}, request {self.number}: {detail.strip()}"))
