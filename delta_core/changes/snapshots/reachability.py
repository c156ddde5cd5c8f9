"""Finds the objects in a store that something still refers to.

It looks for anything that is spelt like an id, and knows no stored format. So a new kind of
reference is safe without a change here, and a mistake only keeps too much.
"""

import re
from collections.abc import Iterable

from delta_core.changes.snapshots.store import Store

_OBJECTS_PER_READ = 200


def find_reachable(store: Store, texts: Iterable[bytes]) -> set[str]:
    """The objects that `texts` name, those that these name in turn, and so on."""
    size = len(store.empty_tree)
    written_id = re.compile(rb"[0-9a-f]{%d,}" % size)
    tree_row = re.compile(rb"\d+ [^\0]+\0(.{%d})" % (size // 2), re.DOTALL)
    unreached = store.packs.list_all()
    reached: list[str] = []

    def follow(data: bytes) -> None:
        # An escape such as `\u0000` can run into the id after it.
        named = {run[-size:].decode() for run in written_id.findall(data)}
        position = 0
        while row := tree_row.match(data, position):
            named.add(row[1].hex())
            position = row.end()
        reached.extend(named & unreached)
        unreached.difference_update(named)

    follow(store.empty_tree.encode())
    for text in texts:
        follow(text)
    done = 0
    while batch := reached[done : done + _OBJECTS_PER_READ]:
        done += len(batch)
        for data in store.read_all(batch).values():
            follow(data)
    return set(reached)
