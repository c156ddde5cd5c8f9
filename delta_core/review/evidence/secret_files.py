"""Masks every value in a data file of secrets, such as `.env`, and keeps its keys readable.

In such a file a password may have any name and any shape. No format is parsed, because a diff holds
only some lines: whatever is not clearly a key, a heading or a statement counts as a value.
"""

import re
from posixpath import basename

from delta_core.base.schema.changes import ChangeSet, FileChange
from delta_core.base.secret_shapes import WITHHELD
from delta_core.base.secrets import is_secret_file
from delta_core.changes.snapshots.content import as_text, is_code
from delta_core.changes.snapshots.secret_values import STATEMENT
from delta_core.changes.snapshots.trees import Trees

_VARIABLE = re.compile(r"(?:export )?[A-Z]+(?:_[A-Z0-9]+)*=")
_KEY = re.compile(
    r"""(?:export[ ]|-[ ]+)?
    (?://[^\s=]+:|@[\w-]+:)?  # the registry or scope of a key in `.npmrc`
    [A-Za-z_][\w.-]{0,100}+
    (?:[ \t]+=[ \t]*|=(?!=*$)[ \t]*|:[ \t]*)  # base64 may end in `=`""",
    re.VERBOSE,
)
_NO_VALUE = re.compile(r"""[\s{}\[\](),|>"'-]{0,6}|(?i:true|false|null),?|\$\{\w+\}""")
_HEADING = re.compile(r"\[+[\w. -]+\]+|[\w-]+ \{|-----(?:BEGIN|END) [A-Z ]+-----")
_JSON_PART = re.compile(
    r"""(?P<kept>"(?:\\.|[^"\\])*+"[ ]*[:=]|(?:true|false|null)\b(?![^\s,\]}])|[\s{}\[\],]+)
    |"(?:\\.|[^"\\])*+"|[^\s{}\[\],]+""",
    re.VERBOSE,
)
_CALL = re.compile(r"[a-z_][\w.]*\(.*\);?$")
_COMMAND_SUBSTITUTION = re.compile(r"""["']?(?:\$\([\w./-]+(?: .*)?\)|`[\w./-]+ .*`)["']?""")
_WEB_ADDRESS = re.compile(r"""["']?(https?://)(?:[^/]*@)?([\w.-]+\.[a-z]+)(?![\w.@-]|:\D)""")
_WORDS_OF_CODE = re.compile(r"(?!(?:machine|default|login|password) )[^\s\"{\[#;/]\S*[ (].*")
"""A command or a sentence. The lines of a `.netrc` look like one, and are data."""
_SAMPLED_BYTES = 64 * 2**10


def is_secret_data(file: FileChange, change: ChangeSet, trees: Trees) -> bool:
    """Blocks. Whether a file is, or was before a rename, a file of secrets that is not a script."""
    paths = [path for path in (file.old_path, file.path) if path and is_secret_file(path)]
    if all(is_code(path) or basename(path) == ".envrc" for path in paths):
        return False
    if "100755" in (file.old_mode, file.new_mode) and "." not in basename(paths[0]):
        return False
    entry = trees.leaf(change.before.tree, paths[0]) or trees.leaf(change.after.tree, paths[0])
    if entry and entry.is_file:
        text = as_text(trees.store.read(entry.oid)[:_SAMPLED_BYTES]) or ""
    else:
        text = "\n".join(line.text for line in file.hunks[0].lines) if file.hunks else ""
    return not _reads_as_script(text)


def _reads_as_script(text: str) -> bool:
    """Whether a text has a `#!` line, or more commands or sentences than settings."""
    commands = settings = 0
    for line in text.split("\n"):
        if _VARIABLE.match(line) or _KEY.match(line) or _HEADING.fullmatch(line):
            settings += 1
        elif _WORDS_OF_CODE.fullmatch(line):
            commands += 1
        elif line[:1].isalnum():
            settings += 1
    return text.startswith("#!") or commands > settings


def mask_values(line: str) -> str:
    """Returns a line of such a file without its values and comments.

    A statement stays, so that code can't be hidden from the reviewer by a file's name.
    """
    text = line.strip()
    indent = line[: line.find(text)]
    if _NO_VALUE.fullmatch(text) or _HEADING.fullmatch(text):
        return line
    if variable := _VARIABLE.match(text):
        value = text[variable.end() :]
        is_kept = _NO_VALUE.fullmatch(value) or _COMMAND_SUBSTITUTION.fullmatch(value)
        return line if is_kept else f"{indent}{variable[0]}{_withhold(value)}"
    if key := _KEY.match(text):
        value = text[key.end() :]
        is_statement = key[0].endswith(" = ") and _CALL.match(value)
        if _NO_VALUE.fullmatch(value) or is_statement:
            return line
        return f"{indent}{key[0]}{_withhold(value)}"
    if text.startswith(("#", ";", "//")):
        return f"{indent}{text[0]} {WITHHELD}"
    if text.startswith(("{", "[", '"')):
        return indent + _JSON_PART.sub(lambda part: part["kept"] or WITHHELD, text)
    return line if STATEMENT.search(text) else f"{indent}{WITHHELD}"


def _withhold(value: str) -> str:
    """Returns what stands for a value. A web address keeps its host, as rules often name hosts."""
    address = _WEB_ADDRESS.match(value)
    return f"{address[1]}{address[2]}/{WITHHELD}" if address else WITHHELD
