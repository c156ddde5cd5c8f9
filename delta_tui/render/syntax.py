"""Syntax colours from the theme. They only ever add styles: the text stays as it is."""

from functools import lru_cache
from typing import Any

from textual.content import Content, Span

from delta_tui.render.lines import MUTED, assemble

LONGEST_COLOURED = 30_000
"""Characters. Lexing more at once would hold up typing."""

_STYLES = {
    "Token.Comment": f"italic {MUTED}",
    "Token.Keyword": "$accent",
    "Token.Operator.Word": "$accent",
    "Token.Literal.String": "$success",
    "Token.Literal.Number": "$warning",
    "Token.Name.Builtin": "$secondary",
    "Token.Name.Class": "$warning",
    "Token.Name.Decorator": "$warning",
    "Token.Name.Function": "$primary",
    "Token.Name.Tag": "$primary",
    "Token.Name.Variable": "$secondary",
    "Token.Generic.Deleted": "$error",
    "Token.Generic.Inserted": "$success",
    "Token.Generic.Heading": "bold $primary",
    "Token.Generic.Subheading": "$primary",
}


def highlight(code: str, *, language: str = "", path: str = "") -> Content:
    """Colour code by its language or file name. Unknown or very long code stays plain."""
    plain = assemble(code)
    if len(plain) > LONGEST_COLOURED or not (
        lexer := _find_lexer(language, path.rpartition("/")[2])
    ):
        return plain
    spans, start = [], 0
    for token, text in lexer.get_tokens(plain.plain):
        end = min(start + len(text), len(plain))
        if end > start and (style := _find_style(token)):
            spans.append(Span(start, end, style))
        start = end
    return Content(plain.plain, spans)


@lru_cache(maxsize=256)
def _find_lexer(language: str, name: str) -> Any:
    from pygments import lexers, util  # type: ignore[import-untyped]

    try:
        if language:
            return lexers.get_lexer_by_name(language, stripnl=False)
        return lexers.get_lexer_for_filename(name, stripnl=False) if name else None
    except util.ClassNotFound:
        return None


@lru_cache(maxsize=256)
def _find_style(token: Any) -> str:
    return "" if token is None else _STYLES.get(str(token)) or _find_style(token.parent)
