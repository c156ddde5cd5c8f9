"""Outside text: decoding it, and making it safe to show or send."""

import hashlib
import math
import re
import unicodedata
from contextlib import suppress
from typing import TextIO

from delta_core.errors import UsageError

# With every encoding that it knows to choose from, chardet misreads more short files.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le",
    "utf-32-be", "cp1252", "cp1251", "cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949",
)  # fmt: skip
_MOST_REMEMBERED = 100_000
_detected: dict[bytes, str] = {}
"""The encoding of content that was seen before, by its digest. Every search reads all files."""
_WORD = re.compile(r"\w\w")
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_INVISIBLE = (
    "\xa0\xad\u034f\u061c\u115f\u1160\u180e\u2000-\u200f\u202f\u205f-\u2065\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef"
)
_UNSAFE = re.compile(f"[{_CONTROLS}]")
_HIDDEN = re.compile(f"[{_CONTROLS}{_INVISIBLE}]")
# A CI runner obeys `::name::` at the start of a line, and `##[name]` or `##vso[name]` anywhere in
# one. Its search may skip invisible characters, so these patterns skip all that are not ASCII.
_LINE_COMMAND = re.compile(r"^([^!-~\n]*)(?=:[^\n -~]*:)", re.MULTILINE)
_INLINE_COMMAND = re.compile(r"(#[^\n -~]*#[^\n -~]*(?:vso)?)(?=\[)")
_STYLING = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def detect_encoding(data: bytes) -> str:
    """The codec that reads a file's bytes. It is UTF-8 where chardet names none."""
    import chardet  # late: commands that read no file should not wait for it

    digest = hashlib.sha256(data).digest()
    if encoding := _detected.get(digest):
        return encoding
    found = chardet.detect(
        data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS, compat_names=False
    )
    if len(_detected) >= _MOST_REMEMBERED:
        _detected.clear()
    encoding = _detected[digest] = found["encoding"] or "utf-8"
    return encoding


def decode(data: bytes) -> str:
    """A file's text, with `\\n` line ends. A byte that cannot be read becomes U+FFFD."""
    return normalize_newlines(data.decode(detect_encoding(data), errors="replace"))


def is_binary(text: str) -> bool:
    """Whether the result of `decode` is no text at all.

    This is stricter than chardet's own test, under which a few control characters, or a first
    line such as `GIF89a=1`, would hide a program from the checks and the reviewer.
    """
    if "\0" not in text:
        return False
    unreadable = text.count("\ufffd")
    mostly_noise = unreadable > 0 and (unreadable + text.count("\0")) * 20 > len(text)
    return mostly_noise or not _WORD.search(text)


def normalize_newlines(text: str) -> str:
    """Turns Windows and old Mac line ends into `\\n`."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def normalize_nfc(text: str) -> str:
    """For comparing. An é can be one character or two, and macOS often writes two."""
    return unicodedata.normalize("NFC", text)


def escape_controls(text: str) -> str:
    """Text that a terminal shows and cannot obey. Newlines and tabs stay."""
    return _UNSAFE.sub(_escape_character, text.replace("\r\n", "\n"))


def escape_invisible(text: str) -> str:
    """Like `escape_controls`, and shows invisible characters too. For permission requests."""
    return _HIDDEN.sub(_escape_character, text)


def escape_ci_commands(text: str) -> str:
    """Puts a backslash into whatever a CI runner would obey if it read the text in a job's log.

    Apply `escape_controls` first, because a runner also ends a line at a carriage return.
    """
    return _INLINE_COMMAND.sub(r"\1\\", _LINE_COMMAND.sub(r"\1\\", text))


def escape_for_stream(text: str, stream: TextIO) -> str:
    """Text that no reader of `stream` obeys. What is not a terminal may be a CI job's log."""
    text = escape_controls(text)
    return text if stream.isatty() else escape_ci_commands(text)


def _escape_character(match: re.Match[str]) -> str:
    code = ord(match.group())
    return chr(0x2400 + code) if code < 0x20 else f"<U+{code:04X}>"


def strip_styling(text: str) -> str:
    """A program's output without the codes that colour it or move the cursor."""
    return _STYLING.sub("", text)


def replace_surrogates(text: str) -> str:
    """Text without the lone surrogates that undecodable bytes leave, which JSON cannot carry."""
    return _SURROGATE.sub("\ufffd", text)


def truncate_middle(text: str, limit: int) -> str:
    """The start and end of a long text, saying how much lies between.

    A word that a cut would split is left out whole, since a part of a secret could not be masked.
    """
    if len(text) <= limit:
        return text
    half = limit // 2
    head_end, tail_start = half, len(text) - half
    head_end -= _measure_word_part(text[: head_end + 1][::-1])
    tail_start += _measure_word_part(text[tail_start - 1 :])
    left_out = tail_start - head_end
    return f"{text[:head_end]}\n[… {left_out:,} characters left out …]\n{text[tail_start:]}"


def _measure_word_part(text: str) -> int:
    """The length of a text's first word, less one. 0 if no word ends within 200 characters."""
    word = re.match(r"""[^\s"']{1,200}(?=[\s"'])""", text)
    return len(word[0]) - 1 if word else 0


def code_block(text: str, language: str = "") -> str:
    """A Markdown code block that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def pluralize(number: int, noun: str) -> str:
    """The number with its noun, as in `1 file` and `2 files`."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def format_dollars(amount: float) -> str:
    """An amount with two decimals, or four if it is under a cent."""
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def parse_dollars(text: str) -> float:
    """Reads an amount such as `2.50` or `$2.50`. Raises UsageError on anything else."""
    with suppress(ValueError):
        if 0 <= (amount := float(text.strip().removeprefix("$"))) < math.inf:
            return amount
    raise UsageError(f"{text!r} is not an amount of dollars.", "Write it like 2.50.")
