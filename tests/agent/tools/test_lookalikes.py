"""Characters that look alike are named wherever they cause a miss."""

import pytest

from delta_core.base.schema.tool_calls import ToolError
from delta_core.errors import UsageError
from delta_core.review.rules.discovery import load_rules
from delta_core.review.rules.lookup import RuleIndex
from tests.agent.tools.files import Files

PAIRS = [
    ("net\xa0price", "net price", "U+00A0 NO-BREAK SPACE where yours has U+0020 SPACE"),
    ("net price", "net\xa0price", "U+0020 SPACE where yours has U+00A0 NO-BREAK SPACE"),
    ("it\u2019s", "it's", "U+2019 RIGHT SINGLE QUOTATION MARK where yours has U+0027 APOSTROPHE"),
    ("\u201cnet\u201d", '"net"', "U+201C LEFT DOUBLE QUOTATION MARK where yours has U+0022"),
    ("a\u2014b", "a-b", "U+2014 EM DASH where yours has U+002D HYPHEN-MINUS"),
    ("pri\u200bce", "price", "U+200B ZERO WIDTH SPACE where yours has nothing"),
    ("cafe\u0301s", "caf\xe9s", "U+0301 COMBINING ACUTE ACCENT where yours has U+00E9"),
    ("f\uff08", "f\u207d", "U+FF08 FULLWIDTH LEFT PARENTHESIS where yours has U+207D"),
    ("\ufb01le", "file", "U+FB01 LATIN SMALL LIGATURE FI where yours has U+0066"),
]


async def tell(files, tool, **arguments):
    try:
        return await files(tool, **arguments)
    except ToolError as error:
        return str(error)


@pytest.mark.parametrize(("real", "typed", "named"), PAIRS)
async def test_a_miss_in_a_text(tmp_path, real, typed, named):
    files = Files(tmp_path)
    files.put("a", f"first\n\tx = {real}\n")
    edit = await tell(files, "edit_file", path="a", old=f"    x = {typed}", new="")
    assert "line 2" in edit
    assert named in edit
    assert named in await tell(files, "edit_file", path="a", old=f"{typed}\nmore", new="")
    assert named in await tell(files, "search", pattern=rf"^\s*\w = {typed}$")


@pytest.mark.parametrize(("real", "typed", "named"), PAIRS)
async def test_a_miss_in_a_name(tmp_path, real, typed, named):
    files = Files(tmp_path)
    files.put(f"{real}/a", "text")
    if (tmp_path / typed).exists():
        pytest.skip("This file system takes the two for one name.")
    for tool, arguments in [
        ("read_file", {"path": f"{typed}/a"}),
        ("edit_file", {"path": f"{typed}/a", "old": "text", "new": ""}),
        ("write_file", {"path": f"{typed}/a", "content": ""}),
        ("list_files", {"path": typed}),
        ("list_files", {"glob": f"{typed}/*"}),
        ("search", {"path": typed, "pattern": "text"}),
        ("search", {"glob": f"{typed}/*", "pattern": "text"}),
    ]:
        told = await tell(files, tool, **arguments)
        # A glob matches an accent however it is stored.
        assert named in told or told.startswith(f"{real}/a"), tool
    assert not (tmp_path / typed).exists()


async def test_plain_differences_and_denied_files_are_not_named(tmp_path):
    files = Files(tmp_path)
    files.put("é file1", "é a b")
    files.put("a\xa0denied.txt", "")
    assert "Created" in await tell(files, "write_file", path="é filel", content="")
    assert "whitespace" in await tell(files, "edit_file", path="é file1", old="é a  b", new="")
    assert "U+" not in await tell(files, "read_file", path="a denied.txt")


def test_a_miss_in_the_phrase_of_a_check(repo):
    repo.write("AGENTS.md", "- Be kind.\n- Don\u2019t print.\n")
    with pytest.raises(UsageError, match=r"Rule 1\.2 looks the same, but has U\+2019"):
        RuleIndex(load_rules(repo.path)).find("don't print")
