"""An audit as a table with bars, which reads the same with and without colour."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.text import Text

from delta_core.base.schema.report import ReportStatus
from delta_core.base.text import escape_ci_commands, format_dollars, pluralize
from delta_core.review.audit.tally import CommitOutcome, RuleTally, Tally
from delta_core.review.untrusted_text import flatten
from delta_tui.render.figures import draw_bar, format_tokens

MOST_ROWS = 10
_BAR_WIDTH = 10
_NARROWEST = 60
_STATUS_STYLES: dict[ReportStatus, str] = {
    "rejected": "red",
    "unreviewed": "yellow",
    "approved": "green",
    "checks_passed": "green",
    "empty": "dim",
}


def print_audit(tally: Tally, *, everything: bool) -> None:
    """Prints the audit on stdout. Unless `everything` is set, long lists are cut short."""
    console = Console(file=sys.stdout, highlight=False)
    console.width = max(_NARROWEST, console.width)
    most_rows = None if everything else MOST_ROWS
    table = _Table(tally, console, most_rows)
    blocks = [Text("\n").join(lines) for lines in table.list_blocks() if lines]
    console.print(Text("\n\n").join(blocks), no_wrap=True, overflow="ellipsis")


class _Table:
    """Lays out the blocks of an audit, each as a list of lines."""

    def __init__(self, tally: Tally, console: Console, most: int | None) -> None:
        """`most` is the longest list to show. None shows every row."""
        self._tally = tally
        self._console = console
        self._most = most
        self._rules = list(tally.rules.values())
        self._id_width = max(len(rule_id) for rule_id in ("Rule", *tally.rules))

    def list_blocks(self) -> Iterator[list[Text]]:
        tally = self._tally
        if not tally.total:
            yield [Text("There are no commits to audit.")]
            return
        if tally.done:
            yield self._draw_rules()
            yield self._list_rules(
                "Probably stale or misread",
                "Half the commits that they apply to, or more, break them. See `delta adopt`.",
                [rule for rule in self._rules if rule.may_be_stale],
            )
            yield self._list_rules(
                "Worth a check",
                "They fail often and have no check. `delta rules suggest` drafts checks.",
                [rule for rule in self._rules if rule.needs_check],
            )
        if any(rule.applied for rule in self._rules) or tally.count_statuses()["approved"]:
            yield self._list_rules(
                "Never applied",
                "Nothing in these commits bore on them, or no diff can show them.",
                tally.list_never_applied(),
            )
        yield self._list_rejected()
        yield self._list_unreviewed()
        yield self._summarize()

    def _draw_rules(self) -> list[Text]:
        applied = [rule for rule in self._rules if rule.applied]
        applied.sort(key=lambda rule: (-rule.failed, -rule.failed / rule.applied, -rule.applied))
        if not applied:
            return []
        shown = applied
        if self._most is not None:
            # Every rule that failed is shown, however many there are.
            failing = sum(rule.failed > 0 for rule in applied)
            shown = applied[: max(self._most, failing)]
        lines = [Text(f"{'Rule':<{self._id_width}}  Applied  Failed", "bold")]
        for rule in shown:
            lines += self._draw_rule(rule)
        if rest := len(applied) - len(shown):
            lines.append(Text(f"and {rest:,} more that never failed (--all shows them)", "dim"))
        return lines

    def _draw_rule(self, rule: RuleTally) -> Iterator[Text]:
        share = rule.failed / rule.applied
        bar = Text(draw_bar(share, _BAR_WIDTH), "dim")
        bar_colour = "red" if share >= 0.5 else "yellow"
        bar.highlight_words(["█"], f"not dim {bar_colour}")
        share_style = "" if rule.failed else "green"
        level = "[warn] " if rule.level == "warn" else ""
        yield Text.assemble(
            (f"{_flatten(rule.id):<{self._id_width}}", "bold"),
            f"  {rule.applied:>7,}  {rule.failed:>6,}  ",
            bar,
            (f" {share:>4.0%}  ", share_style),
            level,
            _flatten(rule.text),
        )
        if example := rule.example:
            words = _flatten(f"{example.place} {example.quote or example.reason}")
            if rule.context:
                words += f" (under: {_flatten(rule.context)})"
            yield Text(f"{'':<{self._id_width}}  └ {example.commit[:7]} {words}", "dim")

    def _list_rules(self, title: str, advice: str, rules: Sequence[RuleTally]) -> list[Text]:
        rows = []
        for rule in rules:
            rows.append(Text(f"  {_flatten(rule.id):<{self._id_width}}  {_flatten(rule.text)}"))
        return self._make_list(title, rows, advice)

    def _list_rejected(self) -> list[Text]:
        rejected = [outcome for outcome in self._tally.commits if outcome.failed]
        ids = [_flatten(" ".join(outcome.failed)) for outcome in rejected]
        width = min(max(map(len, ids[: self._most]), default=0), self._console.width // 3)
        rows = []
        for outcome, failed in zip(rejected, ids, strict=True):
            broken = Text(failed, "red")
            broken.truncate(width, overflow="ellipsis", pad=True)
            subject = _flatten(outcome.subject)
            rows.append(Text.assemble(f"  {outcome.commit[:7]}  ", broken, f"  {subject}"))
        return self._make_list("Rejected commits", rows)

    def _list_unreviewed(self) -> list[Text]:
        by_reason: dict[str, list[CommitOutcome]] = {}
        for outcome in self._tally.commits:
            if outcome.reason:
                by_reason.setdefault(outcome.reason, []).append(outcome)
        lines = [Text("Not fully judged", "bold")] if by_reason else []
        for reason, outcomes in by_reason.items():
            rows = [Text(f"  {each.commit[:7]}  {_flatten(each.subject)}") for each in outcomes]
            lines += self._shorten(rows)
            lines += self._wrap(reason, "yellow", indent=4)
        return lines

    def _summarize(self) -> list[Text]:
        tally, usage = self._tally, self._tally.usage
        counts, commits = tally.count_statuses(), pluralize(tally.total, "commit")
        judged = commits if tally.done == tally.total else f"{tally.done:,} of {commits}"
        parts = []
        for status, style in _STATUS_STYLES.items():
            if counts[status]:
                parts.append(Text(f"{counts[status]:,} {tally.describe_status(status)}", style))
        statuses = Text(", ").join(parts)
        statuses.highlight_regex(r"[\d,]+ not checked", "yellow")
        notes = []
        if warned := sum(bool(outcome.warned) for outcome in tally.commits):
            notes.append(f"{pluralize(warned, 'commit')} broke a rule that only warns.")
        if usage.input_tokens:
            cost = "unknown price" if usage.unpriced_models else format_dollars(usage.cost_usd)
            read, written = format_tokens(usage.input_tokens), format_tokens(usage.output_tokens)
            notes.append(f"Cost: {cost}; {read} tokens in, {written} out.")
        if tally.checks_only and (unchecked := sum(not rule.has_check for rule in self._rules)):
            notes.append(
                f"Not judged, for want of a check: {pluralize(unchecked, 'rule')}. "
                "`delta rules suggest` drafts checks."
            )
        if tally.done < tally.total and not tally.checks_only:
            notes.append("Run the same command to go on. The verdicts so far are stored.")
        headline = Text.assemble((f"Audited {judged}", "bold"))
        if counts:
            headline = Text.assemble(headline, ": ", statuses)
        lines = [headline]
        for note in notes:
            lines += self._wrap(note, "")
        return lines

    def _make_list(self, title: str, rows: Sequence[Text], advice: str = "") -> list[Text]:
        if not rows:
            return []
        lines = [Text.assemble((title, "bold"), f" ({len(rows):,})")]
        if advice:
            lines += self._wrap(advice, "dim")
        return lines + self._shorten(rows)

    def _shorten(self, rows: Sequence[Text]) -> list[Text]:
        shown = list(rows[: self._most])
        if rest := len(rows) - len(shown):
            shown.append(Text(f"  and {rest:,} more (--all shows them)", "dim"))
        return shown

    def _wrap(self, text: str, style: str, indent: int = 0) -> Iterable[Text]:
        lines = Text(_flatten(text)).wrap(self._console, self._console.width - indent - 1)
        return [Text(" " * indent + _flatten(line.plain), style) for line in lines]


def _flatten(text: str) -> str:
    """Return outside text as one line, which neither a terminal nor a CI runner obeys."""
    return escape_ci_commands(flatten(text))
