"""Decides whether an action runs, asks or is refused."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from delta_core.permissions.command_policy import Line
from delta_core.permissions.decision import Decision, Objection
from delta_core.permissions.path_policy import Access, Places
from delta_core.permissions.rules import Rules, read_rules
from delta_core.permissions.saved import SavedRules
from delta_core.schema.tool_calls import Action
from delta_core.settings import PermissionMode, Permissions

_MAX_REASONS = 3
_MAX_ALWAYS = 8
_SESSION_TOOLS = ("session_start", "session_end")
_Judge = Callable[[Rules], Iterable[Objection | None]]


class Policy:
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
        self._places = Places(self._root, self.deny, guideline_files, readable)
        self._allowed()

    def decide(self, action: Action) -> Decision:
        """May read folders and git's settings, so call it off the event loop."""
        if action.kind == "other":
            asks = self.mode == "strict" and action.tool in _SESSION_TOOLS
            return Decision("ask" if asks else "allow", changes=False)
        if action.kind != "execute":
            facts = Decision("allow", changes=action.kind == "edit")
            return self._settle(facts, lambda allow: self._files(action, allow))
        if not (action.command or "").strip():
            return self._settle(Decision("allow"), lambda allow: self._tool(action, allow))
        cwd = os.path.join(self._work_dir, action.cwd) if action.cwd else self._work_dir
        line = Line(action.command or "", cwd, action.stdin, self._places)
        facts = Decision("allow", "", [], line.changes, line.publishes, line.amends)
        strict, edits_ask = self.mode == "strict", self.mode != "edits"
        return self._settle(
            facts, lambda allow: line.objections(allow, strict=strict, edits_ask=edits_ask)
        )

    def denies_edit(self, path: str) -> bool:
        return self._places.refusal(path, "edit") is not None

    def denies_read(self, path: str) -> bool:
        return self._places.refusal(path, "read") is not None

    def _allowed(self, extra: Sequence[str] = ()) -> Rules:
        return read_rules([*self._allow, *self.saved.rules, *extra], self._root)

    def _settle(self, facts: Decision, judge: _Judge) -> Decision:
        found = [objection for objection in judge(self._allowed()) if objection]
        refusals = [o for o in found if o.level == "deny"]
        if self.mode == "auto":
            refusals, found = refusals or [o for o in found if o.level == "doubt"], []
        if refusals:
            return replace(facts, verdict="deny", reason=_reasons(refusals))
        if not found:
            return facts
        rules = list(dict.fromkeys(o.rule for o in found if o.rule))
        offered = all(o.rule for o in found) and len(rules) <= _MAX_ALWAYS
        works = offered and not any(judge(self._allowed(rules)))
        return replace(facts, verdict="ask", reason=_reasons(found), always=rules if works else [])

    def _files(self, action: Action, allow: Rules) -> Iterator[Objection | None]:
        edits = action.kind == "edit"
        access: Access = "edit" if edits else "read"
        asks = self.mode == "strict" or (edits and self.mode != "edits")
        paths = [*action.paths, *([action.edit.path] if action.edit and not action.paths else [])]
        if not paths and (edits or asks):
            yield Objection("ask", "It doesn't say which files it would touch.")
        for path in paths:
            whole = os.path.join(self._work_dir, path)
            yield self._places.objection(whole, access, allow, asks=asks)

    def _tool(self, action: Action, allow: Rules) -> Iterator[Objection]:
        if not action.tool.startswith("mcp__"):
            yield Objection("ask", "It doesn't say which command it would run.")
        elif rule := self.deny.mcp_rule(action.tool):
            yield Objection("deny", f"The rule {rule} denies this tool.")
        elif not allow.mcp_rule(action.tool):
            server, _, name = action.tool.removeprefix("mcp__").partition("__")
            yield Objection("ask", rule=f"mcp({server}/{name})" if name else None)


def _reasons(objections: Sequence[Objection]) -> str:
    return " ".join(list(dict.fromkeys(o.reason for o in objections if o.reason))[:_MAX_REASONS])
