"""Does once, in the resident process, the slow set-up that each hook would otherwise repeat.

Nothing here may depend on a caller's folder, variables or settings, or leave a thread running.
"""

import pkgutil
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from delta_core.base.git.runner import require_git
from delta_core.base.globs import compile_globs
from delta_core.base.record import Record
from delta_core.base.rule_sources import SOURCES, find_source, matches_glob
from delta_core.base.secret_shapes import load_token_patterns
from delta_core.base.text import decode
from delta_core.conversation.journal.codec import validate
from delta_core.errors import DeltaError
from delta_core.model.anthropic.warming import warm_up
from delta_core.review.evidence import flag_patterns
from delta_core.review.judge.questions import estimate_schema_tokens
from delta_core.review.rules.markdown import parse_blocks
from delta_core.settings.config import parse_settings
from delta_core.shell.parse.syntax import read_script

_PACKAGES = (
    "delta_core.base",
    "delta_core.shell.parse",
    "delta_core.shell.permissions",
    "delta_core.model",
    "delta_core.changes",
    "delta_core.review",
    "delta_core.hosts.hooks",
)
_INDENTED_IMPORT = re.compile(r"(?m)^ +(?:from ([\w.]+) import |import ([\w.]+))")
_LATE_IMPORTS_OF_LIBRARIES = (
    "anyio._backends._asyncio",
    "encodings.ascii",
    "encodings.idna",
    "encodings.utf_8_sig",
    "httpcore2",
    "importlib.readers",
    "openai.resources.chat",
)


def preload() -> None:
    """Imports the pipeline and the SDKs, and builds what they build on first use."""
    for name in [*_list_modules(), *_LATE_IMPORTS_OF_LIBRARIES]:
        # A cloud's extra may be missing. A hook that needs it then reports that.
        with suppress(ImportError):
            import_module(name)
    _build_schemas(Record)
    estimate_schema_tokens()
    warm_up()
    _use_parsers()
    with suppress(DeltaError):
        require_git()


def _use_parsers() -> None:
    """Has each parser load its tables and compile its patterns."""
    validate(b'{"type": "message", "text": ""}')
    read_script("true")
    compile_globs(["src/**/*.py"])("src/main.py")
    flag_patterns.suppresses_lint("main.py", "# noqa")
    flag_patterns.addresses_reviewer("")
    load_token_patterns()
    find_source(".cursor/rules/style.mdc")
    for source in SOURCES:
        matches_glob(source.files, "a")
        matches_glob(source.files, "a", ignore_case=True)
    parse_blocks(decode(b"# Style\n\n- Write `plain` code.\n"))
    parse_settings("checks: [{rule: '1', forbid_paths: a}]", "")


def _list_modules() -> list[str]:
    """The modules of the packages that hooks use, and whatever their functions import."""
    names = []
    for package in _PACKAGES:
        folders = import_module(package).__path__
        names += [module.name for module in pkgutil.walk_packages(folders, f"{package}.")]
        for file in Path(folders[0]).rglob("*.py"):
            for found in _INDENTED_IMPORT.finditer(file.read_text(encoding="utf-8")):
                names.append(found[1] or found[2])
    return names


def _build_schemas(base: type[BaseModel]) -> None:
    for model in base.__subclasses__():
        model.model_rebuild(raise_errors=False)
        _build_schemas(model)
