"""Gathers the waivers that hold in one review, and applies them to its failures."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from delta_core.base.schema.changes import ChangeSet, Commit
from delta_core.base.schema.report import CheckResult, Flag, Report, RequestedWaiver, RuleResult
from delta_core.base.schema.rulebook import Rulebook, normalize_rule_text
from delta_core.base.text import pluralize
from delta_core.changes.commits import read_commits
from delta_core.changes.snapshots.conversions import resolve_tree
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.errors import DeltaError
from delta_core.review.waivers.cover import Cover
from delta_core.review.waivers.store import WaiverStore
from delta_core.review.waivers.trailers import read_trailers, write_trailer
from delta_core.review.waivers.waiver import Waiver, identify_commits, make_waiver
from delta_core.review.work import Work


class WaiversInForce:
    """Joins the waivers given for this change, those kept from earlier ones, and accepted trailers.

    Making one blocks, and so do `keep` and `settle`.
    """

    def __init__(
        self,
        workspace: Workspace,
        rulebook: Rulebook,
        work: Work,
        change: ChangeSet,
        given: Mapping[str, str],
        kept: Sequence[Waiver],
    ) -> None:
        """`given` has the user's reason for each rule that is waived for all of `change`."""
        self._workspace = workspace
        self._rulebook = rulebook
        self._work = work
        self._change = change
        self._given = given
        self._notes: list[str] = []
        self.requested: list[RequestedWaiver] = []
        accepted = self._read_requests()
        by_rule: dict[str, list[Waiver]] = {}
        for waiver in (*kept, *accepted):
            if rule := waiver.find_rule(rulebook):
                by_rule.setdefault(rule.id, []).append(waiver)
        names = identify_commits(workspace, change.commits) if by_rule else {}
        self.covers: dict[str, Cover] = {}
        """For each rule with a stored or accepted waiver, by id: what that covers."""
        for rule in rulebook.rules:
            if rule.id in by_rule:
                self.covers[rule.id] = Cover(workspace, rule, by_rule[rule.id], change, names)

    def list_left_out(self) -> dict[str, str]:
        """Returns the reason for each rule that is waived for the whole change, and not judged."""
        reasons = {}
        for request in self.requested:
            rule = self._rulebook.find(request.id)
            cover = self.covers.get(rule.id) if rule and request.accepted else None
            if rule and cover and cover.is_whole:
                reasons[rule.id] = request.reason
        return reasons | dict(self._given)

    def keep(self, store: WaiverStore) -> list[str]:
        """Stores the given waivers with the change's lines. Returns notes on any faults."""
        notes = []
        for ignored in store.ignored:
            notes.append(f"{ignored} is no waiver that this Delta stored: delete it.")
        renames = {file.old_path: file.path for file in self._change.files if file.old_path}
        try:
            if renames and self.covers:
                store.follow_renames(renames)
            for rule_id, reason in self._given.items():
                if rule := self._rulebook.find(rule_id):
                    store.add(make_waiver(self._workspace, rule, reason, self._change))
        except DeltaError as error:
            notes.append(f"A waiver was not stored for later reviews. {error}")
        return notes

    def settle(self, result: RuleResult, checks: Sequence[CheckResult]) -> RuleResult | None:
        """Returns a rule's result once its earlier waivers are applied: waived, or still failed.

        None means that the model failed the rule for nothing new, though the change has new lines.
        A model may stop at the first fault that it sees, so those must be judged by themselves.
        """
        cover, approved = self.covers[result.id], self._work.activity.approved
        if not result.failed:
            # The reviewer was told that this work had passed, which it did only with the waiver.
            is_taken_on_trust = approved and result.id in approved.waived and result.by == "model"
            return self.waive(result) if is_taken_on_trust and result.state == "scored" else result
        steps = self._work.activity.steps
        places = [cover.place(finding, steps) for finding in result.findings] or ["nowhere"]
        if "new" in places:
            return self.narrow(result)
        if "nowhere" in places and not self._may_cover_unplaced(result, cover):
            return result
        if not cover.new_paths:
            return self.waive(result)
        if result.by == "model":
            return None
        is_unclear = "nowhere" in places or _hides_more(result, checks, cover)
        return result if is_unclear else self.waive(result)

    def settle_by_rest(self, whole: RuleResult, rest: RuleResult) -> RuleResult:
        """Blocks. Returns a rule's result, given that on the `whole` change and on its new part."""
        if not rest.failed:
            return rest if rest.state == "unreviewed" else self.waive(whole)
        cover, steps = self.covers[rest.id], self._work.activity.steps
        if {cover.place(finding, steps) for finding in rest.findings} == {"waived"}:
            return self.waive(whole)
        return self.narrow(rest)

    def waive(self, result: RuleResult) -> RuleResult:
        """Returns a rule's result as waived, with the reason of the waiver that fits it best."""
        reason = self.covers[result.id].choose_reason(result.findings)
        return RuleResult(id=result.id, state="waived", reason=reason)

    def narrow(self, failure: RuleResult) -> RuleResult:
        """Returns a failure without its waived places, which the agent must not be sent to mend."""
        cover, steps = self.covers[failure.id], self._work.activity.steps
        findings = [one for one in failure.findings if cover.place(one, steps) != "waived"]
        if not (waived := len(failure.findings) - len(findings)):
            return failure
        reason = f"{failure.reason} Leave the {pluralize(waived, 'place')} that the user waived."
        return failure.model_copy(update={"findings": findings, "reason": reason})

    def flag_requests(self, results: Mapping[str, RuleResult]) -> list[Flag]:
        """Returns a blocking flag for each trailer of the agent's that the user did not give."""
        flags = []
        for request in self.requested if self._work.author == "agent" else ():
            rule = self._rulebook.find(request.id)
            reasons = self._list_users_reasons(rule.id, results) if rule else []
            if normalize_rule_text(request.reason) in map(normalize_rule_text, reasons):
                continue
            remedy = "Take that line out of the commit's message."
            if rule and reasons:
                remedy = f"Write it in the user's words: `{write_trailer(rule.id, reasons[-1])}`"
            trailer = write_trailer(request.id, request.reason)
            text = f"A commit says `{trailer}`, which is no waiver that the user gave. {remedy}"
            flags.append(Flag(kind="waiver_not_given", text=text, blocking=True))
        return flags

    def list_missing_trailers(self, report: Report) -> list[str]:
        """Says which of the waivers that a report relies on no commit of the change asks CI for."""
        asked = [self._rulebook.find(request.id) for request in self.requested]
        asked_ids = {rule.id for rule in asked if rule}
        notes = []
        for result in report.rules:
            if result.state == "waived" and result.id not in asked_ids:
                trailer = write_trailer(result.id, result.reason)
                notes.append(f"For CI, end a commit's message with: {trailer}")
        return notes

    @property
    def notes(self) -> list[str]:
        """What the user should know of trailers that waive nothing, each said once."""
        return list(dict.fromkeys(self._notes))

    def _may_cover_unplaced(self, failure: RuleResult, cover: Cover) -> bool:
        """Whether a failure with no place, as for a missing file, may be the waived one."""
        if failure.by == "check" and any(not finding.path for finding in failure.findings):
            return False
        may_be_about_commits = any(waiver.commits for waiver in cover.waivers)
        is_vague = failure.by == "model" and not failure.findings
        if is_vague and may_be_about_commits and cover.new_commits and not cover.new_paths:
            return False
        return cover.touches_change

    def _list_users_reasons(self, rule_id: str, results: Mapping[str, RuleResult]) -> list[str]:
        """The reasons of the waivers of a rule that have to do with this change."""
        cover, change, reasons = self.covers.get(rule_id), self._change, []
        is_relied_on = rule_id in results and results[rule_id].state == "waived"
        # An empty commit can carry the trailer for lines that the user has committed without it.
        if cover and (cover.touches_change or is_relied_on or not change.paths):
            reasons += [waiver.reason for waiver in cover.waivers]
        if rule_id in self._given:
            reasons.append(self._given[rule_id])
        return list(map(self._workspace.secret_lines.mask, reasons))

    def _read_requests(self) -> list[Waiver]:
        """Fills in `requested` from the commits, and returns the waivers that are accepted."""
        waivers = []
        for commit in self._change.commits:
            if not (requests := read_trailers(self._workspace.secret_lines.mask(commit.message))):
                continue
            is_accepted = commit.id in self._accepted_commits
            for request in requests:
                rule = self._rulebook.find(request.id)
                if not (rule and request.reason):
                    fault = "gives no reason" if rule else "names no rule"
                    trailer = write_trailer(request.id, request.reason)
                    self._notes.append(f"`{trailer}` {fault}, so it waives nothing.")
                elif is_accepted:
                    request.accepted = True
                    so_far = self._describe_change_until(commit)
                    waivers.append(make_waiver(self._workspace, rule, request.reason, so_far))
                if request not in self.requested:
                    self.requested.append(request)
        return waivers

    @cached_property
    def _accepted_commits(self) -> list[str]:
        """The change's commits whose trailers a maintainer has accepted."""
        return self._list_history(self._work.accepted_until) if self._work.accepted_until else []

    def _list_history(self, tip: str) -> list[str]:
        """The change's commits that `tip` leads to, oldest first."""
        if not (repository := self._workspace.repository):
            return []
        start = self._change.before.head
        left_out = [start] if start else []
        reached = set(repository.revisions([tip], left_out))
        return [commit.id for commit in self._change.commits if commit.id in reached]

    def _describe_change_until(self, last: Commit) -> ChangeSet:
        """What a trailer covers: the edits of its own commit, and of those before it."""
        workspace, repository = self._workspace, self._workspace.repository
        assert repository
        commits = read_commits(workspace.trees, repository, self._list_history(last.id), copy=False)
        tree = resolve_tree(workspace.trees, repository, last.id)
        after = self._change.after.model_copy(update={"tree": tree})
        # The sum of the edits may pair old and new lines in another way than each edit does.
        edited: set[str] = set()
        for commit in commits:
            edited.update(commit.paths)
        summed, _ = workspace.differ.between(self._change.before.tree, tree)
        files = [file for file in summed if file.path in edited]
        for commit in commits:
            files += workspace.differ.between(commit.combined or commit.before, commit.after)[0]
        return ChangeSet(before=self._change.before, after=after, files=files, commits=commits)


def _hides_more(failure: RuleResult, checks: Sequence[CheckResult], cover: Cover) -> bool:
    """Whether a failed check may also object to new lines, though it gave no place for that."""
    if any(c.rule_id == failure.id and c.outcome == "failed" and not c.findings for c in checks):
        return True
    uncited = cover.new_paths - {finding.path for finding in failure.findings}
    return any(path in failure.reason for path in uncited)
