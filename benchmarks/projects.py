"""Generated projects: guidelines of any length, and source files of an ordinary size."""

from pathlib import Path

from benchmarks.timing import run

USUAL_RULES = 120
_SECTION_RULES = 12
_FUNCTIONS = 20
_PARTS = ("billing", "search", "storage", "accounts", "reports", "mail", "the scheduler")
_RULE_TEMPLATES = (
    "Every public function in {} has a docstring that says what it returns and what it raises.",
    "Never call `print` in {}. Use the module's logger, and keep secrets out of its messages.",
    "A change to {} comes with a test that fails without it.",
    "In {}, catch only the exceptions that you can handle, and never swallow one in silence.",
    "Keep SQL in {} inside the repository classes, with bound parameters and no string building.",
    "Times in {} are timezone-aware and stored in UTC.",
    "Do not add a dependency to {} without noting its licence and the reason in the commit.",
    "Functions in {} stay under fifty lines and take at most five arguments.",
    "Settings for {} come from `config.py`, and never straight from the environment.",
    "When the interface of {} changes, update its page under `docs/` in the same commit.",
    "Network calls in {} have a timeout, and retry only what is safe to repeat.",
)
CHECKS = r"""
checks:
  - {rule: "1.2", forbid_added: 'print\(', files: "src/**"}
  - {rule: "1.4", forbid_added: 'except:', files: "**/*.py"}
  - {rule: "1.5", forbid_code: "eval($$$)", language: python}
  - {rule: "1.7", forbid_paths: "requirements.txt"}
  - {rule: "1.10", when_changed: "api/**", require_changed: "docs/**"}
"""


def guidelines_text(count: int) -> str:
    """Return the text of an AGENTS.md with `count` numbered rules."""
    lines = []
    for number in range(count):
        section, place = divmod(number, _SECTION_RULES)
        if not place:
            lines += ["", f"# {section + 1}. Conventions, part {section + 1}", ""]
        rule = _RULE_TEMPLATES[number % len(_RULE_TEMPLATES)].format(_PARTS[number % len(_PARTS)])
        lines.append(f"- {section + 1}.{place + 1}: {rule}")
    return "\n".join([*lines, ""])


def module_path(number: int) -> str:
    """Return the path of the source file with this number."""
    return f"src/orders_{number}.py"


def module_text(number: int, version: int = 0) -> str:
    """Return a source file of 100 lines. Two versions differ in one line of every five."""
    return "".join(
        f"def total_{number}_{n}(order, discount=0):\n"
        f'    """The price of order kind {n}, in cents, after its discount."""\n'
        f"    price = sum(line.price * line.count for line in order.lines)\n"
        f"    return price - discount + {version * 100 + n}  # fee {n}.\n\n"
        for n in range(_FUNCTIONS)
    )


def write(root: Path, path: str, text: str) -> None:
    """Write a file of the project, and make its folder."""
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)


def create_project(
    root: Path, *, rules: int = USUAL_RULES, modules: int = 100, checks: str = ""
) -> Path:
    """Create a committed repository with guidelines, source files and, if given, checks."""
    write(root, "AGENTS.md", guidelines_text(rules))
    if checks:
        write(root, ".delta.yaml", checks)
    for number in range(modules):
        write(root, module_path(number), module_text(number))
    return init_repository(root)


def init_repository(root: Path) -> Path:
    """Make the folder a repository with all of its files in one commit."""
    run("git", "init", "-q", "-b", "main", "--template=", cwd=root)
    # Straight into a pack, as in a clone.
    run("git", "-c", "core.bigFileThreshold=1", "add", "-A", cwd=root)
    run("git", "commit", "-q", "-m", "Start", cwd=root)
    return root


def edit_modules(root: Path, files: int) -> Path:
    """Edit the first `files` source files, and leave the edits uncommitted."""
    for number in range(files):
        write(root, module_path(number), module_text(number, version=1))
    return root
