"""Prompts are data: one Markdown file each, in a folder for its area, with `$name` placeholders."""

from functools import cache
from pathlib import Path
from string import Template


def prompt(name: str, /, **values: object) -> str:
    """Returns the prompt called `name`, such as "agent/compact", with its values filled in."""
    return _template(name).substitute(values).strip()


def read_templates(prefix: str) -> list[str]:
    """Returns the text of every prompt whose name starts with `prefix`, placeholders and all."""
    files = sorted(Path(__file__).parent.glob(f"{prefix}*.md"))
    return [file.read_text(encoding="utf-8") for file in files]


@cache
def _template(name: str) -> Template:
    return Template((Path(__file__).parent / f"{name}.md").read_text(encoding="utf-8"))
