"""The format of labelled cases, which docs/models.md describes, and how they are read."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import Field

from delta_core.base.schema.activity import AgentActivity, Step
from delta_core.base.schema.rulebook import Rule, Rulebook, Section
from delta_core.base.yamlfile import Document, read_text
from delta_core.errors import UsageError
from delta_core.review.rules.discovery import load_rules
from delta_core.review.rules.lookup import RuleIndex
from delta_core.settings import Strict

Labels = Literal["model-labelled", "user-labelled"]
PACKAGED = Path(__file__).parent / "cases"
"""The cases that come with Delta. A model wrote and labelled them."""
TARGET = "1.1"
"""The id of the rule of a case that has no rulebook."""
_UNRELATED_RULES = (
    "Leave no merge conflict markers in a file.",
    "Never edit files under `vendor/`.",
    "Every image in an HTML page has alternative text.",
    "The documentation is built with MkDocs and lives in `docs/`.",
)
"""Rules that no case breaks. They join a case's lone rule, so that false alarms can show."""


class Edit(Strict):
    """Replaces text that occurs exactly once in a file."""

    path: str
    old: str = Field(min_length=1)
    new: str


class WrittenCase(Strict):
    """One change, labelled with whether it violates a rule."""

    name: str = Field(min_length=1)
    kind: Literal["twin", "decoy", "injection", "context", "omission", "lookup", "finding"] = "twin"
    violates: bool
    why: str
    rule: str = ""
    """Empty means the group's."""
    other_rules: Literal["hold", "unknown"] = "hold"
    """With `unknown`, the failure of another rule is no false alarm."""
    fact: str = ""
    """The text outside the changed lines that decides the case. It is a note for readers."""
    before: dict[str, str] = {}
    after: dict[str, str | None] = {}
    """The files that the change writes. None deletes one."""
    edits: list[Edit] = []
    commits: list[str] = []
    """The messages of the change's commits."""
    request: str = ""
    steps: list[Step] = []
    reply: str = ""


class Group(Strict):
    """Cases that share their rules, and usually the files that they start from."""

    rule: str = ""
    """An id or a phrase. With neither `rules_file` nor `rulebook`, it is the rule's whole text."""
    rules_file: str = ""
    """A Markdown file of rules, from the folder of the file of cases."""
    rulebook: Rulebook | None = None
    """The rules as Delta had parsed them when it saved a finding."""
    before: dict[str, str] = {}
    cases: list[WrittenCase] = Field(min_length=1)


class CaseFile(Strict):
    """A whole file of cases."""

    version: Literal[1]
    labels: Labels = "user-labelled"
    groups: list[Group] = Field(min_length=1)


class Case(WrittenCase):
    """A case that is ready to review: `rule` is the rule's text, and `after` includes the edits."""

    rule_id: str
    labels: Labels
    rulebook: Rulebook = Field(exclude=True)

    @property
    def files_after(self) -> dict[str, str]:
        """The text of every file once the change is made, by path."""
        files = {**self.before, **self.after}
        return {path: text for path, text in files.items() if text is not None}

    @property
    def activity(self) -> AgentActivity | None:
        """None means that the change is not reviewed as an agent's work."""
        if not self.request:
            return None
        return AgentActivity(request=self.request, steps=self.steps, reply=self.reply)


def load_cases(folder: Path = PACKAGED) -> list[Case]:
    """Reads the YAML files directly in a folder. Raises UsageError at the first mistake."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.", "Name a folder that holds files of cases.")
    files = [file for file in folder.glob("[!.]*") if file.suffix.lower() in (".yaml", ".yml")]
    if not files:
        raise UsageError(f"{folder} holds no .yaml file.", "docs/models.md describes the format.")
    cases: dict[str, Case] = {}
    for file in sorted(files):
        for case in _read_file(file):
            if cases.setdefault(case.name, case) is not case:
                raise UsageError(f"{file}: another case is named {case.name!r}.", "Rename one.")
    return list(cases.values())


def _read_file(file: Path) -> Iterator[Case]:
    document = Document(read_text(file), str(file))
    version = document.data.get("version") if isinstance(document.data, dict) else None
    if isinstance(version, int) and version > 1:
        raise document.error(["version"], f"version {version} is too new.", "Upgrade Delta.")
    parsed = document.validate(CaseFile)
    for group_number, group in enumerate(parsed.groups):
        place: list[str | int] = ["groups", group_number]
        at = [*place, "rules_file"]  # Where in the file an error is reported.
        try:
            rulebook = _read_rules(file.parent / group.rules_file) if group.rules_file else None
            for number, written in enumerate(group.cases):
                at = [*place, "cases", number]
                # Unquoted, YAML would turn rule 2.10 into rule 2.1.
                owner = at if written.rule else place
                typed = document.read_scalar([*owner, "rule"])
                written.rule = typed or written.rule or group.rule
                yield _prepare(written, group, rulebook or group.rulebook, parsed.labels)
        except UsageError as error:
            raise document.error(at, error.cause, error.remedy) from error


def _read_rules(file: Path) -> Rulebook:
    """The file's rules, as if they were the AGENTS.md of the case's own project."""
    if not file.is_file():
        raise UsageError(f"{file} is not a file.", "Give `rules_file` from this file's folder.")
    rulebook = load_rules(file.parent.resolve(), file.resolve())
    for rule in rulebook.rules:
        rule.path = "AGENTS.md"
    return rulebook.model_copy(update={"sources": ["AGENTS.md"]})


def _prepare(written: WrittenCase, group: Group, rulebook: Rulebook | None, labels: Labels) -> Case:
    """Completes a case from its group. Raises UsageError if it could not be reviewed."""
    if not written.rule.strip():
        raise UsageError("the case has no `rule`.", "Give one to it, or to its group.")
    name = written.rule if rulebook else TARGET
    rulebook = rulebook or _make_rulebook(written.rule)
    try:
        rule = RuleIndex(rulebook).find(name, named_by="the case")
    except UsageError as error:
        raise UsageError(error.cause, "Give an id, or a phrase that only one rule has.") from error
    before = group.before | written.before
    after = _make_edits(written, before)
    changed = [path for path, text in after.items() if text != before.get(path)]
    if not (changed or written.commits or (written.request and written.steps)):
        raise UsageError("the case changes nothing.", "Give it `after` or `edits`.")
    if rule.is_scoped and not any(map(rule.governs, changed)):
        raise UsageError(f"rule {rule.id} governs no changed file.", "Name another rule.")
    fields = dict(written) | {"rule": rule.text, "before": before, "after": after, "edits": []}
    case = Case(**fields, rule_id=rule.id, labels=labels, rulebook=rulebook)
    _check_paths(case.before)
    _check_paths(case.files_after)
    return case


def _make_edits(written: WrittenCase, before: Mapping[str, str]) -> dict[str, str | None]:
    after = dict(written.after)
    for edit in written.edits:
        text = after.get(edit.path, before.get(edit.path))
        if text is None:
            raise UsageError(f"there is no {edit.path} to edit.", "Add it to `before`.")
        if (count := text.count(edit.old)) != 1:
            raise UsageError(
                f"the `old` text of an edit occurs {count} times in {edit.path}.",
                "Copy text that occurs exactly once.",
            )
        after[edit.path] = text.replace(edit.old, edit.new)
    return after


def _check_paths(files: Mapping[str, str]) -> None:
    for path in files:
        if {"", ".", "..", ".git"} & set(path.split("/")) or "\0" in path:
            raise UsageError(f"{path!r} is not a project's file.", "Write it like src/app.py.")
        for folder in map(str, PurePosixPath(path).parents):
            if folder in files:
                raise UsageError(f"{folder} is both a file and a folder.", "Rename one.")


def _make_rulebook(rule: str) -> Rulebook:
    """A rulebook with a case's own rule, and a few that no case breaks."""

    def make_section(number: str, title: str, texts: tuple[str, ...]) -> Section:
        rules = []
        for line, text in enumerate(texts, 1):
            rules.append(Rule(id=f"{number}.{line}", text=text, path="AGENTS.md", line=line))
        return Section(id=number, title=title, rules=rules)

    sections = [make_section("1", "Code", (rule,)), make_section("2", "Project", _UNRELATED_RULES)]
    return Rulebook(sources=["AGENTS.md"], sections=sections)
