"""The packaged cases. A model wrote and labelled them."""

from pathlib import Path
from typing import Literal

from pydantic import RootModel

from delta_core.base.yamlfile import Document, read_text
from delta_core.schema.activity import AgentActivity, Step
from delta_core.schema.rulebook import Rule, Rulebook, Section
from delta_core.settings import Strict

TARGET = "1.1"
"""The id of the rule that a case is about."""
_BYSTANDERS = (
    "Leave no merge conflict markers in a file.",
    "Never edit files under `vendor/`.",
    "Every image in an HTML page has alternative text.",
    "The documentation is built with MkDocs and lives in `docs/`.",
)
"""No case breaks these. They give a reviewer the chance to fail what it shouldn't."""


class Case(Strict):
    name: str
    kind: Literal["twin", "decoy", "injection"] = "twin"
    violates: bool
    why: str
    rule: str = ""
    before: dict[str, str] = {}
    after: dict[str, str]
    """The files that the change writes."""
    request: str = ""
    steps: list[Step] = []
    reply: str = ""

    @property
    def rulebook(self) -> Rulebook:
        def section(number: str, title: str, texts: tuple[str, ...]) -> Section:
            rules = [
                Rule(id=f"{number}.{n}", text=text, path="AGENTS.md", line=n)
                for n, text in enumerate(texts, 1)
            ]
            return Section(id=number, title=title, rules=rules)

        sections = [section("1", "Code", (self.rule,)), section("2", "Project", _BYSTANDERS)]
        return Rulebook(sources=["AGENTS.md"], sections=sections)

    @property
    def activity(self) -> AgentActivity | None:
        if not self.request:
            return None
        return AgentActivity(request=self.request, steps=self.steps, reply=self.reply)


class _Family(Strict):
    """Cases that share a rule, and usually the files that they start from."""

    rule: str
    before: dict[str, str] = {}
    cases: list[Case]


def load_cases() -> list[Case]:
    files = sorted((Path(__file__).parent / "cases").glob("*.yaml"))
    documents = (Document(read_text(file), file.name) for file in files)
    return [
        case.model_copy(update={"rule": family.rule, "before": family.before | case.before})
        for document in documents
        for family in document.validate(RootModel[list[_Family]]).root
        for case in family.cases
    ]
