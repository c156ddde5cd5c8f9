"""An entry in a list. It is drawn only when it scrolls into view."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from delta_tui.render.lines import Lines, Part, assemble, wrap

Draw = Callable[[int], Lines]
"""Gives the lines for a width."""


@dataclass(eq=False, slots=True)
class Row:
    """One entry of a list, which can draw itself at any width."""

    draw: Draw
    details: Draw | None = None
    """More lines, shown while the row is open."""
    open: bool = False
    gap: bool = False
    """A blank line comes first."""
    selectable: bool = True
    text: str = ""
    """What copying the row gives, where that differs from what it shows."""
    value: object = None
    """What choosing the row means to its list."""

    @classmethod
    def of(cls, *parts: Part, prefix: Part = "", gap: bool = False) -> Row:
        """Make a row of fixed text, which the cursor skips."""
        return cls(lambda width: wrap(assemble(*parts), width, prefix), gap=gap, selectable=False)
