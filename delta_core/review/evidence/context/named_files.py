"""Finds the files that rules name, such as a list of error codes that a change must keep up."""

import posixpath
import re
from collections.abc import Collection, Sequence

from delta_core.base.schema.rulebook import Rule, Rulebook

_PATH = re.compile(r"[\w.@-]+(?:/[\w.@-]+)*")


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
