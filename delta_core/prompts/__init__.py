"""Prompts are data: one Markdown file each, with `$name` placeholders."""

from functools import cache
from pathlib import Path
from string import Template


def prompt(name: str, /, **values: object) -> str:
    return _template(name).substitute(values).strip()


def read_templates(prefix: str) -> list[str]:
    """Returns the text of every prompt whose name starts with `prefix`, placeholders and all."""
    files = sorted(Path(__file__).parent.glob(f"{prefix}*.md"))
    return [_template(file.stem).template for file in files]


@cache
def _template(name: str) -> Template:
    return Template((Path(__file__).parent / f"{name}.md").read_text(encoding="utf-8"))
