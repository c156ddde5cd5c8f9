"""One request as events, in stretches that end where something is worth looking at."""

from pathlib import Path

from delta_core import events as e
from delta_core.base.schema.changes import ChangeSet, FileChange, Hunk, Line, Snapshot
from delta_core.base.schema.command_result import PipedCommand
from delta_core.base.schema.plan import parse_plan
from delta_core.base.schema.report import Finding, Report, RuleResult, SectionResult
from delta_core.base.schema.rulebook import Rule, Rulebook, Section
from delta_core.base.schema.tokens import Tokens
from delta_core.base.schema.tool_calls import Action, Edit
from delta_core.conversation.flow.stall import offer_to_set_aside
from delta_core.review.checks.suite import CheckSuite
from delta_core.review.report.scoring import build_report
from delta_core.review.rules.levels import apply_levels
from delta_core.settings import Check, LevelEntry, Models

WORK_DIR = "/projects/shop"
REQUEST = "Add percentage discounts to the order total."
_RULES = {
    "Money": ["Amounts are whole cents. Never use floats.", "Round in the customer's favour."],
    "Code": ["Reject bad arguments with a ValueError.", "Never call print in library code."],
    "Tests": ["New behaviour comes with a test."],
}
RULEBOOK = Rulebook(
    sources=["AGENTS.md"],
    sections=[
        Section(
            id=str(s),
            title=title,
            rules=[
                Rule(id=f"{s}.{r}", text=text, path="AGENTS.md", line=5 * s + r - 3)
                for r, text in enumerate(texts, 1)
            ],
        )
        for s, (title, texts) in enumerate(_RULES.items(), 1)
    ],
)
SETUP = e.Configured(
    work_dir=WORK_DIR,
    guidelines=["AGENTS.md"],
    bundled=False,
    rule_count=5,
    check_count=1,
    agent="built-in",
    models=Models(agent="claude-sonnet-5-6", reviewer="claude-sonnet-5-6", fast="claude-haiku-5-5"),
    permissions="ask",
)
OLD = 'def total(prices):\n    """The total, in cents."""\n    return sum(prices)\n'
NEW = (
    'def total(prices, off=0):\n    """The total, in cents."""\n    print("off:", off)\n'
    "    return sum(prices) * (100 - off) // 100\n"
)


def suite():
    return CheckSuite([Check(rule="2.2", forbid_added=r"print\(")], RULEBOOK, Path(WORK_DIR))


def _added(text, first=1):
    return [Line(kind="added", text=line, new=n) for n, line in enumerate(text.splitlines(), first)]


_old, _new = OLD.splitlines(), _added(NEW)
_LINES = [
    Line(kind="removed", text=_old[0], old=1),
    _new[0],
    Line(kind="context", text=_old[1], old=2, new=2),
    Line(kind="removed", text=_old[2], old=3),
    *_new[2:],
]
_TEST = "from orders import total\n\n\ndef test_discount():\n    assert total([999], 10) == 899\n"
CHANGE = ChangeSet(
    before=Snapshot(tree="a"),
    after=Snapshot(tree="b"),
    files=[
        FileChange(path="orders.py", status="modified", hunks=[Hunk(lines=_LINES)]),
        FileChange(path="test_orders.py", status="added", hunks=[Hunk(lines=_added(_TEST))]),
    ],
)


def failure(rule_id, score, reason, fix, line=None, by="model"):
    quote = NEW.splitlines()[line - 1] if line else ""
    findings = [Finding(path="orders.py", line=line, quote=quote, verified=True)] if line else []
    return RuleResult(
        id=rule_id, state="scored", score=score, reason=reason, fix=fix, findings=findings, by=by
    )


def review(subject, number, *failures):
    failed = {rule.id: rule for rule in failures}
    sections, outline = [], []
    for section in RULEBOOK.sections:
        results = (
            failed.get(r.id, RuleResult(id=r.id, state="scored", score=5)).model_copy(
                update={"text": r.text}
            )
            for r in section.rules
        )
        rules, names = list(results), {"id": section.id, "title": section.title}
        score = sum(rule.score for rule in rules) / len(rules)
        sections.append(SectionResult(**names, score=score, passed=score == 5, rules=rules))
        outline.append(e.SectionOutline(**names, rule_ids=[rule.id for rule in rules]))
    status, summary = ("rejected", "Rejected") if failures else ("approved", "Approved: 5 scored")
    report = Report(status=status, summary=summary, sections=sections)
    stage = f"{subject}-review"
    return [
        e.StageStarted(stage=stage, attempt=number, limit=5 if subject == "plan" else None),
        e.ReviewStarted(subject=subject, round=number, sections=outline),
        e.VerdictsArrived(subject=subject, rules=report.rules[:3]),
        spent(stage, 0.004),
        e.Reviewed(subject=subject, round=number, report=report),
    ]


def spent(stage, dollars):
    tokens = Tokens(input_tokens=900, output_tokens=400, cache_read_tokens=3100)
    return e.Spent(stage=stage, model="claude-sonnet-5-6", tokens=tokens, cost_usd=dollars)


def plan(attempt, first_step):
    steps = "".join(f"  - title: {t}\n" for t in (first_step, "Test a discount", "Run the tests"))
    parsed, text = parse_plan(f"goal: Let total() take a discount\nsteps:\n{steps}")
    return [spent("plan", 0.012), e.PlanProposed(plan=parsed, yaml=text, attempt=attempt)]


def call(call_id, action, output="", exit_code=None, duration_ms=3):
    finished = {"output": output, "exit_code": exit_code, "duration_ms": duration_ms}
    return [
        e.ToolStarted(call_id=call_id, action=action),
        e.ToolFinished(call_id=call_id, state="failed" if exit_code else "done", **finished),
    ]


def asking(action, *always, **more):
    asked = e.PermissionAsked(call_id="asked", action=action, always=list(always), **more)
    return [e.ToolStarted(call_id="asked", action=action), asked]


def command(line, **more):
    return Action(tool="session_exec", kind="execute", title=line, command=line, **more)


def read(name):
    return Action(tool="read_file", kind="read", title=f"Read {name}", paths=[f"{WORK_DIR}/{name}"])


READ = read("orders.py")
EDIT = Action(
    tool="edit_file",
    kind="edit",
    title="Edit orders.py",
    edit=Edit(path=f"{WORK_DIR}/orders.py", old=OLD, new=NEW),
)
TESTS = command("python -m pytest -q tests/")
FLOATS = failure("1.1", 2, "Step 1 makes the total a float.", "Use integer arithmetic.")
UNCHECKED = failure("2.1", 2, "150 gives a negative total.", "Raise unless it is 0 to 100.", 4)
PRINTS = failure("2.2", 1, "An added line calls print.", "Remove it.", 3, by="check")

EXPLORING = [
    e.StageStarted(stage="triage"),
    spent("triage", 0.0002),
    e.StageStarted(stage="plan"),
    e.AgentMessage(text="I'll look at how totals work first."),
    *call("read", READ, OLD),
    e.ContextUsed(tokens=24_000, window=200_000),
]
PLANNING = [*EXPLORING, e.TextDelta(text="`total` just **sums** the prices, so the discount")]
PLAN_REJECTED = [*EXPLORING, *plan(1, "Multiply by 1 - off / 100.0"), *review("plan", 1, FLOATS)]
EXECUTING = [
    *PLAN_REJECTED,
    e.StageStarted(stage="plan", attempt=2),
    *plan(2, "Discount in whole cents"),
    *review("plan", 2),
    e.StageStarted(stage="execute"),
    e.PlanProgress(step=1, state="in_progress"),
]
WORKED = [
    *EXECUTING,
    *call("edit", EDIT, "Edited orders.py."),
    *(e.PlanProgress(step=step, state="done") for step in (1, 2, 3)),
    *call("tests", TESTS, "..\n2 passed", exit_code=0, duration_ms=1400),
    spent("execute", 0.031),
]
WORK_REJECTED = [*WORKED, *review("work", 1, UNCHECKED, PRINTS)]
REPLY = """\
`total` now takes a discount:

```python
total([250, 749], off=10)  # 899
```

- It works in **whole cents**.
- A bad discount raises `ValueError`.
"""
APPROVED = [
    *WORK_REJECTED,
    e.StageStarted(stage="execute"),
    e.AgentMessage(text=REPLY),
    *review("work", 2),
    e.Result(
        status="approved",
        summary="Approved: 4 scored, 1 by checks, 0 N/A",
        counts="4 scored, 1 by checks, 0 N/A",
        text=REPLY,
    ),
]
_LONG = Edit(path=f"{WORK_DIR}/rates.py", old=None, new="".join(f"R{n} = {n}\n" for n in range(40)))
_PIPED = call("piped", command("pytest | tail -9"), "a\n" * 8 + "1 failed\n[exit code 0]", 0)
_PIPED[1].pipe_failures = [PipedCommand(command="pytest", exit_code=1)]
BUSY = [
    *EXECUTING,
    *call("r1", READ),
    *call("r2", read("tax.py")),
    *call("r3", Action(tool="search", kind="search", title="Search . for total")),
    *call("long", Action(tool="write_file", kind="edit", title="Create rates.py", edit=_LONG)),
    *_PIPED,
]
CAVEATS = ["No tests ran since the last edit.", "Not seen: vendor/lib (it could not be read)"]
_QUALIFIED = review("work", 1)
_QUALIFIED[-1].report.sections[0].rules[0].reused = True
for _rule in (*_QUALIFIED[-1].report.sections[1].rules, _QUALIFIED[-1].report.rules[1]):
    _rule.state, _rule.score = "not_applicable", None
_QUALIFIED[-1].report.sections[1].score = None
QUALIFIED = [
    *WORKED,
    *_QUALIFIED,
    e.Result(
        status="approved",
        summary="Approved: 2 scored; not seen: vendor/lib",
        counts="2 scored",
        caveats=CAVEATS,
    ),
]
PLAN_APPROVAL = e.QuestionAsked(
    kind="plan",
    text="The plan passed review. Carry it out?",
    choices=[
        e.Choice(id="accept", label="Accept"),
        e.Choice(id="stop", label="Stop"),
        e.Choice(id="guide", label="Plan again", prompt="What should change?"),
    ],
)
ESCALATION = [
    *EXPLORING,
    *plan(5, "Multiply by 1 - off / 100.0"),
    *review("plan", 5, FLOATS),
    e.StageStarted(stage="infer"),
    e.QuestionAsked(
        kind="escalation",
        text="May a discount give fractions of a cent?",
        detail="The plan fails rule 1.1.",
        shortcuts=offer_to_set_aside(["1.1"]),
        total=2,
    ),
]
_CHOICES = [
    e.Choice(id="continue", label="Go on"),
    e.Choice(id="guide", label="Give guidance", prompt="What should the agent do?"),
    e.Choice(id="stop", label="Stop"),
    *offer_to_set_aside(["2.1", "2.2"]),
]
STALL = e.QuestionAsked(kind="stall", text="Rule 2.1 has failed 10 rounds.", choices=_CHOICES)
FAILED = [
    *EXPLORING,
    e.Retrying(stage="plan", reason="The API is overloaded", wait_seconds=4, attempt=1, limit=6),
    e.Result(status="failed", summary="Failed", text="The API refused the key. Check it."),
]
LEVELLED = apply_levels(
    RULEBOOK, [LevelEntry(rule="1.2", level="warn"), LevelEntry(rule="3.1", due="publish")]
)
ROUNDS = failure("1.2", 3, "A half cent is not explained.", "Say how it rounds.", 1)
UNTESTED = failure("3.1", 2, "No test has a discount over 100.", "Add one for off=150.")


def review_with_levels(number, *failures):
    results = {rule.id: rule for rule in review("work", number, *failures)[-1].report.rules}
    report = build_report("work", LEVELLED, results, may_wait=["3.1"])
    return [
        e.StageStarted(stage="work-review", attempt=number),
        e.Reviewed(subject="work", round=number, report=report),
        e.Owed(rules=[rule for rule in report.failures if rule.owed]),
    ]


EACH_LEVEL = [*WORKED, *review_with_levels(1, ROUNDS, UNCHECKED, UNTESTED)]
_DEFERRED = review_with_levels(2, ROUNDS, UNTESTED)
DEFERRED = [
    *EACH_LEVEL,
    *_DEFERRED,
    e.Result(status="deferred", summary=_DEFERRED[1].report.summary, owed=["3.1"], pending=True),
]
