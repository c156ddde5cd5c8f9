"""A packed journal must open in every later release. Never regenerate the file in v2/."""

from pathlib import Path

from delta_core.journal import journal

HERE = Path(__file__).parent


def test_a_packed_journal_holds_what_the_plain_one_did():
    (plain,) = HERE.glob("v1/project/conversations/*.jsonl")
    packed = journal.read(HERE / "v2/packed.jsonl")
    assert packed == journal.read(plain) and packed.entries
