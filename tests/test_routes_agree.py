"""The agent, the reviewer and the checks must see the same text and the same files."""

import os

import pytest

from delta_core.base.git.listing import list_files
from delta_core.review.rules.discovery import load_rules
from delta_core.shell.permissions.rules import PathRule
from delta_tui.widgets.prompt.file_names import list_file_names
from tests.support.repo import Repo
from tests.support.routes import review, use_tool


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("say('héllo wörld')", "utf-8"),
        ("say('héllo wörld')", "utf-8-sig"),
        ("say('héllo wörld')", "utf-16"),
        ("say('héllo wörld')", "utf-16-be"),
        ("say('héllo wörld')", "utf-32"),
        ("say('le café est fermé')", "cp1252"),
        ("say('Привет, мир')", "cp1251"),
        ("say('設定を読み込む')", "shift_jis"),
        ("say('設定を読み込む')", "euc_jp"),
        ("say('读取配置文件')", "gbk"),
        ("say('설정 파일을 읽습니다')", "euc_kr"),
        # Chardet takes each of these for binary.
        ("GIF89a=1;say()", "ascii"),
        ("say('\x1b[31m\x01')", "ascii"),
        ("say()//\0\0\0", "ascii"),
    ],
)
async def test_every_route_reads_the_same_text(repo, line, encoding):
    repo.write("new.js", f"{line}\r\n".encode(encoding))
    _, change, findings = await review(repo, forbid_added="say")
    assert await use_tool(repo, "read_file", path="new.js") == f"1\t{line}"
    shown = line.replace("\0", "␀")
    assert [added.text for added in change.files[0].lines("added")] == [shown]
    assert [finding.quote for finding in findings] == [shown]


async def test_every_route_reads_a_damaged_file_alike(repo):
    repo.write("new.js", "say('héllo')\n".encode() + b"\xff\n")
    workspace, change, [finding] = await review(repo, forbid_added="say")
    assert (await use_tool(repo, "read_file", path="new.js")).startswith(f"1\t{finding.quote}\n")
    assert change.files[0].lines("added")[0].text == finding.quote
    assert await workspace.search(change.after, "say", "*.js") == [("new.js", 1, finding.quote)]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("{src,lib}/*.{ts,tsx}", ["lib/b.tsx", "src/.d.ts", "src/a.ts"]),
        ("*.{ts, tsx}", ["lib/b.tsx", "src/.d.ts", "src/a.ts", "src/deep/c.ts"]),
        ("src/**/c.*", ["src/deep/c.ts"]),
        ("src/*", ["src/.d.ts", "src/a.ts"]),
        ("deep/", ["src/deep/c.ts"]),
        ("./lib", ["lib/b.tsx"]),
        ("*.rs", []),
    ],
)
async def test_every_route_matches_the_same_files(repo, glob, expected):
    for name in ("src/a.ts", "lib/b.tsx", "src/deep/c.ts", "src/.d.ts"):
        repo.write(name, "needle\n")
    workspace, change, findings = await review(repo, forbid_paths=glob)
    listed = (await use_tool(repo, "list_files", glob=glob)).splitlines()
    assert sorted(finding.path for finding in findings) == expected
    assert sorted(line for line in listed if not line.startswith("[")) == expected
    assert [path for path, _, _ in await workspace.search(change.after, "needle", glob)] == expected


@pytest.mark.parametrize(
    ("pattern", "covered", "other"),
    [("src/*", "src/deep/a", "lib/a"), ("{a,b}", "{a,b}", "a"), ("out/", "x/out/a", "out")],
)
def test_a_saved_permission_rule_keeps_its_meaning(tmp_path, pattern, covered, other):
    rule = PathRule("", pattern, tmp_path, deny=False)
    assert rule.matches(f"{tmp_path}/{covered}")
    assert not rule.matches(f"{tmp_path}/{other}")


async def test_every_route_lists_the_same_files(repo):
    repo.write("kept.log", "")
    repo.commit()
    repo.write(".gitignore", "*.log\nout/\n")
    repo.write(".git/info/exclude", "mine\n")
    for name in ("a.log", "out/AGENTS.md", "mine", "lib/AGENTS.md", "lib/b.log"):
        repo.write(name, "- A rule\n")
    expected = sorted(repo.git("ls-files", "-co", "--exclude-standard").splitlines())
    assert {"kept.log", "lib/AGENTS.md"} < set(expected)
    assert sorted((await use_tool(repo, "list_files")).splitlines()) == expected
    assert sorted(list_file_names(repo.path)) == expected
    assert load_rules(repo.path).sources == ["AGENTS.md", "lib/AGENTS.md"]


def test_a_nested_repository_is_listed_by_its_own_ignore_file(repo):
    inner = Repo(repo.path / "inner")
    for name, text in {".gitignore": "*.o\n", "src/a.c": "", "src/a.o": ""}.items():
        inner.write(name, text)
    for folder in (repo.path, inner.path / "src"):
        paths = list_files(str(folder), str(repo.path), lambda path, is_folder: False)
        assert [os.path.basename(path) for path in paths if "/inner/src/" in path] == ["a.c"]
