"""What `config.yaml`, `.delta.yaml` and the flags can say. `config` loads and merges them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from delta_core.base.globs import compile_globs
from delta_core.base.providers import DEFAULT_PROVIDER, PROVIDERS
from delta_core.base.record import Record
from delta_core.base.schema.rulebook import Due, Level

PermissionMode = Literal["strict", "ask", "edits", "auto"]
Planning = Literal["always", "auto"]
Effort = Literal["low", "medium", "high"]
CheckKind = Literal[
    "run", "forbid_added", "forbid_code", "commit_subject", "forbid_paths", "when_changed",
    "forbid_command",
]  # fmt: skip
CHECK_KINDS: tuple[CheckKind, ...] = get_args(CheckKind)
MAX_PRECEDENT_CHARS = 2_000


def _wrap_in_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _require_valid_globs(globs: list[str]) -> list[str]:
    compile_globs(globs)
    return globs


_OneOrMore = Annotated[list[str], BeforeValidator(_wrap_in_list)]
"""A list, which the user may write as its only item."""
_Globs = Annotated[_OneOrMore, AfterValidator(_require_valid_globs)]


class Strict(Record):
    """The base of every settings model: an unknown key is an error, and an empty one is ignored."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class Models(Strict):
    """The models that do the work, review it, and make quick decisions such as triage."""

    agent: str = Field(DEFAULT_PROVIDER.models["agent"], min_length=1)
    reviewer: str = Field(DEFAULT_PROVIDER.models["reviewer"], min_length=1)
    fast: str = Field(DEFAULT_PROVIDER.models["fast"], min_length=1)


class Permissions(Strict):
    """Which tool calls ask first, and the rules that allow or deny calls without asking."""

    mode: PermissionMode = "ask"
    allow: list[str] = []
    deny: list[str] = []
    publishing: list[str] = []
    """Further commands that publish, and so wait for a passing review."""


class RuleFiles(Strict):
    """Globs for more files to read rules from, and for files to leave out."""

    include: _Globs = []
    exclude: _Globs = []

    @property
    def outside(self) -> list[str]:
        """The included globs that lead out of the project, such as `~/.claude/CLAUDE.md`."""
        return [glob for glob in self.include if glob.startswith(("~", "../", f"{Path.home()}/"))]


class Check(Strict):
    """A test of one rule that needs no model. Exactly one of `CHECK_KINDS` is set.

    A failure fails the rule. A pass settles the rule only if the check is `sufficient`.
    """

    rule: str = Field(min_length=1)
    """An id, or a phrase found in exactly one rule."""
    run: str | None = Field(None, min_length=1)
    forbid_added: str | None = Field(None, min_length=1)
    forbid_code: str | None = Field(None, min_length=1)
    language: str | None = None
    commit_subject: str | None = Field(None, min_length=1)
    forbid_paths: _OneOrMore = []
    when_changed: _OneOrMore = []
    require_changed: _OneOrMore = []
    forbid_command: str | None = Field(None, min_length=1)
    files: _OneOrMore = []
    sufficient: bool = False
    timeout: float = Field(600, gt=0)

    @model_validator(mode="after")
    def _require_one_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in CHECK_KINDS) != 1:
            raise ValueError(f"Give each check exactly one of: {', '.join(CHECK_KINDS)}")
        if bool(self.when_changed) != bool(self.require_changed):
            raise ValueError("Use when_changed and require_changed together")
        if bool(self.forbid_code) != bool(self.language):
            raise ValueError("Use forbid_code and language together")
        return self

    @property
    def kind(self) -> str:
        """The name of the field that says what this check tests, such as "run"."""
        return next(kind for kind in CHECK_KINDS if getattr(self, kind))


class Precedent(Strict):
    """Something that the team has ruled to be no violation of one rule."""

    rule: str = Field(min_length=1)
    """An id, or a phrase found in exactly one rule."""
    reason: str = Field(min_length=1, max_length=MAX_PRECEDENT_CHARS)
    files: _Globs = []
    """Globs for the files that it holds in. Empty means all that the rule governs."""
    example: str = Field("", max_length=MAX_PRECEDENT_CHARS)


class LevelEntry(Strict):
    """Sets how strictly some rules are held. With no `rule` and no `source`, that is all rules."""

    rule: str | None = Field(None, min_length=1)
    """An id, or a phrase found in exactly one rule."""
    source: str | None = Field(None, min_length=1)
    """A glob of rule files."""
    level: Level | None = None
    """Here and in `due`, None keeps what earlier entries have set."""
    due: Due | None = None
    reason: str = ""
    """Why the team chose this. It is only for people to read."""

    @field_validator("level", mode="before")
    @classmethod
    def _accept_unquoted_off(cls, value: Any) -> Any:
        """YAML reads a bare `off` as false."""
        return "off" if value is False else value

    @field_validator("source")
    @classmethod
    def _require_valid_source(cls, glob: str) -> str:
        compile_globs([glob])
        return glob

    @model_validator(mode="before")
    @classmethod
    def _reject_blank_target(cls, data: Any) -> Any:
        """An entry whose `rule` was left empty must not quietly hold for every rule."""
        if isinstance(data, dict):
            given = [data[key] for key in ("rule", "source") if key in data]
            if given and all(value is None for value in given):
                raise ValueError("Fill in its rule or source, or remove that key")
        return data

    @model_validator(mode="after")
    def _require_effect(self) -> Self:
        if not (self.level or self.due):
            raise ValueError("Give each entry a level (block, warn, off) or a due (turn, publish)")
        return self


class AgentCommand(Strict):
    """How to start an outside ACP agent. A bare string stands for `command`."""

    command: str = Field(min_length=1)
    args: list[str] = []
    env: dict[str, str] = {}

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_command(cls, data: Any) -> Any:
        return {"command": data} if isinstance(data, str) else data


class McpServer(Strict):
    """How to reach an MCP server: by a command to start, or by a URL."""

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "sse"] | None = None

    @model_validator(mode="after")
    def _require_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("Give an MCP server either a command or a url")
        return self


class Price(Strict):
    """US dollars per million tokens. A cache price of None is derived from `input`."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


class Sandbox(Strict):
    """Whether the agent's commands are confined. A bare `true` or `false` stands for `enabled`."""

    enabled: bool = False
    network: bool = False

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_switch(cls, data: Any) -> Any:
        return {"enabled": data} if isinstance(data, bool) else data


class Settings(Strict):
    """The contents of one settings file, or several merged. See docs/reference/configuration.md."""

    version: Literal[1] = 1
    provider: str | None = None
    models: Models = Field(default_factory=Models)
    permissions: Permissions = Field(default_factory=Permissions)
    rules: RuleFiles = Field(default_factory=RuleFiles)
    checks: list[Check] = []
    precedents: list[Precedent] = []
    levels: list[LevelEntry] = []
    agents: dict[str, AgentCommand] = {}
    mcp: dict[str, McpServer] = {}
    sandbox: Sandbox = Field(default_factory=Sandbox)
    prices: dict[str, Price] = {}
    max_cost: float | None = Field(None, ge=0)
    pause_cost: float = Field(5.0, gt=0)
    planning: Planning = "always"
    plan_approval: bool = False
    overlap: bool = True
    command_timeout: float = Field(120, gt=0)
    review_effort: Effort | None = None
    context_window: int | None = Field(None, ge=1000)
    notify: bool = True
    host_reviewers: list[str] = []
    """The hooked agents whose own programs supply the reviewer. A project's file can't set it."""

    @field_validator("provider")
    @classmethod
    def _require_known_provider(cls, name: str) -> str:
        if name not in PROVIDERS:
            raise ValueError(f"Use one of: {', '.join(PROVIDERS)}")
        return name


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to open a conversation. The fields mirror the flags, and override every settings file."""

    work_dir: Path = field(default_factory=Path.cwd)
    agents_md: Path | None = None
    provider: str | None = None
    model: str | None = None
    agent_model: str | None = None
    fast_model: str | None = None
    agent: str | None = None
    agent_command: str | None = None
    permissions: PermissionMode | None = None
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    sandbox: bool = False
    trust: bool = False
    max_cost: float | None = None
    planning: Planning | None = None
    plan_approval: bool | None = None
    overlap: bool | None = None
    resume: str | None = None
    continue_last: bool = False
    mcp: dict[str, McpServer] = field(default_factory=dict)
    fresh: bool = False

    def __post_init__(self) -> None:
        """Takes a path as text, and a single permission rule in place of several, as flags do."""
        for name in ("work_dir", "agents_md"):
            if isinstance(path := getattr(self, name), str):
                object.__setattr__(self, name, Path(path))
        for name in ("allow", "deny"):
            if isinstance(rule := getattr(self, name), str):
                object.__setattr__(self, name, (rule,))
