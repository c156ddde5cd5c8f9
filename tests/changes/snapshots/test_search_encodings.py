"""A snapshot's search reads wide encodings, as the diff and the file tools do."""

import pytest

from delta_core.changes.snapshots.workspace import Workspace


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
async def test_a_wide_file_is_searched_as_text(repo, encoding):
    repo.write("wide.js", "first\r\nsay('héllo')\r\n".encode(encoding))
    repo.write("plain.js", "say()\n")
    repo.write("image.bin", b"\x89\0\xff\0s\0a\0y\0")
    workspace = await Workspace.open(repo.path)
    snapshot = await workspace.snapshot()
    found = await workspace.search(snapshot, r"say\(", None)
    assert sorted(found) == [("plain.js", 1, "say()"), ("wide.js", 2, "say('héllo')")]
    assert await workspace.search(snapshot, "say", "plain.*") == [("plain.js", 1, "say()")]
