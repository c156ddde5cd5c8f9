"""Finds the documents that rules link to, and reads them so that they are pinned with the rules."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from urllib.parse import unquote

from delta_core.base.schema.rulebook import Rule, Rulebook, SkippedFile, UnreadableFile
from delta_core.base.text import replace_surrogates
from delta_core.errors import UsageError
from delta_core.review.rules.markdown import FENCED_CODE, PROSE_SUFFIX
from delta_core.review.rules.trees import Tree, is_reachable, leaves_tree, read_text
from delta_core.review.rules.web_pages import find_web_pages, warn_of_web_pages

MAX_DOCUMENT_CHARS = 2_000_000
"""For all linked documents together, since every change stores them."""

_IS_PROSE = re.compile(rf".*{PROSE_SUFFIX}", re.I)
_HAS_SUFFIX = re.compile(PROSE_SUFFIX, re.I)
_URL = re.compile(r"\b[a-z]{2,10}://[^\s)>]+|\bmailto:\S+")
_LINK = re.compile(
    r"\]\(\s*(?:mdc:)?(?:<([^<>\n]+)>|((?:[^\s()]|\([^\s()]*\))+))|#\[\[file:([^\]\n]+)\]\]"
    r"|href=[\"']([^\"'\n]+)"
)
_DEFINITION = re.compile(r"\[([^\[\]\n]+)\]:\s*<?([^\s<>]+)")
_LABEL = re.compile(r"\[([^\[\]\n]+)\](?![(:])")
_LINK_BY_LABEL = re.compile(r"\[([^\[\]\n]+)\](?:\[([^\[\]\n]*)\])?(?![(:])")
_PATH = re.compile(
    rf"`([^`\n]+{PROSE_SUFFIX})(?:#[^`\s]*)?`"
    rf"|(?<![\w./*~$%<{{}}-])([\w./-]+{PROSE_SUFFIX}|[\w./-]*skills/[\w-]+/?)(?![a-z0-9_/-]|\.\w)",
    re.I,
)
_SKILL_NAME = re.compile(r"(?<![\w-])([a-z0-9][\w-]*)[`*\"']* skill\b|\bskill [`*\"'/$]+([\w-]+)")
_SKILL_FOLDERS = (".agents", ".claude", ".github", ".cursor", ".codex", ".gemini")
_NOT_A_GUIDE = re.compile(
    r"(change(log|s)|history|news|release.?notes|todo|licen[cs]e|notice|authors)\..+"
    r"|(.*(requirements|constraints).*|cmakelists|robots)\.txt",
    re.I,
)
_ASKS_FOR_AN_EDIT = re.compile(
    r"\b(?:(?:update|edit|regenerate|create) (?:the )?|(?:add|append) [^.;]{0,60} to )[`*]*$", re.I
)


def add_documents(
    rulebook: Rulebook, tree: Tree, find_refusal: Callable[[str], str | None]
) -> Rulebook:
    """Fills in each rule's `references`, and the rulebook's `documents`.

    `find_refusal` says why a path must not be read, and None means that it may be.
    """
    linker = _Linker(rulebook, tree, find_refusal)
    sections = []
    for section in rulebook.sections:
        rules = [linker.link(rule) for rule in section.rules]
        sections.append(section.model_copy(update={"rules": rules}))
    linked = rulebook.model_copy(update={"sections": sections})
    listed = {file.path for file in rulebook.skipped}
    linked.skipped = list(rulebook.skipped)
    for path, reason in linker.unread.items():
        if path not in listed:
            linked.skipped.append(SkippedFile(path=path, reason=reason))
    linked.warnings = list(dict.fromkeys([*rulebook.warnings, *warn_of_web_pages(linked.rules)]))
    linked.documents = linker.documents
    linked.watched = sorted({*rulebook.watched, *linker.watched})
    linked.unreadable = linker.unreadable
    return linked


class _Linker:
    """Resolves the links of one rule at a time, and reads each document once."""

    def __init__(
        self, rulebook: Rulebook, tree: Tree, find_refusal: Callable[[str], str | None]
    ) -> None:
        self.documents = dict(rulebook.documents)
        self.watched: set[str] = set()
        self.unread: dict[str, str] = {}
        self.unreadable = list(rulebook.unreadable)
        self._sources = set(rulebook.sources)
        self._tree, self._find_refusal = tree, find_refusal
        self._has, self._real = cache(partial(is_reachable, tree)), cache(tree.real)
        self._rules_in_file = Counter(rule.path for rule in rulebook.rules)
        self._definitions: dict[tuple[str, str], str] = {}
        for rule in rulebook.rules:
            for text in (rule.text, *rule.asides):
                if not text.startswith("["):
                    continue
                for label, target in _DEFINITION.findall(text):
                    self._definitions[rule.path, label.casefold()] = target

    def link(self, rule: Rule) -> Rule:
        """Returns the rule with its `references`, or else with its `web_pages`."""
        found = list(rule.references)
        for name, is_link in self._list_names(rule):
            if (path := self._locate(rule, name, is_link)) and self._read(rule, path):
                found.append(path)
        if found:
            return rule.model_copy(update={"references": list(dict.fromkeys(found))})
        is_only_rule = self._rules_in_file[rule.path] == 1
        pages = find_web_pages(self._write_out_links(rule), is_only_rule=is_only_rule)
        return rule.model_copy(update={"web_pages": pages}) if pages else rule

    def _write_out_links(self, rule: Rule) -> str:
        """The rule's text, with each `[text][label]` that its file defines as `[text](target)`."""

        def write_out(link: re.Match[str]) -> str:
            label = link[2] or link[1]
            target = self._definitions.get((rule.path, label.casefold()))
            return f"[{link[1]}]({target})" if target else link[0]

        return _LINK_BY_LABEL.sub(write_out, rule.text)

    def _list_names(self, rule: Rule) -> Iterator[tuple[str, bool]]:
        """Each path in the rule, and whether it is written as a link."""
        text = f"{rule.context}\n{rule.text}"
        if not ("[" in text or "skill" in text or _HAS_SUFFIX.search(text)):
            return
        text = FENCED_CODE.sub(" ", text)
        targets = ["".join(groups) for groups in _LINK.findall(text)]
        for label in _LABEL.findall(text):
            if defined := self._definitions.get((rule.path, label.casefold())):
                targets.append(defined)
        for target in targets:
            if not (_URL.match(target) or target.startswith("//")):
                yield unquote(re.split("[#?]", target)[0]), True
        text = _URL.sub(" ", _LINK.sub("]", text))
        for match in _PATH.finditer(text):
            if not _ASKS_FOR_AN_EDIT.search(text[max(match.start() - 80, 0) : match.start()]):
                yield (match[1] or match[2]).removeprefix("@"), False
        for groups in _SKILL_NAME.findall(text):
            skill = "".join(groups)
            for folder in _SKILL_FOLDERS:
                yield f"{folder}/skills/{skill}", False

    def _locate(self, rule: Rule, name: str, is_link: bool) -> str | None:
        """The path of the document that a rule means by `name`. None means that there is none."""
        if not name or "\0" in name or _NOT_A_GUIDE.fullmatch(posixpath.basename(name)):
            return None
        is_prose = _IS_PROSE.fullmatch(name)
        name = name if is_prose else posixpath.join(name, "SKILL.md")
        beside = "" if leaves_tree(rule.path) else posixpath.dirname(self._real(rule.path))
        folders = ("",) if name.startswith("/") else (beside, rule.scope, "")
        paths = [posixpath.normpath(posixpath.join(top, name.lstrip("/"))) for top in folders]
        inside = [path for path in paths if not leaves_tree(path)]
        if name.startswith("~"):
            inside = []
        if found := next(filter(self._has, inside), None):
            return found
        # A bare name such as `PLAN.md` is more often a file to write than a guide.
        if is_prose and (is_link or "/" in name) and not re.search(r"[*<{$]", name):
            self.watched.update(inside)
            if is_link and inside:
                self._leave_out(rule, inside[0], "does not exist")
            elif is_link:
                self._leave_out(rule, name, "is outside the project")
        return None

    def _read(self, rule: Rule, path: str) -> bool:
        """Reads a document if need be. False if it is refused, or is itself a file of rules."""
        if path in self.documents or path in self._sources or path in self.unread:
            return path in self.documents
        try:
            real = self._real(path)
            if real in self._sources:
                return False
            if refusal := self._find_refusal(path) or self._find_refusal(real):
                self._leave_out(rule, path, refusal)
                return False
            text = read_text(self._tree, real, path)
        except UsageError as error:
            self._mark_unreadable(rule, path, f"can't be read. {error.cause.rstrip('.')}")
            return False
        if "\0" in text:
            self._mark_unreadable(rule, path, "is not a text file")
        elif sum(map(len, self.documents.values())) + len(text) > MAX_DOCUMENT_CHARS:
            limit = f"{MAX_DOCUMENT_CHARS:,} characters"
            self._mark_unreadable(rule, path, f"takes the linked documents over {limit}")
        else:
            self.documents[path] = text
            self.watched.update({real} - {path})
        return path in self.documents

    def _mark_unreadable(self, rule: Rule, path: str, problem: str) -> None:
        """Leaves out a guide that should have been read, so that what it governs cannot pass."""
        self._leave_out(rule, path, problem)
        path = replace_surrogates(path)
        if all(file.path != path for file in self.unreadable):
            reason = self.unread[path]
            self.unreadable.append(UnreadableFile(path=path, reason=reason, scope=rule.scope))

    def _leave_out(self, rule: Rule, path: str, problem: str) -> None:
        """Notes why a linked document is not read."""
        reason = f"{rule.path}, line {rule.line} links to it, but it {problem}."
        self.unread.setdefault(replace_surrogates(path), reason)
