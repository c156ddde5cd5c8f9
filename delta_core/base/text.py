"""Outside text: decoding it, and making it safe to show or send."""

import codecs
import math
import re
import unicodedata
from contextlib import suppress

from delta_core.errors import UsageError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_INVISIBLE = (
    "\xa0\xad\u034f\u061c\u115f\u1160\u180e\u2000-\u200f\u202f\u205f-\u2065\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef"
)
_UNSAFE = re.compile(f"[{_CONTROLS}]")
_HIDDEN = re.compile(f"[{_CONTROLS}{_INVISIBLE}]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes) -> str:
    """Text from a file as people save it: any BOM, UTF-16, Windows-1252 and any line ends."""
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for bom, name in _BOMS:
        if data.startswith(bom):
            return name
    # UTF-16 without a BOM gives itself away by zero bytes on one side only.
    even, odd = data[0:512:2].count(0), data[1:512:2].count(0)
    if max(even, odd) > max(4 * min(even, odd), 1, len(data[:512]) // 32):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def normalize_nfc(text: str) -> str:
    """For comparing. An é can be one character or two, and macOS often writes two."""
    return unicodedata.normalize("NFC", text)


def escape_controls(text: str) -> str:
    """Text that a terminal shows and cannot obey. Newlines and tabs stay."""
    return _UNSAFE.sub(_picture, text.replace("\r\n", "\n"))


def escape_invisible(text: str) -> str:
    """Like `escape_controls`, and shows invisible characters too. For permission requests."""
    return _HIDDEN.sub(_picture, text)


def _picture(match: re.Match[str]) -> str:
    code = ord(match.group())
    return chr(0x2400 + code) if code < 0x20 else f"<U+{code:04X}>"


def replace_surrogates(text: str) -> str:
    """Text without the lone surrogates that undecodable bytes leave, which JSON cannot carry."""
    return _SURROGATE.sub("\ufffd", text)


def truncate_middle(text: str, limit: int) -> str:
    """The start and end of a long text, saying how much lies between."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def code_block(text: str, language: str = "") -> str:
    """A Markdown code block that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def pluralize(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def parse_dollars(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (amount := float(text.strip().removeprefix("$"))) < math.inf:
            return amount
    raise UsageError(f"{text!r} is not an amount of dollars.", "Write it like 2.50.")
