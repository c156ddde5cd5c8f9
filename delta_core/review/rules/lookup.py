"""Finds the rule that a setting, a case, a command or a flag names."""

import re
from difflib import get_close_matches

from delta_core.base.lookalikes import find_lookalike
from delta_core.base.schema.rulebook import Rule, Rulebook, normalize_phrase
from delta_core.errors import UsageError

_PHRASE_WORDS = range(6, 21)
_ID = re.compile(r"\d+(\.\d+)*")
_ID_IN_OTHER_REPOSITORY = re.compile(r".+:\d+(\.\d+)+")
_FINGERPRINT = re.compile(r"[0-9a-f]{12}")
_NEXT_NAME = re.compile(r"(?P<name>[^\s,]+?)(?P<end>,|:(?!\S)|\s|$)[\s,]*")
_LIST_THEM = "`delta rules` lists the rules and their ids."


class RuleIndex:
    """Finds a rule by its id, its fingerprint, or a phrase that only it has."""

    def __init__(self, rulebook: Rulebook) -> None:
        self._rulebook = rulebook
        self._by_id = {rule.id: rule for rule in rulebook.rules}
        self._aliases: set[str] = set()
        for rule in rulebook.rules:
            self._aliases.update(rule.aliases)
        self._texts = [(rule, normalize_phrase(rule.text)) for rule in self._by_id.values()]

    def find_by_phrase(self, phrase: str) -> list[Rule]:
        """The rules whose text holds the phrase, ignoring case and emphasis."""
        wanted = normalize_phrase(phrase)
        return [rule for rule, text in self._texts if wanted and wanted in text]

    def choose_name(self, rule: Rule) -> str:
        """A name for the rule that outlasts its id, which shifts when the file is edited.

        That is a phrase if there is one, and the id only if another rule reads just the same.
        """
        words = re.sub(r"[*`]", "", rule.text.partition("\n")[0]).split()
        for count in _PHRASE_WORDS:
            phrase = " ".join(words[:count])[:120].rstrip(".,:; ")
            is_unique = any(map(str.isalpha, phrase)) and self.find_by_phrase(phrase) == [rule]
            # The context of a rule in a main file could still outrank this rule's own words.
            if is_unique and self._find_best_matches(normalize_phrase(phrase)) == [rule]:
                return phrase
        if self._rulebook.find(rule.fingerprint) == rule:
            return rule.fingerprint
        in_context = normalize_phrase(f"{rule.context} {rule.text}")
        twins = [one for one, text in self._texts if text == normalize_phrase(rule.text)]
        contexts = [one.context for one in twins]
        if contexts.count(rule.context) == 1 and self._find_best_matches(in_context) == [rule]:
            return in_context
        return rule.id

    def find(self, name: str, named_by: str = "A check") -> Rule:
        """The one rule with this id or phrase. Raises UsageError if there are none or several."""
        name = name.strip()
        if rule := self._by_id.get(name):
            return rule
        is_other_name = name in self._aliases or _FINGERPRINT.fullmatch(name)
        if is_other_name and (rule := self._rulebook.find(name)):
            return rule
        if _ID.fullmatch(name):
            raise UsageError(
                f"{named_by} names rule {name}, but no rule has that id.",
                f"{_LIST_THEM} A table of contents or a banner is no rule.",
            )
        rules = self._find_best_matches(normalize_phrase(name))
        if not rules:
            raise UsageError(
                f'{named_by} names the rule "{name}", but no rule has that id or phrase.',
                self._describe_lookalike(normalize_phrase(name)) or _LIST_THEM,
            )
        if len(rules) > 1:
            ids = ", ".join(rule.id for rule in rules[:10])
            raise UsageError(
                f'{named_by} names the rule "{name}", which is ambiguous: '
                f"{len(rules)} rules have that phrase ({ids}).",
                "Use a longer phrase, or an id.",
            )
        return rules[0]

    def _describe_lookalike(self, wanted: str) -> str:
        """Names a rule whose words only look like the phrase, or returns ""."""
        for rule, text in self._texts:
            if alike := find_lookalike(wanted, f"{normalize_phrase(rule.context)} {text}"):
                return f"Rule {rule.id} looks the same, but has {alike.difference}. Copy its text."
        return ""

    def _find_best_matches(self, wanted: str) -> list[Rule]:
        """The rules that hold a phrase, or only the best of them if they differ in rank.

        Main files rank above other files, and then a rule's own text above its context. So another
        tool's file, or one that a pull brings, never takes a check from its rule. A rule that is
        just the phrase ranks above the rest, so a new rule that mentions it breaks no setting.
        """
        ranked = []
        for rule, text in self._texts:
            in_text, is_whole = wanted in text, wanted == text.rstrip(".,:; ")
            if in_text or (rule.context and wanted in f"{normalize_phrase(rule.context)} {text}"):
                ranked.append(((rule.arrived, rule.secondary, not in_text, not is_whole), rule))
        best = min((rank for rank, _ in ranked), default=None)
        return [rule for rank, rule in ranked if rank == best]


def require_rule(rulebook: Rulebook, name: str, verb: str = "waive") -> Rule:
    """Returns the rule with this id or fingerprint. `verb` says, for the error, what was asked."""
    if rule := rulebook.find(name):
        return rule
    ids = [rule.id for rule in rulebook.rules]
    remedy = "`delta rules` lists the ids."
    if close := get_close_matches(name, ids, n=1):
        remedy = f"Did you mean {close[0]}? {remedy}"
    raise UsageError(f"There is no rule {name!r} to {verb}.", remedy)


def split_rule_ids(rulebook: Rulebook, text: str, verb: str) -> tuple[list[str], str]:
    """Returns the ids that a text starts with, and the rest of it. `verb` is for the error.

    Commas may part the ids. A colon ends them, for words that start like an id.
    """
    ids, rest = [], text.strip()
    while found := _NEXT_NAME.match(rest):
        name = found["name"]
        if _ID_IN_OTHER_REPOSITORY.fullmatch(name) and not rulebook.find(name):
            ids.append(name)
        # A mistyped id is an error, and must not pass for the first of the words.
        elif rulebook.find(name) or ("." in name and _ID.fullmatch(name)):
            ids.append(require_rule(rulebook, name, verb).id)
        else:
            break
        rest = rest[found.end() :]
        if found["end"] == ":":
            break
    return list(dict.fromkeys(ids)), rest


def parse_waiver(rulebook: Rulebook, text: str, command: str = "/waive") -> tuple[list[str], str]:
    """Splits what follows `command` into the rules' ids and the reason, or raises UsageError."""
    ids, reason = split_rule_ids(rulebook, text, "waive")
    if not reason:
        raise UsageError("A waiver needs a rule and a reason.", f"Write: {command} RULE REASON")
    if not ids:
        require_rule(rulebook, reason.split()[0])
    return ids, reason
