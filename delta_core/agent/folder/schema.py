"""What `agent.yaml`, its imports and `context.yaml` can say."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from delta_core.base.yamlfile import Location
from delta_core.settings import Strict

Value = str | bool | int | float


class Lenient(Strict):
    """A mapping whose unknown keys only get a notice, as the format is another program's."""

    model_config = ConfigDict(extra="allow")

    def find_unknown_keys(self, at: Location = ()) -> Iterator[Location]:
        """Yield the location of each unknown key, at any depth."""
        for key, value in self:
            if key in (self.model_extra or {}):
                yield (*at, key)
            elif isinstance(value, Lenient):
                yield from value.find_unknown_keys((*at, key))
            elif isinstance(value, list):
                for index, item in enumerate(value):
                    if isinstance(item, Lenient):
                        yield from item.find_unknown_keys((*at, key, index))


class Parameter(Lenient):
    """One argument of a tool, and how its value reaches the command."""

    name: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")
    type: Literal["string", "number", "integer", "boolean"] = "string"
    description: str = ""
    inject_as: Literal["argument", "stdin", "option"] = "argument"
    option_name: str = ""
    required: bool = True
    default: Value | None = None

    @field_validator("type", "inject_as", mode="before")
    @classmethod
    def _lower_case(cls, word: Any) -> Any:
        return word.lower() if isinstance(word, str) else word

    @model_validator(mode="after")
    def _require_option_name(self) -> Self:
        if self.inject_as == "option" and not self.option_name:
            raise ValueError("With `inject_as: option`, add an `option_name` such as --count")
        return self


class ToolEntry(Lenient):
    """One tool, as a command line (`exec`), a script (`shell`) or a list of words (`command`)."""

    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    description: str = ""
    exec: str | None = Field(None, pattern=r"\S")
    shell: str | None = Field(None, pattern=r"\S")
    command: list[str] | None = Field(None, min_length=1)
    parameters: list[Parameter] = []
    stdin: str | None = Field(None, pattern=r"^[A-Za-z0-9_.-]{1,64}$")

    @field_validator("command", mode="before")
    @classmethod
    def _convert_to_words(cls, words: Any) -> Any:
        # The loader puts back the words as they were typed; YAML reads `[true]` as a boolean.
        if not isinstance(words, list) or any(isinstance(word, dict | list) for word in words):
            return words
        return [str(word) for word in words]

    @model_validator(mode="after")
    def _require_one_form(self) -> Self:
        if sum(form is not None for form in (self.exec, self.shell, self.command)) != 1:
            raise ValueError(f"Give `{self.name}` exactly one of: exec, shell, command")
        return self


class Llm(Lenient):
    """The model settings of a folder. Delta reads `temperature` only to say that it is ignored."""

    model: str | None = None
    temperature: float | None = None
    max_tokens: int | None = Field(None, gt=0)


class ToolFile(Lenient):
    """A file that defines tools, and may import more from other files."""

    imports: list[str] = []
    tools: list[ToolEntry] = []


class AgentFile(ToolFile):
    """The contents of `agent.yaml`."""

    name: str = ""
    version: Any = None
    description: str = ""
    llm: Llm = Field(default_factory=Llm)
    max_iterations: int | None = Field(None, gt=0)


class Source(Lenient):
    """One entry of `context.yaml`. Only those of type `file` add to the prompt."""

    type: str
    id: str = ""
    path: str = ""
    on_missing: Literal["error", "skip"] = "error"

    @model_validator(mode="after")
    def _require_path(self) -> Self:
        if self.type == "file" and not self.path:
            raise ValueError("Give a `file` source a `path`")
        return self


class ContextFile(Lenient):
    """The contents of `context.yaml`."""

    sources: list[Source] = []
