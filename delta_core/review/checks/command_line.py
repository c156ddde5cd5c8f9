"""Reading the shell commands that checks run or forbid."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

FILES = "{files}"
MAX_BATCH_BYTES = 100_000

_PLACEHOLDER = re.compile(r"""(["']?)\{files\}\1""")
_PIECES = re.compile(r"""\\.|\$\(|["'()]|\0""", re.S)
_PYTHON = ("pyproject.toml", "setup.cfg", "tox.ini")
_ESLINT = tuple(f"eslint.config.{end}" for end in ("js", "mjs", "cjs", "ts"))
_CONFIGURATION = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "rake": ("Rakefile",),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
    "deno": ("deno.json",),
    "eslint": (*_ESLINT, ".eslintrc", ".eslintrc.js", ".eslintrc.json", ".eslintignore"),
    "prettier": (".prettierrc", ".prettierrc.json", ".prettierignore"),
    "biome": ("biome.json", "biome.jsonc"),
    "tsc": ("tsconfig.json",),
    "jest": ("jest.config.js", "jest.config.ts"),
    "vitest": ("vitest.config.js", "vitest.config.ts"),
    "pytest": (*_PYTHON, "pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py"),
    "ruff": ("pyproject.toml", "ruff.toml", ".ruff.toml"),
    "mypy": (*_PYTHON, "mypy.ini", ".mypy.ini"),
    "flake8": (*_PYTHON, ".flake8"),
    "pylint": (*_PYTHON, ".pylintrc"),
    "pyright": ("pyproject.toml", "pyrightconfig.json"),
    **dict.fromkeys(("black", "isort", "tox"), _PYTHON),
    "nox": ("noxfile.py",),
    "pre-commit": (".pre-commit-config.yaml",),
    "cargo": ("Cargo.toml", "clippy.toml", "rustfmt.toml"),
    "golangci-lint": (".golangci.yml", ".golangci.yaml"),
    "rubocop": (".rubocop.yml",),
    "shellcheck": (".shellcheckrc",),
}


def build_script(command: str) -> str:
    """The command with `{files}` as the shell's arguments, so no name is ever read as syntax."""
    marked = _PLACEHOLDER.sub("\0", command)
    inside = [""]
    for piece in _PIECES.findall(marked):
        top = inside[-1]
        if piece == "\0" and top in ('"', "'"):
            raise ValueError(f"{FILES} stands inside a quoted text")
        if piece == {"$(": ")", "(": ")"}.get(top, top):
            inside.pop()
        elif (piece == "$(" and top != "'") or (piece in ('"', "'", "(") and top not in ('"', "'")):
            inside.append(piece)
    return marked.replace("\0", '"$@"')


def split_into_batches(paths: Sequence[str]) -> Iterator[list[str]]:
    """The paths as arguments that are no options, in groups that fit on a command line."""
    batch: list[str] = []
    size = 0
    for path in paths:
        cost = len(path.encode(errors="replace")) + 12
        if batch and size + cost > MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
        if path[0] in "-+@":
            path = f"./{path}"
        batch.append(path)
        size += cost
    yield batch


def find_files_used(command: str, root: Path) -> Iterator[str]:
    """The project's files that a command names, and those that configure the tools it names."""
    # Imported late, to keep pattern checks quick.
    from delta_core.shell.parse.syntax import read_script
    from delta_core.shell.parse.words import word_texts

    parsed = read_script(command)
    inputs = [redirect.target.text for redirect in parsed.redirects if not redirect.writes]
    for words in [*(word_texts(one.written) for one in parsed.commands), inputs]:
        for before, word in zip(["", *words], words, strict=False):
            yield from _CONFIGURATION.get(posixpath.basename(word), ())
            name = word.rpartition("=")[2]
            module = name.replace(".", "/")
            names = (f"{module}.py", f"{module}/__main__.py") if before == "-m" else (name,)
            for path in map(posixpath.normpath, names):
                if not path.startswith(("/", "../")) and posixpath.isfile(root / path):
                    yield path
