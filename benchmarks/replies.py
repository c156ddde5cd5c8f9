"""What the scripted model says in each task."""

import json
from collections.abc import Callable
from typing import Any

from benchmarks.projects import module_path
from tests.support.replies import call, calls, data, say

Reviewer = Callable[[Any], Any]
"""Makes the reply to a review request that the loopback API has received."""
FIX_REQUEST = "The fee in total_7_3 should be 4 cents, not 3. Fix it."
_PLAN = """\
```yaml
goal: "Orders are charged the right fee"
steps:
  - title: "Correct the fee and check that the module still loads"
    files: ["src/orders_7.py"]
```"""
_FINAL_REPLY = "I corrected the fee in `src/orders_7.py`, and checked that the module still loads."
EDITS = data({"kind": "edits"})
READY = data({"reason": "The fee is fixed and checked.", "state": "ready"})
_APPLIES_EVERY = 8
"""One rule in this many applies to a change."""
_PARAGRAPHS = """\
## How order kind {n} is priced

The total is the sum of **price times count** over the order's lines, less the discount. The fee is
added last, in `total_{n}`, so a discount never reduces it.

- Prices are whole cents, so nothing is rounded.
- A negative total is possible, and the *caller* has to refuse it.

```python
def total_{n}(order, discount=0):
    return sum(line.price * line.count for line in order.lines) - discount + {n}
```

"""


def review_with_ranges(seen: Any) -> Any:
    """Review as the prompt asks: name the rules that pass, and give the rest as ranges."""
    ids, ranges = seen.rule_ids, list[str]()
    for applying in range(0, len(ids), _APPLIES_EVERY):
        others = ids[applying + 1 : applying + _APPLIES_EVERY]
        ranges += [f"{others[0]}..{others[-1]}"] if len(others) > 1 else others
    return _group_verdicts(ids[::_APPLIES_EVERY], ranges)


def review_with_every_id(seen: Any) -> Any:
    """Review with one entry for the rules that pass and one for the rest, naming every id."""
    applying = seen.rule_ids[::_APPLIES_EVERY]
    return _group_verdicts(applying, [i for i in seen.rule_ids if i not in applying])


def _group_verdicts(passing: list[str], others: list[str]) -> Any:
    entries: list[dict[str, Any]] = [
        {"ids": passing, "reason": "The change complies.", "score": 5},
        {"ids": others, "reason": "Not touched by this change.", "score": None},
    ]
    return data({"verdicts": [entry for entry in entries if entry["ids"]]})


REVIEWERS = {"ranges": review_with_ranges, "every id": review_with_every_id}


def fail_for_printing(reviewer: Reviewer) -> Reviewer:
    """Return a reviewer that fails the first rule it is asked about, and is otherwise the same."""

    def review(seen: Any) -> Any:
        failed, entries = seen.rule_ids[0], json.loads(reviewer(seen).text)["verdicts"]
        entries[0]["ids"].remove(failed)
        failure = {
            "ids": [failed],
            "reason": "`instalments` prints its result, which its docstring does not say.",
            "score": 2,
            "fix": "Remove the call to `print`.",
            "findings": [{"path": module_path(7), "line": 108, "quote": "print(parts)"}],
        }
        return data({"verdicts": [failure, *(entry for entry in entries if entry["ids"])]})

    return review


def fix_steps() -> list[Any]:
    """Return the agent's replies for a small fix: search, read, edit, check, report."""
    path = module_path(7)
    return [
        call("search", pattern="def total_7_3"),
        call("read_file", path=path),
        call("edit_file", path=path, old="+ 3  # fee 3.", new="+ 4  # fee 3."),
        call("session_exec", command=f"python3 {path}"),
        say(_FINAL_REPLY),
    ]


def long_steps(count: int, fee: int = 3) -> list[Any]:
    """Read, edit and check one module after another. A step in three has a line of narration."""
    steps = []
    for number in range(count // 3 + 1):
        path, old = module_path(number), f"+ {fee}  # fee {fee}."
        narration = f"Next is `{path}`, which charges the same fee."
        steps += [
            calls(("read_file", {"path": path}), text=narration),
            call("edit_file", path=path, old=old, new=f"+ {fee + 1}  # fee {fee}."),
            call("session_exec", command=f"python3 {path}"),
        ]
    return [*steps[: count - 1], say(_FINAL_REPLY)]


def script_task(api: Any, steps: list[Any], reviewer: Reviewer = review_with_every_id) -> None:
    """Script a request that passes both reviews. Steps before the first edit are in planning."""
    first_edit = next(n for n, step in enumerate(steps) if step.calls[0][0] == "edit_file")
    api.on("triage", EDITS)
    api.on("plan", *steps[:first_edit], say(_PLAN))
    api.on("execute", *steps[first_edit:])
    api.on("readiness", READY)
    api.always("plan-review", reviewer)
    api.always("work-review", reviewer)


def script_small_task(api: Any, steps: list[Any], reviewer: Reviewer) -> None:
    """Script a request that triage finds too small to plan, and that passes its review."""
    api.on("triage", data({"kind": "edits", "needs_plan": False}))
    api.on("execute", *steps)
    api.on("readiness", READY)
    api.always("work-review", reviewer)


def script_answer(api: Any, sections: int, ending: str) -> None:
    """Script a question whose Markdown answer has about 100 tokens a section."""
    api.on("triage", data({"kind": "read_only"}))
    api.always("plan", call("search", pattern="def total"))  # Sent early, and discarded.
    api.on("answer", say("".join(_PARAGRAPHS.format(n=n) for n in range(sections)) + ending))
