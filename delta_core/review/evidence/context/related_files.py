"""Finds unchanged files that bear on a change: its tests and docs, and those that rules name."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from posixpath import basename, dirname, splitext

from delta_core.base.schema.rulebook import Rule, Rulebook

_LANGUAGE = (
    "(?:ar|bg|bn|ca|cs|da|de|el|en|es|et|fa|fi|fr|he|hi|hr|hu|id|it|ja|ko|lt|lv|ms|nb|nl|no|pl|pt"
    "|ro|ru|sk|sl|sr|sv|ta|th|tr|uk|ur|vi|zh)(?:[-_][A-Za-z]{2,4})?"
)
_AFFIXES = re.compile(
    rf"^test[-_]|^Test(?=[A-Z])|[-_.](?:tests?|spec|stories|d|{_LANGUAGE})$|(?<=[a-z\d])(?:Tests?|Spec|IT)$"
)
_NAMED_BY_FOLDER = re.compile(rf"__init__|index|mod|lib|main|{_LANGUAGE}")
_FOLDER_DOCS = re.compile(r"(?i)(?:readme|change(?:log|s)|history|news)(?:\.[\w.-]+)?")
_PATH = re.compile(r"[\w.@-]+(?:/[\w.@-]+)*")


def find_subject(path: str) -> str:
    """Returns what a file is about, so that `tests/test_cart.py` and `Cart.java` are both "cart".

    A file such as `cart/index.js` or `locales/de.json` is about its folder.
    """
    stem = splitext(basename(path))[0]
    stem = _AFFIXES.sub("", stem) or stem
    if _NAMED_BY_FOLDER.fullmatch(stem):
        stem = basename(dirname(path)) or stem
    return re.sub("[-_]", "", stem.lower())


def find_companions(
    changed: Sequence[str], all_paths: Sequence[str], touched: Collection[str]
) -> dict[str, list[str]]:
    """Returns the untouched companions of each changed file, the nearest first.

    They are the READMEs and changelogs in or above its folder, each for one file only, and then the
    files with the same subject.
    """
    subjects = {path: find_subject(path) for path in changed}
    by_subject, by_folder = defaultdict(list), defaultdict(list)
    # Finding a path's subject is slow, so a plain search first rules out most paths.
    wanted = re.compile(
        "|".join([*map(re.escape, subjects.values()), "readme|change|history|news"])
    )
    for path in all_paths:
        folder_and_name = "/".join(path.rsplit("/", 2)[-2:])
        plain_name = folder_and_name.lower().replace("_", "").replace("-", "")
        if path not in touched and wanted.search(plain_name):
            by_subject[find_subject(path)].append(path)
            if _FOLDER_DOCS.fullmatch(basename(path)):
                by_folder[dirname(path)].append(path)
    found, listed = {}, set[str]()
    for path, subject in subjects.items():
        parts = path.split("/")
        folders = ("/".join(parts[:depth]) for depth in reversed(range(len(parts))))
        docs = []
        for folder in folders:
            docs += [doc for doc in by_folder[folder] if doc not in listed]
        listed.update(docs)
        found[path] = list(dict.fromkeys([*docs, *sort_by_nearness(path, by_subject[subject])]))
    return found


def sort_by_nearness(path: str, others: Collection[str]) -> list[str]:
    """Sorts `others` by how many folder names they share with `path`, the most first."""
    own = set(path.split("/")[:-1])
    return sorted(others, key=lambda other: (-len(own.intersection(other.split("/"))), other))


def find_named_files(
    rulebook: Rulebook, paths: Sequence[str], changed: Collection[str]
) -> dict[str, list[Rule]]:
    """Returns the rules that name each file among `paths`.

    Changed files, files of rules and linked documents are left out: they are shown already.
    """
    present = set(paths)
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(path.rpartition("/")[2], []).append(path)
    shown = {*changed, *rulebook.sources, *rulebook.documents}
    named: dict[str, list[Rule]] = {}
    for rule in rulebook.rules:
        for name in dict.fromkeys(word.rstrip(".") for word in _PATH.findall(rule.text)):
            places = [posixpath.normpath(posixpath.join(top, name)) for top in (rule.scope, "")]
            # A bare file name may mean a file in any folder, if only one has that name.
            if "." in name and len(by_name.get(name, ())) == 1:
                places += by_name[name]
            found = next((place for place in places if place in present), None)
            if found and found not in shown:
                named.setdefault(found, []).append(rule)
    return named
