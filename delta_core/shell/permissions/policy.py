"""Decides whether an action runs, asks or is refused."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from delta_core.base.schema.tool_calls import Action
from delta_core.settings import PermissionMode, Permissions
from delta_core.shell.parse.forge_tools import asks_for_waiver, writes_to_forge
from delta_core.shell.parse.publishing import PublishingCommands
from delta_core.shell.permissions.command_policy import CommandPolicy
from delta_core.shell.permissions.decision import Decision, PolicyObjection, Publication
from delta_core.shell.permissions.path_policy import Access, PathPolicy
from delta_core.shell.permissions.rules import Rules, read_rules
from delta_core.shell.permissions.saved import SavedRules
from delta_core.shell.permissions.web_rules import find_host_refusal, find_url_objection

_MAX_REASONS = 3
_MAX_ALWAYS = 8
_SESSION_TOOLS = ("session_start", "session_end")
_FindObjections = Callable[[Rules], Iterable[PolicyObjection | None]]


class Policy:
    """Applies a project's permission mode and its allow, deny and saved rules to actions.

    `readable` lists folders outside the workspace that may be read as if they were inside it.
    """

    def __init__(
        self,
        root: Path,
        work_dir: Path,
        permissions: Permissions,
        *,
        guideline_files: Sequence[str] = (),
        readable: Sequence[Path] = (),
    ) -> None:
        self._root, self._work_dir = root.resolve(), str(work_dir.resolve())
        self.mode: PermissionMode = permissions.mode
        self.saved = SavedRules(root)
        self._allow = list(permissions.allow)
        self.deny = read_rules(permissions.deny, self._root, deny=True)
        self._path_policy = PathPolicy(self._root, self.deny, guideline_files, readable)
        self._publishers = PublishingCommands(permissions.publishing)
        self._read_allow_rules()  # Report a malformed rule now, and not at the first action.

    def decide(self, action: Action) -> Decision:
        """Decide on one action. It may read folders and run git, so call it in a thread."""
        if action.kind == "other":
            if self.mode == "strict" and action.tool in _SESSION_TOOLS:
                return Decision("ask", changes=False)
            return Decision("allow", changes=False)
        if action.kind == "fetch":
            return self._decide_from_objections(
                Decision("allow", changes=False),
                lambda allow: [find_url_objection(action.url or "", allow.fetch, self.deny.fetch)],
            )
        if action.kind != "execute":
            facts = Decision("allow", changes=action.kind == "edit")
            return self._decide_from_objections(
                facts, lambda allow: self._check_files(action, allow)
            )
        if not (action.command or "").strip():
            facts = Decision("allow", publications=self._list_tool_publications(action))
            return self._decide_from_objections(
                facts, lambda allow: self._check_tool(action, allow)
            )
        cwd = os.path.join(self._work_dir, action.cwd) if action.cwd else self._work_dir
        line = CommandPolicy(
            action.command or "", cwd, action.stdin, self._path_policy, self._publishers
        )
        facts = Decision(
            "allow", changes=line.changes, publications=line.publications, amends=line.amends
        )
        strict, edits_ask = self.mode == "strict", self.mode != "edits"
        return self._decide_from_objections(
            facts, lambda allow: line.find_objections(allow, strict=strict, edits_ask=edits_ask)
        )

    def denies_edit(self, path: str) -> bool:
        """Whether editing the path is refused in every mode."""
        return self._path_policy.explain_denial(path, "edit") is not None

    def denies_read(self, path: str) -> bool:
        """Whether reading the path is refused in every mode."""
        return self._path_policy.explain_denial(path, "read") is not None

    def denies_entry(self, path: str) -> bool:
        """Like `denies_read`, but quicker, for an absolute path with no link above it."""
        return self._path_policy.denies_entry(path)

    def find_address_refusal(self, address: str, port: int) -> str | None:
        """Say why `web_fetch` must not connect to an IP address, or return None if it may."""
        return find_host_refusal(address, port, self._read_allow_rules().fetch, self.deny.fetch)

    def _read_allow_rules(self, extra: Sequence[str] = ()) -> Rules:
        return read_rules([*self._allow, *self.saved.rules, *extra], self._root)

    def _decide_from_objections(self, facts: Decision, find: _FindObjections) -> Decision:
        """Give `facts` the verdict that the objections call for in this mode.

        Rules are offered for "always" only if a second look, with them added, finds no objection.
        """
        found = [objection for objection in find(self._read_allow_rules()) if objection]
        refusals = [objection for objection in found if objection.level == "deny"]
        doubts = [objection for objection in found if objection.level == "doubt"]
        facts = replace(facts, unclear=bool(doubts))
        if self.mode == "auto":
            refusals, found = refusals or doubts, []
        if refusals:
            return replace(facts, verdict="deny", reason=_join_reasons(refusals))
        if not found:
            return facts
        rules = list(dict.fromkeys(objection.rule for objection in found if objection.rule))
        offered = all(objection.rule for objection in found) and len(rules) <= _MAX_ALWAYS
        if not offered or any(find(self._read_allow_rules(rules))):
            rules = []
        return replace(facts, verdict="ask", reason=_join_reasons(found), always=rules)

    def _check_files(self, action: Action, allow: Rules) -> Iterator[PolicyObjection | None]:
        edits = action.kind == "edit"
        access: Access = "edit" if edits else "read"
        asks = self.mode == "strict" or (edits and self.mode != "edits")
        paths = list(action.paths)
        if action.edit and not paths:
            paths = [action.edit.path]
        if not paths and (edits or asks):
            yield PolicyObjection("ask", "It doesn't say which files it would touch.")
        for path in paths:
            whole = os.path.join(self._work_dir, path)
            yield self._path_policy.find_objection(whole, access, allow, asks=asks)

    def _list_tool_publications(self, action: Action) -> list[Publication]:
        """List what a call of an outside tool publishes. It may send any of the files."""
        publishes = action.publishes
        if publishes is None:
            # An agent that doesn't name the tool has only the title to show it in.
            name = action.title if action.tool in ("other", "execute", "fetch") else action.tool
            publishes = writes_to_forge(name, action.stdin)
        if not publishes:
            return []
        return [Publication.without_command(action.tool, self._work_dir, "files")]

    def _check_tool(self, action: Action, allow: Rules) -> Iterator[PolicyObjection]:
        if asks_for_waiver(action.stdin or "") and self._list_tool_publications(action):
            yield PolicyObjection(
                "deny",
                "A `Delta-Waive` line must be in a commit that is made with git here, "
                "where Delta can check that the user gave that waiver.",
            )
        if not action.tool.startswith("mcp__"):
            yield PolicyObjection("ask", "It doesn't say which command it would run.")
        elif rule := self.deny.find_mcp_rule(action.tool):
            yield PolicyObjection("deny", f"The rule {rule} denies this tool.")
        elif not allow.find_mcp_rule(action.tool):
            server, _, name = action.tool.removeprefix("mcp__").partition("__")
            offered = f"mcp({server}/{name})" if name else None
            yield PolicyObjection("ask", rule=offered)


def _join_reasons(objections: Sequence[PolicyObjection]) -> str:
    reasons = list(dict.fromkeys(objection.reason for objection in objections if objection.reason))
    return " ".join(reasons[:_MAX_REASONS])
