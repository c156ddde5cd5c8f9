import os
from pathlib import Path

import pytest

from delta_core.agent.tools import file_access, search
from delta_core.base.schema.tool_calls import ToolError
from tests.agent.tools.files import Files


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("é\r\ntwo\r\nend", "utf-8"),
        ("é\rtwo\r", "utf-8"),
        ("a\r\nb\ntwo\r\nc\nd\n", "utf-8"),
        ("le café est fermé\ntwo\n", "latin-1"),
        ("\x01é\udcff\ntwo\n", "utf-8"),
        ("echo plain text\n" * 20 + "\x1b[0m two\n", "utf-8"),
        ("\ufeffé\r\ntwo\r\n", "utf-8"),
        ("\ufeffé\r\ntwo\r\n", "utf-16-be"),
        ("one\ntwo\n", "utf-16-le"),
    ],
)
async def test_an_edit_keeps_every_other_byte_and_the_mode(files, text, encoding):
    path = files.put("a", text.encode(encoding, "surrogateescape"))
    path.chmod(0o755)
    await files("edit_file", path="a", old="two", new="twö")
    assert path.read_bytes() == text.replace("two", "twö").encode(encoding, "surrogateescape")
    assert path.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize("start", [b"caf\xe9", b"\x81\xe9", b"\xc3\xa9\xff"])
async def test_an_edit_keeps_bytes_whose_encoding_is_unclear(files, start):
    path = files.put("a", start + b"\ntwo\n")
    await files("edit_file", path="a", old="two", new="three")
    assert path.read_bytes() == start + b"\nthree\n"


async def test_an_edit_is_written_in_the_encoding_of_the_file(files):
    start = "# 設定を読み込む\n".encode("cp932")
    path = files.put("a", start + b"x = 1\n")
    await files("edit_file", path="a", old="x = 1", new="x = 1  # 初期値")
    edited = start + "x = 1  # 初期値\n".encode("cp932")
    with pytest.raises(ToolError, match="encoded as cp932, which has no"):
        await files("edit_file", path="a", old="初期値", new="한글")
    assert path.read_bytes() == edited


async def test_an_edit_that_would_change_other_bytes_is_refused(files):
    # Windows writes 髙 as FB FC, and Python as EE E0.
    data = "# 設定を読み込む ".encode("cp932") + b"\xfb\xfc\nx = 1\n"
    path = files.put("a", data)
    with pytest.raises(ToolError, match="written back with other bytes"):
        await files("edit_file", path="a", old="x = 1", new="x = 2")
    assert path.read_bytes() == data


async def test_new_lines_end_like_the_file(files):
    path = files.put("a", "a\r\nb\r\nc\nd\r\n")
    await files("edit_file", path="a", old="a\nb", new="a\nx\nb")
    assert path.read_bytes() == b"a\r\nx\r\nb\r\nc\nd\r\n"
    await files("write_file", path="a", content="a\nc\ny\n")
    assert path.read_bytes() == b"a\r\nc\ny\r\n"


async def test_a_link_stays_and_the_request_shows_everything(files):
    real, link = files.put("real", "a a\n"), files.root / "link"
    link.symlink_to("real")
    arguments = {"path": "link", "old": "a", "new": "b", "replace_all": True}
    call = await files.tools["edit_file"].prepare(arguments)
    assert call.action.paths == [str(link), str(real)]
    assert (call.action.edit.old, call.action.edit.new) == ("a a\n", "b b\n")
    assert real.read_text() == "a a\n"
    await call.run(print)
    assert link.is_symlink()
    assert real.read_text() == "b b\n"


async def test_a_new_file_follows_the_umask(files):
    before = os.umask(0o027)
    try:
        await files("write_file", path="新 dir/a\nb", content="x")
    finally:
        os.umask(before)
    assert (files.root / "新 dir/a\nb").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("x = ", "y", r"2 times \(lines 1, 2\)"),
        ("x  =  1", "y", "different whitespace"),
        ("x = 11", "y", "closest is line 1"),
        ("1\tx = 1", "y", "line number"),
        ("", "y", "empty"),
        ("x = 1", "日", "encoded as cp1252"),
    ],
)
async def test_an_impossible_edit_says_why(files, old, new, reason):
    files.put("a", b"x = 1\nx = 2 \xe9\n")
    with pytest.raises(ToolError, match=reason):
        await files("edit_file", path="a", old=old, new=new)


async def test_a_file_that_changed_must_be_read_again(files):
    path = files.put("a", "one")
    await files("read_file", path="a")
    path.write_text("one, by the user")
    with pytest.raises(ToolError, match="changed since you last read"):
        await files("write_file", path="a", content="two")
    await files("read_file", path="a")
    await files("edit_file", path="a", old="one", new="two")
    await files("edit_file", path="a", old="two", new="three")
    assert path.read_text() == "three, by the user"


async def test_a_change_while_permission_is_asked_survives(files):
    call = await files.tools["write_file"].prepare({"path": "a", "content": "agent"})
    path = files.put("a", "user")
    with pytest.raises(ToolError, match="nothing was written"):
        await call.run(print)
    assert path.read_text() == "user"


async def test_a_full_disk_leaves_no_half_written_file(files, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = files.put("a", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ToolError, match="No space left"):
        await files("write_file", path="a", content="new")
    assert (path.read_text(), os.listdir(files.root)) == ("old", ["a"])


async def test_reading_a_range(files):
    files.put("a", "a\r\nb\fb\r\nc\r\nd\r\n")
    shown = await files("read_file", path="a", offset=2, limit=2)
    assert shown == "2\tb\fb\n3\tc\n[Lines 2 to 3 of 4. Go on with offset=4.]"


@pytest.mark.parametrize(
    ("path", "reason"),
    [("pipe", "pipe"), ("binary", "binary"), ("huge", "limit"), (".", "folder"),
     ("none", "does not exist"), ("a\0", "not a valid path")],
)  # fmt: skip
async def test_what_cannot_be_read(files, path, reason):
    os.mkfifo(files.root / "pipe")
    files.put("binary", b"\x89PNG\0\0\0\rIHDR")
    os.truncate(files.put("huge", ""), file_access.MAX_FILE_BYTES + 1)
    with pytest.raises(ToolError, match=reason):
        await files("read_file", path=path)


async def test_listing_follows_all_that_git_knows_of_ignored_files(repo, tmp_path):
    files = Files(repo.path)
    for name in ("build/kept.txt", "kept.log"):
        files.put(name, "needle")
    repo.commit()
    for name in ("build/made.txt", "made.log", "a.swp", "mine.txt"):
        files.put(name, "needle")
    files.put(".git/info/exclude", "build/\n*.log\nmine.txt\n")
    (tmp_path / "excludes").write_text("*.swp\n")
    repo.git("config", "--global", "core.excludesFile", str(tmp_path / "excludes"))
    assert await files("list_files") == "AGENTS.md\napp.py\nkept.log\nbuild/kept.txt"
    assert await files("search", pattern="needle") == "kept.log:1:needle\nbuild/kept.txt:1:needle"


async def test_a_read_only_file_is_not_replaced(files):
    (path := files.put("a.txt", "mine")).chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        await files("edit_file", path="a.txt", old="mine", new="yours")
    assert path.read_text() == "mine" and os.listdir(files.root) == ["a.txt"]


async def test_listing_and_searching_leave_out_what_they_should(files):
    files.put(".gitignore", "\ufeff*.log\r\nbuild/\r\n")
    files.put("src/.gitignore", "!keep.log\n")
    for name in ("a.py", "a.log", "build/b.py", "src/keep.log", "src/c.log", ".env", "denied.txt"):
        files.put(name, "first\nneedle\n")
    (files.root / "link").symlink_to(".env")
    listed = ".env .gitignore a.py link src/.gitignore src/keep.log"
    assert (await files("list_files")).split() == listed.split()
    assert await files("list_files", glob="*.{py,log}") == "a.py\nsrc/keep.log"
    assert await files("list_files", path="build") == "build/b.py"
    assert (await files("search", pattern="^need")).split("\n") == [
        "a.py:2:needle",
        "src/keep.log:2:needle",
        "[Not searched: 1 file that may hold secrets.]",
    ]
    found = await files("search", pattern="NEEDLE", path=".env", ignore_case=True, context=1)
    assert found == ".env-1-first\n.env:2:needle"


async def test_long_results_say_what_is_missing(files):
    for number in range(501):
        files.put(f"many/{number}", "x")
    assert (await files("list_files")).startswith("many/ (501 files)\n[501 files")
    assert (await files("search", pattern="x")).split("\n")[200].startswith("[Only the first 200")


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [("(", "not a valid"), ("(a|aa)+$", "took over"), ("(a{400}){400}", "repeat")],
)
async def test_bad_patterns(files, monkeypatch, pattern, reason):
    monkeypatch.setattr(search, "PATTERN_SECONDS", 0.02)
    files.put("a", "a" * 80 + "b")
    with pytest.raises(ToolError, match=reason):
        await files("search", pattern=pattern)


async def test_a_file_that_is_replaced_keeps_its_encoding(files):
    path = files.put("a", "# 設定を読み込む\nx = 1\n".encode("cp932"))
    await files("write_file", path="a", content="# 初期値を返す\nx = 2\n")
    assert path.read_bytes() == "# 初期値を返す\nx = 2\n".encode("cp932")
    with pytest.raises(ToolError, match="encoded as cp932, which has no"):
        await files("write_file", path="a", content="한글\n")


@pytest.mark.skipif(not os.path.exists("/proc/version"), reason="needs Linux's /proc")
def test_a_file_that_is_longer_than_its_stated_size_is_read_whole():
    file = Path("/proc/version")
    assert file.stat().st_size == 0
    assert file_access.read_bytes(file, "version") == file.read_bytes()
