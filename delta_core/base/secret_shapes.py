"""Finds the secrets in any text by how they look, and leaves the code around them readable.

A secret is a token in a format that detect-secrets knows, a literal that is given to a name such
as `password`, a credential in a standard place such as an address, or a string of random letters.
Only the library's patterns are used. Its means of verifying a token, over the network, never are.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from delta_core.base.secrets import redact

WITHHELD = "[withheld: may be a secret]"

Span = tuple[int, int]

_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,100}+)(?:\\?["'])?\]?
    (?:(?::[ ]?[\w.\[\]|]{1,40}|[ ]string)(?=[ ]=[ ]))?  # a type, as in `token: str = "…"`
    (?P<sign>[ \t]*+(?::=|=>|={1,3}|:(?!//))[ \t]*+|(?<=[A-Z]["']),[ ]?(?=["']))
    (?=\S)""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""[bru]?(?P<quote>\\?["'])(?P<quoted>(?:\\.|[^\\\n]){1,4000}?)(?P=quote)
    |(?P<bare>(?:[^\s"'`,;&\\]|\\(?!n)
        |[,;&](?![\w.]{1,40}[=:]|[\s&]|$|(?<=;)[\w./-]{1,40}[ (])  # not before a further statement
    ){1,500}+)""",
    re.VERBOSE,
)
_VALUE_AFTER_NAME = re.compile(
    r"""(?<![\w.-])(?=(?P<name>[\w.-]{1,100}+)(?:
        (?:["']?[ ]?[(,>]|[ ]?(?:<-|\|\||\?[?:]|(?::[^="']{1,30})?=)|["']?[ ](?:or|value=))?
        [ ]?[\[(]?[@A-Za-z]?(?:["'`]{1,3}|(?<=>))(?P<quoted>[^\s"'`<>]{6,200}+)["'`<]
        |[ ]+(?P<bare>[^\s"'`<>()\[\]]{8,200}+)$
    ))""",
    re.VERBOSE,
)
"""A word that follows a name in any language's syntax, as in `setPassword("…")` or `ENV A …`."""
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_NAME = re.compile(
    r"(?:password|passwd|passphrase|secret|token|credential|apikey|(?:^|_)(?:pass|pwd|pw|psk|auth|salt)"
    r"|(?:api|access|account|admin|app|auth|client|encryption|license|master|private|secret|service"
    r"|signing|storage)_?key)(?:_(?:base|data|hash|string|value|prod|production|dev|old|new))?$"
)
_KEY_NAME = re.compile(r"key|token|secret|pass|pw|psk|auth|cred|private|salt|dsn")
_PLACEHOLDER = re.compile(
    r"(?i)\W*(?:true|false|none|null|nil|undefined|\d{1,5}|x*|change.?me|your[_ -].*)\W*"
    r"|<.*>|\[.*|\$\(.*|%\(?\w+\)?[s%]?|(?-i:\$[A-Z_]+|\$[a-z_]+)"
    r"|.*(?:\$\{|\$\([\w./-]+[ )]|\{\{|\{[\w.]*\}).*"
)
_PLAIN = re.compile(r"[^\W\d]*(?:[\s./:,~-]+(?:[^\W\d]+|\d+\b))*[\s./:!?-]*\d{0,1}")
_LABEL = re.compile(
    r"[A-Z]+(?:_[A-Z]+)+|[A-Z][a-z]* .*| .*|.* \| .*|\w+://[^@]*|[~.]*/[a-z./_-]*"
    r"|(?i:str(?:ing)?|bool(?:ean)?|number|object|text|bearer|basic)[!?]?"
    r"|required|optional|write|read|inherit"
)
"""A variable's name, a sentence, a type, an address, a path or a common setting."""
_NAME_IN_CODE = re.compile(r"[&*$@!:-]*[A-Za-z_][\w.?:>-]*[,;:)}\]!]*|.*[(\[{<].*")
_STANDARD_PLACES = re.compile(
    r"""://[^\s:/@]*+:([^\s/]{1,200})@(?!sha256:)[\w\[]
    |\b\w++:([^\s:/@"']{4,200}+)@(?!sha256:)[A-Za-z][\w.-]*+[:/(]
    |\b(?:Bearer|Basic|Token)[ ]((?=[A-Za-z]*+[\d=])[\w.~+/=-]{12,})
    |(?:\s-u|--user)[ =]["']?[\w.@-]++:(?!\d+\b)([^\s"']{4,})
    |--(?:password|token|secret|api-key)[ ]["']?(?![A-Z_]+\b|-)([^\s"']*\d[^\s"']*)
    |(?:^\s*|\blogin[ ]\S+[ ])password[ ]([^\s"'=(]{6,})$
    |<(?i:password|secret|token|apikey)>([^<\s]{4,})</
    |\b(?:mysql\w*+[ ][^|;&]{0,100}?-p|(?:sshpass|login[ ][^|;&]{0,100}?)[ ]-p[ ])["']?([^\s"']{4,})
    |(?i:identified[ ]by)[ ]'([^']{4,})'
    |://([0-9a-f]{32,})@
    |(?<![^\s"'=])((?!sha|md5)[a-z]{2,6}(?:[_-]\w\w){0,2}[_-][0-9a-f]{32,}+)(?![^\s"'])
    |(\$(?:\d[a-z]?|apr1|y|argon2\w*|scrypt|pbkdf2[\w-]*)\$[\w$./+=,]{16,}|\{S?SHA\}[\w+/=]{20,})
    |\b((?:AIza|github_pat_|glpat-|sk-(?:ant|proj)-|[sr]k_(?:live|test)_|whsec_|AGE-SECRET-KEY-)
        [\w-]{16,})""",
    re.VERBOSE,
)
"""Passwords in addresses, headers and options, hashed ones, and tokens that the library lacks."""
_PRIVATE_KEY = re.compile(
    r"PRIVATE KEY(?: BLOCK)?-----((?:(?:\\[rn]|\s)++(?:[\w-]+: [\w,-]+|[A-Za-z0-9+/=]++)"
    r"(?=\\[rn]|[\r\n\"']|\Z| [\w+/=-]{8}))+)"
)
_KEY_ROW = re.compile(r"\\[rn]|([A-Za-z0-9+/=]+)")
_TOKEN = re.compile(r"[A-Za-z0-9+/_-]{16,}+=*")
_UNBROKEN = re.compile(r"(?<![A-Za-z0-9])(?:(?=[A-Za-z]*+\d)[A-Za-z0-9]{16}|[a-z]{24}|[A-Z]{20})")
_HEX = re.compile(r"(?:0x)?[0-9a-fA-F_-]+[uUlL]*")
_CHECKSUM_OR_DATA = re.compile(r"(?:sha\d+[-=:]|h1:|base64,)$")
_WORDS = re.compile(r"[A-Z]?(?=[a-z]{0,3}[aeiouy])[a-z]{3,}|[A-Z]{5,}(?![a-z])|[_/-]")
_WORTH_A_LOOK = re.compile(
    rf"(?i:{_KEY_NAME.pattern})|[@$]|-[up]|Basic|Bearer|(?i:identified)|[\w+/-]{{16}}"
)
_REACH = 100
"""How many characters on each side of a token the library's patterns may look at."""


class Assignment(NamedTuple):
    """A value that a line gives to a name, as in `a=b`, `a = "b"` or `"a": "b"`."""

    name: str
    value: str
    span: Span
    """Where the value is, without its quotes."""
    is_literal: bool
    """The value is quoted or set as a shell sets one, so it cannot be a variable's name."""


def mask_shapes(text: str) -> str:
    """Returns the text without the model's credentials, or anything that looks like a secret.

    Mask a text before you shorten it, because part of a secret is not recognised.
    """
    text = redact(text)
    return replace_spans(text, [(span, WITHHELD) for span in find_secrets(text)])


def replace_spans(text: str, replacements: Iterable[tuple[Span, str]]) -> str:
    """Replaces parts of a text. Parts that overlap become one, with the first one's replacement."""
    pieces, done = [], 0
    for (start, end), replacement in sorted(replacements, key=lambda pair: pair[0][0]):
        if start >= done:
            pieces += [text[done:start], replacement]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def find_secrets(text: str) -> list[Span]:
    """Returns where each secret is in a text. None of them spans two lines."""
    spans, offset = find_private_keys(text), 0
    for line in text.split("\n"):
        spans += [(offset + start, offset + end) for start, end in _find_in_line(line)]
        offset += len(line) + 1
    return spans


def find_private_keys(text: str) -> list[Span]:
    """Returns where each row of each private key is. A short row can't be recognised alone."""
    spans = []
    for key in _PRIVATE_KEY.finditer(text):
        rows = _KEY_ROW.finditer(text, *key.span(1))
        spans += [row.span(1) for row in rows if row[1]]
    return spans


def find_assignments(line: str, *, any_name: bool = False) -> Iterator[Assignment]:
    """Yields the values that a line gives to names that may be a secret's, except placeholders."""
    for head in _ASSIGNMENT.finditer(line):
        name = head["name"]
        match = (any_name or may_name_a_secret(name)) and _VALUE.match(line, head.end())
        if not match:
            continue
        group = "quoted" if match["quote"] else "bare"
        value, start = match[group], match.start(group)
        is_shell = head["sign"] == "=" and (name.isupper() or name.startswith("--"))
        is_literal = group == "quoted" or (is_shell and not re.search(r"[(\[]|\)$", value))
        if not _PLACEHOLDER.fullmatch(value):
            yield Assignment(name, value, (start, start + len(value)), is_literal)


def names_a_secret(name: str) -> bool:
    """Whether a name stands for a secret, as `DB_PASSWORD` does and `password_label` does not."""
    return bool(_SECRET_NAME.search("_".join(_NAME_PARTS.findall(name)).lower()))


def may_name_a_secret(name: str) -> bool:
    """Whether a name has any word that secrets' names have, as `KEY` and `sort_key` both do."""
    # This runs for every line of large files, and `re.IGNORECASE` is many times slower.
    return bool(_KEY_NAME.search(name.casefold()))


def is_plain(value: str) -> bool:
    """Whether a value is only words and numbers, as a name, a path or a sentence is."""
    return len(value) < 200 and bool(_PLAIN.fullmatch(value))


def is_label(name: str, value: str) -> bool:
    """Whether a value only names or describes a secret, as in `TOKEN = "access_token"`."""
    name_parts = set(_NAME_PARTS.findall(name))
    words = {part.lower() for part in _NAME_PARTS.findall(value)}
    repeats_name = words <= {part.lower() for part in name_parts} | {"access", "refresh", "id"}
    return bool(_LABEL.fullmatch(value)) or (repeats_name and is_plain(value) and bool(words))


def is_opaque(value: str) -> bool:
    """Whether a value has no spaces, and mixes letters and digits as no word or version does."""
    switches = re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", value)
    return len(switches) >= 4 and not re.search(r"[\s(\[]|://", value)


def has_password_mix(value: str) -> bool:
    """Whether a value mixes cases, digits and signs as sites demand of a password: `Summer24!`."""
    if not re.fullmatch(r"[A-Za-z][\w@.!#$%^&*-]{7,}", value):
        return False
    return all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", r"\d", "[!#$%^&*]"))


@lru_cache(maxsize=2**16)
def _find_in_line(line: str) -> tuple[Span, ...]:
    if not _WORTH_A_LOOK.search(line):
        return ()
    spans = []
    if may_name_a_secret(line):
        spans += [found.span for found in find_assignments(line) if _assigns_secret(found)]
        spans += _find_passwords_after_names(line)
    for place in _STANDARD_PLACES.finditer(line):
        group = place.lastindex or 0
        if not _PLACEHOLDER.fullmatch(place[group]):
            spans.append(place.span(group))
    for token in _TOKEN.finditer(line):
        spans += _find_in_token(line, token)
    return tuple(spans)


def _assigns_secret(assignment: Assignment) -> bool:
    name, value, _, is_literal = assignment
    if (len(value) >= 12 and is_opaque(value)) or has_password_mix(value):
        return True
    if len(value) < 6 or not names_a_secret(name):
        return False
    if not is_literal:
        is_name = _NAME_IN_CODE.fullmatch(value) and not re.search(r"\d\d$|\w-\w", value)
        return not is_name and not re.search(r"[(\[]", value)
    return not is_label(name, value)


def _find_passwords_after_names(line: str) -> Iterator[Span]:
    """Yields each word that looks like a password, and follows a secret's name in any syntax."""
    for match in _VALUE_AFTER_NAME.finditer(line):
        group = "quoted" if match["quoted"] else "bare"
        if names_a_secret(match["name"]) and _looks_like_password(match[group]):
            yield match.span(group)


def _looks_like_password(value: str) -> bool:
    """Whether a word has letters and digits, and is no name, path, version or placeholder."""
    if not (re.search(r"\d", value) and re.search(r"[A-Za-z]", value)):
        return False
    is_code = re.search(r"\w[(\[]|\w\.\w+\.?$|://|\\|[,;:]$", value)
    return not (is_code or is_plain(value) or _PLACEHOLDER.fullmatch(value))


def _find_in_token(line: str, token: re.Match[str]) -> list[Span]:
    """Returns the secrets in and around a long run of letters and digits."""
    start, end = token.span()
    is_checksum = re.match(r"sha\d+-", token[0]) or _HEX.fullmatch(token[0])
    if is_checksum or _CHECKSUM_OR_DATA.search(line[max(start - 10, 0) : start]):
        return []
    if not _UNBROKEN.search(token[0]) and not _is_random(token[0]):
        return []
    spans = [(start, end)] if _is_random(token[0]) else []
    offset = max(start - _REACH, 0)
    around = line[offset : min(end, start + 1000) + _REACH]
    for pattern in load_token_patterns():
        for match in pattern.finditer(around):
            # Some patterns capture the secret, and others only its prefix.
            long_groups = [n for n in range(1, pattern.groups + 1) if len(match[n] or "") >= 10]
            first, last = match.span(max(long_groups, default=0))
            if offset + first < end and offset + last > start:
                spans.append((offset + first, max(offset + last, end)))
    return spans


def _is_random(token: str) -> bool:
    """Whether a token mixes both cases, and too little of it reads as words to be a name."""
    longest = max(re.split(r"[_/-]", token), key=len)
    if len(token) < 20 or len(longest) < 15 or longest.islower() or longest.isupper():
        return False
    noise = _WORDS.sub("", re.sub(r"[0-9a-f]{8,}", "", token))
    return len(noise) >= 14 and len(noise) > 0.55 * min(len(token), 60) and len(set(noise)) >= 11


@cache
def load_token_patterns() -> list[re.Pattern[str]]:
    """Returns the patterns of the tokens that well-known services issue."""
    # Imported late: it takes a while, and most changes hold nothing like a token.
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    patterns: list[re.Pattern[str]] = []
    for detector in get_mapping_from_secret_type_to_class().values():
        # These two are recognised above, without hiding the text around the secret.
        if detector.__name__ not in ("PrivateKeyDetector", "BasicAuthDetector"):
            patterns += getattr(detector, "denylist", ())
    return patterns
