"""What Claude Code and Codex do in the demo's shop, told through Delta's real hooks."""

from pathlib import Path

import yaml

from delta_tui.control import demo
from tests.hosts.hooks.agent import Claude
from tests.support.replies import verdicts
from tests.support.repo import Repo

REQUEST = "Add percentage discounts to the order total"
FIRST_TRY = '''\
def total(prices: list[int], percent_off: int = 0) -> int:
    """The order's total, in cents, less a discount."""
    print("discount:", percent_off)
    return round(sum(prices) * (1 - percent_off / 100))
'''
REVISED = '''\
def total(prices: list[int], percent_off: int = 0) -> int:
    """The order's total, in cents, less a discount."""
    return sum(prices) * (100 - percent_off) // 100
'''
_FLOAT = "(1 - percent_off / 100)"


class Codex(Claude):
    def make_payload(self, event, **fields):
        return super().make_payload(event, turn_id="turn", **fields)


def make_shop(path):
    repo = Repo(path)
    script = yaml.safe_load((Path(demo.__file__).parent / "script.yaml").read_text())
    for name, text in script["files"].items():
        repo.write(name, text)
    repo.git("config", "user.name", "Delta demo")
    repo.git("config", "user.email", "demo@example.invalid")
    repo.commit("Start")
    return repo


def judge(seen):
    """Objects to the float for as long as it is there."""
    scores = {"4.1": None} | ({} if "// 100" in seen.text else {"1.1": 2})
    finding = {"path": "orders.py", "line": 4, "quote": _FLOAT}
    words = {"reason": "The discount is worked out as a float.", "fix": "Divide with // instead."}
    return verdicts(scores, findings=[finding], **words)(seen)


def answer_a_question(repo):
    codex = Codex(repo, "question")
    codex.prompt("Where is tax added?")
    codex.stop()
    return codex


def make_first_try(repo, changelog=True):
    claude = Claude(repo)
    claude.prompt(REQUEST)
    claude.write("orders.py", FIRST_TRY)
    if changelog:
        claude.write("CHANGELOG.md", "# Changes\n\n- `total` takes a discount.\n")
    _run_tests(claude)
    return claude


def revise(claude):
    claude.write("orders.py", REVISED)
    _run_tests(claude)


def _run_tests(claude):
    call = {"tool_name": "Bash", "tool_input": {"command": "python -m unittest"}}
    call["tool_use_id"] = f"tests_{next(claude._ids)}"
    claude.fire("PreToolUse", **call)
    claude.fire("PostToolUse", **call, tool_response={"stdout": "OK"})
