"""A packed journal must open in every later release. Never regenerate the files in v2/ or v3/."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from delta_core.conversation.journal import journal
from delta_core.conversation.journal.replay import JournalTail
from delta_core.events import Notice
from tests.support.journals import read_journal

HERE = Path(__file__).parent


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_a_packed_journal_holds_what_the_plain_one_did_and_goes_on(tmp_path, version):
    (plain,) = HERE.glob("v1/project/conversations/*.jsonl")
    path = Path(shutil.copy(HERE / version / "packed.jsonl", tmp_path))
    packed = read_journal(path)
    assert packed == read_journal(plain) and packed.entries
    assert journal.measure_plain(path) == 0

    # An editor may strip the last line feed, which must not make the packed line look torn.
    path.write_bytes(path.read_bytes()[:-1])
    assert read_journal(path) == packed
    with closing(journal.Journal(path)) as writer:
        writer.append(added := Notice(text="next"))
        writer.pack()
    assert read_journal(path).entries == [*packed.entries, added]
    assert list(JournalTail(path).read_new()) == [*packed.entries, added]
