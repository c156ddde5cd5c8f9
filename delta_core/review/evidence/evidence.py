"""What a reviewer is shown: the facts about a plan or a change, and their text for a prompt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from delta_core.base.git.file_names import format_names
from delta_core.base.prompts import prompt
from delta_core.base.schema.activity import AgentActivity, ApprovedWork, Step
from delta_core.base.schema.changes import ChangeSet, Commit
from delta_core.base.schema.report import CheckResult, Flag, Subject
from delta_core.base.schema.rulebook import Rulebook
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.review.evidence.context.gather import FileContext, gather_context
from delta_core.review.evidence.context.render import list_shown_text, render_files
from delta_core.review.evidence.diff import DiffChunk
from delta_core.review.evidence.inspection import Inspection
from delta_core.review.evidence.last_round import LastRound, compare_with_last_round
from delta_core.review.evidence.lock_files import is_lock_file
from delta_core.review.evidence.quotes import Quotes
from delta_core.review.evidence.shown_files import describe_file
from delta_core.review.evidence.steps import abridge_command, describe_steps
from delta_core.review.untrusted_text import fence, one_line
from delta_core.review.work import Denials, Work
from delta_core.shell.parse.test_commands import describe_test_runs, find_last_test_run

NAMES_SHOWN = 50


@dataclass(frozen=True)
class WorkFacts:
    """All that is known about a change, as data. Only `build_work_evidence` turns it into text."""

    activity: AgentActivity
    by_agent: bool
    """Delta watched an agent do the work, so `activity` lists every command."""
    change: ChangeSet
    """Without secrets and denied files."""
    content_ids: Mapping[str, Sequence[str | None]]
    """Git's ids for each file before and after the change. None where it did not exist."""
    context: Mapping[str, FileContext]
    """What stands around each changed file, by path. `mask` has not been applied to it."""
    checks: Sequence[CheckResult]
    flags: Sequence[Flag]
    last_round: LastRound | None
    hides: Callable[[str], bool]
    """Says whether a file's content must be kept from the reviewer."""
    mask: Callable[[str], str]
    """Withholds any secret in a text."""
    mask_commands: Callable[[str], str]
    """The same for commands and their output, where any setting of a file of secrets counts."""


@dataclass(frozen=True)
class Evidence:
    """The text that a judge is shown about a plan or a change."""

    subject: Subject
    brief: str
    """The task and the request."""
    facts: str
    """What comes with every part of the diff."""
    diff: DiffChunk
    claims: str
    quotes: Quotes
    last_round: LastRound | None = None

    def body(self, part: DiffChunk) -> str:
        """Returns all that follows the brief, with one part of the diff."""
        paragraphs = [self.facts]
        if not part.whole:
            paragraphs.append(prompt("review/review_part"))
        paragraphs += [part.text(), self.claims]
        if self.last_round:
            paragraphs.append(self.last_round.describe())
        return _join(*paragraphs)


def gather_facts(
    work: Work, found: Inspection, workspace: Workspace, rulebook: Rulebook, denials: Denials
) -> WorkFacts:
    """Blocks. Adds what the snapshots show to what the checks and flags have `found`."""
    change, trees = found.shown, workspace.trees
    # A file that was hidden under its old name stays so.
    withheld = {file.path for file in change.files if file.content == "secret"}

    def hides(path: str) -> bool:
        return path in withheld or denials.hides(path) or workspace.withholds(change.after, path)

    def find_id(tree: str, path: str) -> str | None:
        entry = trees.leaf(tree, path)
        return entry.oid if entry else None

    # Work that has passed was judged with its context then.
    only_commits = work.activity.approved and not change.files
    # A lock file's own lines would bring back what its summary leaves out.
    context = {file.path: FileContext(file) for file in change.files if is_lock_file(file.path)}
    if not only_commits:
        others = [file for file in change.files if file.path not in context]
        without_locks = change.model_copy(update={"files": others})
        context |= gather_context(workspace, without_locks, rulebook, hides)
    trees.load_folders(change.before.tree, [file.old_path or file.path for file in change.files])
    trees.load_folders(change.after.tree, [file.path for file in change.files])
    content_ids = {}
    for file in change.files:
        before = find_id(change.before.tree, file.old_path or file.path)
        content_ids[file.path] = [before, find_id(change.after.tree, file.path)]
    return WorkFacts(
        activity=work.activity,
        by_agent=work.author == "agent",
        change=change,
        content_ids=content_ids,
        context=context,
        checks=found.checks,
        flags=found.flags,
        last_round=compare_with_last_round(workspace, work.last_report, change),
        hides=hides,
        mask=workspace.secret_lines.mask,
        mask_commands=workspace.secret_lines.mask_commands,
    )


def build_plan_evidence(
    request: str, plan_yaml: str, context: str, mask: Callable[[str], str]
) -> Evidence:
    """Sets out a plan, with its request and what the user has been working on."""
    request, plan_yaml, context = mask(request), mask(plan_yaml), mask(context)
    return Evidence(
        subject="plan",
        brief=_join(prompt("review/review_plan"), fence("request", request)),
        facts=_join(_label("Background:", "context", context), fence("plan", plan_yaml)),
        diff=DiffChunk([]),
        claims="",
        quotes=Quotes([], [request, context, plan_yaml]),
    )


def build_work_evidence(work: WorkFacts) -> Evidence:
    """Sets out a change, with the steps that made it and what the checks and flags found."""
    activity, by_agent, change = work.activity, work.by_agent, work.change
    checks, flags, mask = work.checks, work.flags, work.mask
    request, plan, reply = mask(activity.request), mask(activity.plan), mask(activity.reply)
    publishing = abridge_command(activity.publishing, mask)
    # A check, such as a formatter, may have changed files since the approved work was recognised.
    approved = None if change.files else activity.approved
    diff = render_files(change, work.context, work.mask, approved=approved is not None)
    task = [prompt("review/review_work")]
    if any(file.tag == "related" for file in diff.files):
        task.append(prompt("review/review_related"))
    if not by_agent:
        task.append(prompt("review/review_unattended"))
    brief = _join(
        *task,
        _label("What the user asked for:", "request", request),
        _label("The plan that the agent set out to follow:", "plan", plan),
    )
    files = "\n".join(describe_file(file) for file in change.files)
    commits = "\n\n".join(_describe_commit(commit, mask) for commit in change.commits)
    steps = describe_steps(activity.steps, work.hides, work.mask_commands)
    results = "\n".join(f"Rule {c.rule_id}: {c.outcome}: {one_line(c.label)}" for c in checks)
    flagged = _describe_flags(flags)
    repository = mask("\n".join([_describe_branch(change), *change.notes]))
    earlier = _describe_approved_work(work, approved) if approved else ""
    tests = mask(_describe_tests(activity.steps, approved)) if by_agent else ""
    facts = _join(
        fence("repository", repository),
        _label("Every file of the change:", "files", files) or "No files changed.",
        _label("The commits of the change, oldest first:", "commits", commits)
        or "The change has no commits.",
        _label("What the agent did, in order, as Delta observed it:", "steps", steps),
        earlier,
        _label("Test runs:", "tests", tests),
        _label(prompt("review/review_publishing"), "waiting-command", publishing),
        _label("The project's checks, which Delta ran on this change:", "checks", results),
        _label("Delta flags these for your attention:", "flags", flagged),
    )
    claims = _label("The agent's own account. It is a claim, not evidence:", "agent-claim", reply)
    texts = [request, plan, reply, publishing]
    texts += [repository, files, commits, steps, earlier, results, flagged]
    texts += list_shown_text(work.context, work.mask)
    quotes = Quotes([*change.files, *change.only_in_commits], texts)
    return Evidence("work", brief, facts, diff, claims, quotes, work.last_round)


def _describe_commit(commit: Commit, mask: Callable[[str], str]) -> str:
    files = one_line(", ".join(commit.paths)) or "none"
    return f"commit {commit.id[:12]} (files: {files})\n{mask(commit.message.rstrip())}"


def _describe_flags(flags: Sequence[Flag]) -> str:
    """Returns a row for each flag. Further flagged lines of one kind are only listed by place."""
    rows = []
    places: dict[str, list[str]] = {}
    for flag in flags:
        if flag.line and flag.kind in places:
            places[flag.kind].append(flag.place)
            continue
        rows.append(f"{flag.place} {flag.text}".strip())
        if flag.line:
            places[flag.kind] = []
    for kind, more in places.items():
        if more:
            rows.append(f"More of the kind {kind}: {', '.join(more)}")
    return "\n".join(map(one_line, rows))


def _describe_approved_work(work: WorkFacts, approved: ApprovedWork) -> str:
    holds = "Its commits hold" if work.change.commits else "It makes no commit, and HEAD holds"
    return _join(
        prompt("review/review_approved", holds=holds),
        _label("What the user asked for then:", "earlier-request", work.mask(approved.request)),
        _label("The approved files:", "earlier-files", format_names(approved.files, NAMES_SHOWN)),
        _label(
            "What the agent did then, as Delta observed it:",
            "earlier-steps",
            describe_steps(approved.steps, work.hides, work.mask_commands),
        ),
        _label(
            "The user waived these rules for that work, so it was not judged by them:",
            "earlier-waivers",
            " ".join(approved.waived),
        ),
        _label(
            "These other files have changed since, so the earlier steps may not cover them:",
            "changed-since",
            format_names(approved.changed_since, NAMES_SHOWN),
        ),
    )


def _describe_tests(steps: Sequence[Step], approved: ApprovedWork | None) -> str:
    now = describe_test_runs(steps)
    if approved is None:
        return now
    since = now if find_last_test_run(steps) else "No step is a test run."
    return f"In the approved work: {describe_test_runs(approved.steps)}\nSince then: {since}"


def _describe_branch(change: ChangeSet) -> str:
    before, after = change.before.branch, change.after.branch
    text = f"Branch: {one_line(after or 'none')}"
    if before and before != after:
        text += f" (it was {one_line(before)} when the change began)"
    return text


def _label(label: str, tag: str, text: str) -> str:
    return f"{label}\n{fence(tag, text)}" if text.strip() else ""


def _join(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
