"""A conversation's skills, as the user and the agent each see them."""

import asyncio

from pydantic import BaseModel, Field

from delta_core.agent.tools.typed import tool
from delta_core.base.prompts import prompt
from delta_core.base.schema.tool_calls import Action, Call, OnOutput, Outcome, Tool, ToolError
from delta_core.base.secrets import redact
from delta_core.conversation.active_project import ActiveProject
from delta_core.conversation.journal.event_log import EventLog
from delta_core.conversation.skills.discovery import find_skills
from delta_core.conversation.skills.skill import Skill
from delta_core.conversation.slash_commands import Command, make_custom_command, parse_command

MAX_LISTING = 30_000
"""The characters that all descriptions together may take in the agent's list."""


class LoadSkill(BaseModel):
    """The arguments of `load_skill`."""

    name: str = Field(min_length=1)
    arguments: str = Field("", description="What the skill should work on, if it takes any.")


class SkillLibrary:
    """Keeps the skills and custom commands that are on disk, and expands calls of them."""

    def __init__(self, project: ActiveProject, log: EventLog) -> None:
        self._project = project
        self._log = log
        self._skills: dict[str, Skill] = {}
        self._warned: set[str] = set()

    async def reload(self) -> None:
        """Reads the files again, and warns once of each that is not in force as written."""
        workspace, policy = self._project.workspace, self._project.policy
        found = await asyncio.to_thread(
            find_skills, workspace.work_dir, workspace.root, policy.denies_read
        )
        self._skills = dict(sorted(found.skills.items()))
        for problem in found.problems:
            self._warn_once(problem)

    def list_commands(self) -> list[Command]:
        """Returns a slash command for each skill that the user can call."""
        return [
            make_custom_command(skill.name, skill.description, skill.argument_hint)
            for skill in self._skills.values()
            if skill.for_user
        ]

    async def expand(self, text: str) -> str | None:
        """Returns the request that a line such as `/fix 12` stands for. None for other text."""
        if (parsed := parse_command(text)) is None:
            return None
        await self._project.refresh()
        await self.reload()
        skill = self._skills.get(parsed[0])
        return self._use(skill, parsed[1]) if skill and skill.for_user else None

    def describe_for_agent(self) -> str:
        """Returns the note with each skill's name and description, or "" if there are none."""
        offered = [skill for skill in self._skills.values() if skill.for_agent]
        if not offered:
            return ""
        fits = sum(len(skill.description) for skill in offered) <= MAX_LISTING
        longest = MAX_LISTING if fits else MAX_LISTING // len(offered)
        lines = (f"- {skill.name}: {skill.description[:longest]}" for skill in offered)
        return redact(prompt("conversation/skills", skills="\n".join(lines)))

    def make_tool(self) -> Tool:
        """Builds `load_skill`. It names no skill, so that a new one leaves the prefix alone."""

        async def prepare(wanted: LoadSkill) -> Call:
            skill = self._skills.get(wanted.name.lower().removeprefix("/"))
            if skill is None or not skill.for_agent:
                names = ", ".join(name for name, s in self._skills.items() if s.for_agent)
                raise ToolError(f"You have no skill {wanted.name!r}. Yours: {names or 'none'}.")

            async def run(_: OnOutput) -> Outcome:
                return Outcome(self._use(skill, wanted.arguments))

            return Call(Action(tool="load_skill", kind="other", title=f"Skill {skill.name}"), run)

        return tool("load_skill", prompt("conversation/tool_load_skill"), LoadSkill, prepare)

    def _use(self, skill: Skill, arguments: str) -> str:
        """Returns the skill's instructions, and warns of its settings that have no effect."""
        if keys := ", ".join(skill.ignored_keys):
            self._warn_once(f"Delta ignores these settings of /{skill.name}: {keys}.")
        return redact(skill.expand(arguments))

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._log.warn(text)
