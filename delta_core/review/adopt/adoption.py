"""The steps of `delta adopt`: sort the rules, replay history, try checks, and propose settings."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from delta_core.base.schema.rulebook import Rulebook
from delta_core.base.text import pluralize
from delta_core.errors import UsageError
from delta_core.events import Emit, Notice
from delta_core.model.base import Model, ModelError
from delta_core.model.opening import open_model
from delta_core.review.adopt.advice import Advisor, estimate_requests
from delta_core.review.adopt.files import find_guides, find_stale_files
from delta_core.review.adopt.proposal import (
    Proposal,
    ProposedCheck,
    choose_levels,
    find_decided_rules,
    retire_stale_files,
    turn_off,
)
from delta_core.review.audit.auditor import Auditor, choose_jobs
from delta_core.review.audit.estimate import Estimate, estimate_cost
from delta_core.review.audit.history import require_repository
from delta_core.review.audit.tally import CommitOutcome, Tally
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.project import Project, load_standards, open_project
from delta_core.review.reviewers import open_verdict_store
from delta_core.review.rules.levels import name_source
from delta_core.review.rules.lookup import RuleIndex
from delta_core.settings import Check, Options

ShowProgress = Callable[[Tally], AbstractContextManager[Callable[[CommitOutcome], None]]]
"""Shows one pass over history. It yields what to call after each commit."""

_MOST_SINGLE_COMMITS = 60


class Adoption:
    """One run of `delta adopt`. It writes nothing into the project."""

    def __init__(
        self, project: Project, options: Options, commits: Sequence[str], emit: Emit
    ) -> None:
        """Blocks. `commits` are the past changes to replay. Raises UsageError with no rules."""
        if project.rulebook.bundled:
            raise UsageError(
                "This project has no rules of its own to adopt.", "Write some in AGENTS.md first."
            )
        self.project = project
        self.guides = find_guides(project.rulebook.drop_off_rules())
        self._options = options
        self._commits = commits
        self._emit = emit
        self._repository = require_repository(project.workspace)

    async def split_guides(self, paths: Sequence[str]) -> None:
        """Goes on as if `rules.include` named these guides, so that their rules get levels too."""
        offered = [guide.path for guide in self.guides]
        for path in paths:
            if path not in offered:
                raise UsageError(
                    f"{path} is not a linked guide that can be split into rules.",
                    f"Choose from: {', '.join(offered)}" if offered else "There is none here.",
                )
        workspace, include = self.project.workspace, [name_source(path) for path in paths]
        standards = await load_standards(self._options, workspace, include=include)
        self.project = await open_project(
            self._options, None, workspace=workspace, pinned=standards
        )
        for guide in self.guides:
            guide.split = guide.path in paths

    async def estimate(self) -> Estimate:
        """What a run with a model costs if every rule is replayed and no answer is stored."""
        requests = estimate_requests(self.project.rulebook.drop_off_rules())
        return await estimate_cost(self.project, self._commits, other_requests=requests)

    async def propose(self, show: ShowProgress, *, checks_only: bool) -> Proposal:
        """Runs every step. With `checks_only`, only those that need no model."""
        rulebook = self.project.rulebook
        proposal = Proposal(rulebook, guides=self.guides)
        proposal.stale = await asyncio.to_thread(
            find_stale_files, self._repository, rulebook.drop_off_rules()
        )
        await self.project.workspace.learn_secrets()
        if checks_only:
            await self._consult_history(proposal, None, {}, show)
            return proposal
        async with open_model(self.project.settings, self._emit) as model:
            proposal.usage = model.usage
            advisor = Advisor(self.project, model, fresh=self._options.fresh)
            due_late = await self._sort_rules(proposal, advisor)
            history = await self._consult_history(proposal, model, due_late, show)
            await self._propose_checks(proposal, advisor, history, show)
        return proposal

    async def _sort_rules(self, proposal: Proposal, advisor: Advisor) -> dict[str, str]:
        """Proposes what to turn off. Returns why some rules are due at publishing, by id."""
        rulebook = self.project.rulebook
        in_force = rulebook.drop_off_rules()
        self._emit(Notice(text=f"Sorting {pluralize(len(in_force.rules), 'rule')}…"))
        sorting = await advisor.sort_rules(in_force)
        proposal.conflicts = sorting.conflicts
        current = self.project.settings.levels
        decided = find_decided_rules(rulebook, current)
        # A team that wrote a check for a line means it as a rule, so that is never turned off.
        checked = {rule.id for rule in rulebook.rules if self.project.suite.list_checks(rule.id)}
        protected = decided | checked
        decided_files = {rule.path for rule in rulebook.rules if rule.id in protected}
        undecided = [file for file in proposal.stale if file.path not in decided_files]
        proposal.add_levels(retire_stale_files(rulebook, undecided, sorting.conflicts), current)
        groups, late, background = sorting.index_groups(), {}, []
        for rule in proposal.rulebook.drop_off_rules().rules:
            if rule.id in decided or not (group := groups.get(rule.id)):
                continue
            if group.kind == "publish":
                late[rule.id] = group.reason or "Only finished work can meet it."
            elif group.kind == "background" and rule.id not in checked:
                background.append(turn_off(rulebook, rule, group))
        proposal.add_levels(background, current)
        if unsorted := len(in_force.rules) - len(groups):
            proposal.notes.append(f"The model did not sort {pluralize(unsorted, 'rule')}.")
        return late

    async def _consult_history(
        self, proposal: Proposal, model: Model | None, late: dict[str, str], show: ShowProgress
    ) -> Tally:
        """Replays the past changes under the rules that are still on, and proposes their levels.

        `late` says, by id, why the model takes some rules to be due at publishing.
        """
        project, rulebook = self.project, proposal.rulebook
        if model or len(project.suite):
            self._emit(Notice(text=f"Replaying {pluralize(len(self._commits), 'past change')}…"))
        history = await self._replay(rulebook, project.settings.checks, self._commits, model, show)
        late = await self._find_rules_met_late(rulebook, history, show) | late
        open_ids = history.rules.keys() - find_decided_rules(rulebook, project.settings.levels)
        levels = choose_levels(rulebook, open_ids, history, late)
        proposal.add_levels(levels, project.settings.levels)
        proposal.replayed = history.done
        if reasons := [outcome.reason for outcome in history.commits if outcome.reason]:
            count = pluralize(len(reasons), "past change")
            proposal.notes.append(f"{count} could not be fully judged. {reasons[0]}")
        unchecked = sum(not rule.has_check for rule in history.rules.values())
        if unchecked and not model:
            count = pluralize(unchecked, "rule")
            proposal.notes.append(f"Not judged, for want of a model or a check: {count}.")
        return history

    async def _find_rules_met_late(
        self, rulebook: Rulebook, history: Tally, show: ShowProgress
    ) -> dict[str, str]:
        """Finds the rules that ask for a second file, which the team adds in a later commit.

        Such a rule fails single commits more often than whole branches. Returns a reason by id.
        """
        checks = [check for check in self.project.settings.checks if check.when_changed]
        if not (checks and self._commits):
            return {}
        singles = await asyncio.to_thread(self._list_merged_commits)
        tally = await self._replay(rulebook, checks, singles, None, show)
        late = {}
        for rule in tally.rules.values():
            if rule.failed - history.rules[rule.id].failed > 1:
                late[rule.id] = "Branches meet it in a later commit than the one that needs it."
        return late

    def _list_merged_commits(self) -> list[str]:
        """Blocks. The commits that the replayed merges brought in."""
        brought = self._repository.revisions(
            [self._commits[0]], [f"{self._commits[-1]}^"], "--no-merges"
        )
        return [oid for oid in brought if oid not in self._commits][:_MOST_SINGLE_COMMITS]

    async def _propose_checks(
        self, proposal: Proposal, advisor: Advisor, history: Tally, show: ShowProgress
    ) -> None:
        """Proposes the drafts that fail no past change which the reviewer passed."""
        rulebook = proposal.rulebook
        self._emit(Notice(text="Drafting checks…"))
        try:
            drafts = await advisor.draft_checks(rulebook)
        except ModelError as error:
            proposal.notes.append(f"No checks were drafted. {error.cause}")
            return
        checks = [draft.check for draft in drafts if not draft.check.run]
        if commands := len(drafts) - len(checks):
            proposal.notes.append(
                f"{pluralize(commands, 'draft')} would run a command, which Delta does not try "
                "unasked. `delta rules suggest` offers such checks one by one."
            )
        if not checks:
            return
        self._emit(Notice(text=f"Trying {pluralize(len(checks), 'check')} on the same changes…"))
        trial = await self._replay(rulebook, checks, self._commits, None, show)
        index = RuleIndex(rulebook)
        for check in checks:
            rule_id = index.find(check.rule).id
            if alarms := _list_breakers(trial, rule_id) - _list_breakers(history, rule_id):
                proposal.notes.append(
                    f"A draft for rule {rule_id} was dropped: it fails {min(alarms)[:7]}, in which "
                    "the reviewer found no violation of that rule."
                )
            elif trial.rules[rule_id].unreviewed:
                proposal.notes.append(f"A draft for rule {rule_id} was dropped: it could not run.")
            else:
                tried = pluralize(trial.rules[rule_id].applied, "past change")
                reason = f"Right on its two examples, and no false alarm on {tried}."
                proposal.checks.append(ProposedCheck(check, rule_id, reason))

    async def _replay(
        self,
        rulebook: Rulebook,
        checks: Sequence[Check],
        commits: Sequence[str],
        model: Model | None,
        show: ShowProgress,
    ) -> Tally:
        """Audits `commits` under other levels and checks than the project's own."""
        project = replace(
            self.project,
            standards=self.project.standards.model_copy(update={"rulebook": rulebook}),
            suite=CheckSuite(checks, rulebook, self.project.workspace.root),
        )
        tally = Tally.start(project, len(commits), checks_only=model is None)
        if model or len(project.suite):
            store = open_verdict_store(project, fresh=self._options.fresh)
            with show(tally) as finished:
                await Auditor(project, model, store).run(
                    commits, tally, choose_jobs(project), finished
                )
        return tally


def _list_breakers(tally: Tally, rule_id: str) -> set[str]:
    """The commits that broke a rule, whatever its level."""
    return {one.commit for one in tally.commits if rule_id in (*one.failed, *one.warned)}
