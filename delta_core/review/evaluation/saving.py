"""Saves a finding that the user confirms or dismisses as a case, without any secrets."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from delta_core.base.schema.activity import AgentActivity, Step
from delta_core.base.schema.changes import ChangeSet, Snapshot
from delta_core.base.schema.report import RuleResult
from delta_core.base.schema.rulebook import Rulebook
from delta_core.base.storage import private_dir, project_dir, report_write_errors, write_atomically
from delta_core.base.text import replace_surrogates
from delta_core.base.yamlfile import MAX_BYTES
from delta_core.changes.snapshots.content import as_text
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import UsageError
from delta_core.review.evaluation.labelled import CaseFile, Group, WrittenCase
from delta_core.review.evidence.context.gather import gather_context
from delta_core.review.judge.verdict_store import digest
from delta_core.review.project import Project
from delta_core.review.reviewers import make_denials

_RELATED_CHARS = 200_000


@dataclass(frozen=True)
class FailedReview:
    """One rule's failure, with the change and the rules as they were in that review."""

    result: RuleResult
    change: ChangeSet
    rulebook: Rulebook
    activity: AgentActivity | None = None
    """None unless Delta watched an agent make the change."""


def locate_saved_cases(root: Path) -> Path:
    """The folder of saved cases. In the project, their violations would fail the next review."""
    return project_dir(root) / "cases"


def save_case(project: Project, failed: FailedReview, *, violates: bool, why: str) -> str:
    """Blocks. Writes the case, and returns a message for the user. Raises UsageError if it can't.

    Call `Workspace.learn_secrets` first. A later ruling on the same finding replaces the earlier.
    """
    workspace, change, result = project.workspace, failed.change, failed.result
    if result.by == "check":
        raise UsageError(
            f"A check failed rule {result.id}, so there is no reviewer's finding to save.",
            "Cases measure the model. To alter the check, edit .delta.yaml.",
        )
    hides = _make_hiding_test(project, change)
    before, after = _collect_files(workspace, change, failed.rulebook, hides)
    cited = {finding.path for finding in result.findings} & set(change.paths)
    if (change.files and not after) or cited - after.keys():
        raise UsageError(
            f"The finding for rule {result.id} is in a file that a case may not hold.",
            "Cases leave out binary files, files of secrets and files that you deny reading.",
        )
    activity = failed.activity or AgentActivity(request="")
    name = f"rule-{re.sub(r'[^0-9A-Za-z.]+', '-', result.id)}-{digest(result.text, after)[:8]}"
    steps = []
    for step in activity.steps:
        changed = [path for path in step.changed if path in after]
        # What a command printed may come from any file, so it is left out.
        steps.append(Step(**dict(step) | {"output": "", "changed": changed}))
    case = WrittenCase(
        name=name,
        kind="finding",
        violates=violates,
        why=why,
        rule=result.id,
        other_rules="unknown",
        before=before,
        after=after,
        commits=[commit.message for commit in change.commits],
        request=activity.request,
        steps=steps,
    )
    rules = failed.rulebook.governing(change.paths)
    rulebook = Rulebook(
        sources=rules.sources,
        sections=rules.sections,
        documents={path: text for path, text in rules.documents.items() if not hides(path)},
    )
    content = CaseFile(version=1, groups=[Group(rulebook=rulebook, cases=[case])])
    path = locate_saved_cases(workspace.root) / f"{name}.yaml"
    _write(path, _mask_strings(content.model_dump(exclude_defaults=True), workspace))
    ruling = "confirmed" if violates else "dismissed"
    return f"Saved the {ruling} finding as {path}. `delta eval --saved` runs your cases."


def _make_hiding_test(project: Project, change: ChangeSet) -> Callable[[str], bool]:
    """Returns a test of whether a path must stay out of a case."""
    denials, workspace = make_denials(project), project.workspace

    def hides(path: str) -> bool:
        is_outside = path.startswith(("/", "../"))
        return is_outside or denials.hides(path) or workspace.withholds(change.after, path)

    # A file that was hidden under its old name stays so.
    hidden = set()
    for file in change.files:
        if file.content == "secret" or (file.old_path and hides(file.old_path)):
            hidden.add(file.path)
    return lambda path: path in hidden or hides(path)


def _collect_files(
    workspace: Workspace, change: ChangeSet, rulebook: Rulebook, hides: Callable[[str], bool]
) -> tuple[dict[str, str], dict[str, str | None]]:
    """The case's `before` and `after`: the changed files, and those that the reviewer was shown."""

    def read(snapshot: Snapshot, path: str) -> str | None:
        entry = workspace.trees.leaf(snapshot.tree, path)
        return as_text(workspace.store.read(entry.oid), path) if entry and entry.is_file else None

    files = [file for file in change.files if file.content == "text" and not hides(file.path)]
    before: dict[str, str] = {}
    after: dict[str, str | None] = {}
    for file in files:
        for path in filter(None, (file.old_path, file.path)):
            if (text := read(change.before, path)) is not None:
                before[path] = text
            after[path] = read(change.after, path)
    shown = change.model_copy(update={"files": files, "only_in_commits": []})
    related = []
    for context in gather_context(workspace, shown, rulebook, hides).values():
        related += [named.path for named in context.named_files]
        for mentions in context.mentions:
            related += mentions.files
        related += context.companions
    room = _RELATED_CHARS
    for path in dict.fromkeys(related):
        if path not in after and (text := read(change.after, path)) and len(text) <= room:
            before[path] = text
            room -= len(text)
    return before, after


def _mask_strings(value: Any, workspace: Workspace) -> Any:
    """Returns plain data with the workspace's secrets masked in every text, at any depth."""
    if isinstance(value, str):
        return replace_surrogates(workspace.secret_lines.mask(value))
    if isinstance(value, list):
        return [_mask_strings(item, workspace) for item in value]
    if isinstance(value, dict):
        return {replace_surrogates(key): _mask_strings(value[key], workspace) for key in value}
    return value


class _Dumper(yaml.SafeDumper):
    """Writes text of several lines as a block, so that the files in a case can be read."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        if "\n" in value:
            style = "|"
        return super().represent_scalar(tag, value, style)


def _write(path: Path, content: object) -> None:
    data = yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True).encode()
    if len(data) > MAX_BYTES:
        raise UsageError(
            f"The case would be over the limit of {MAX_BYTES:,} bytes.",
            "Review a smaller change, such as with --staged, and save the finding from that.",
        )
    with report_write_errors(path):
        private_dir(path.parent)
        write_atomically(path, data)
