"""A container that only arranges other widgets."""

from textual.containers import Container


class Group(Container):
    """Has no border or content, so Textual fills it in without rendering each of its lines."""

    BLANK = True
