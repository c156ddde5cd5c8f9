import pytest

from delta_core.base.regexes import compile_search


def places(result):
    return [(finding.path, finding.line) for finding in result.findings]


async def test_only_added_lines_in_scope_are_blamed(repo, check):
    repo.write("src/old.py", "print(1)\nprint(2)\n")
    repo.write("src/moved.py", "print('moved')\n")
    repo.commit()
    repo.write("src/old.py", "print(1)\nx = 1\n")
    repo.git("mv", "src/moved.py", "src/renamed.py")
    repo.write("tools/new.py", "print(3)\n")
    fields = {"forbid_added": r"print\(\d\)$|moved", "files": "src/**", "sufficient": True}
    result = await check(**fields)
    assert (result.outcome, result.sufficient) == ("passed", True)
    repo.write("src/old.py", "print(1)\nx = 1\n  print(4)\r\n")
    result = await check(**fields)
    assert (result.outcome, places(result)) == ("failed", [("src/old.py", 3)])
    assert result.findings[0].quote == "print(4)"


@pytest.mark.parametrize(("asked", "saved"), [("\xe9", "e\u0301"), ("e\u0301", "\xe9")])
async def test_an_accent_matches_however_it_is_stored(repo, check, asked, saved):
    repo.write("AGENTS.md", f"- 1.1: No caf{saved}.\n")
    repo.commit()
    repo.write(f"caf{saved}/a.py", f"x = 1\nbrew('caf{saved}')\n")
    word = f"caf{asked}"
    for fields in ({"forbid_added": word}, {"forbid_code": f"brew('{word}')", "language": "py"}):
        result = await check(rule=word, files=f"{word}/**", **fields)
        assert [finding.line for finding in result.findings] == [2]
    assert (await check(forbid_paths=f"{word}/**")).outcome == "failed"
    assert (await check(forbid_added=r"\p{M}")).outcome == ("passed", "failed")[len(saved) - 1]


@pytest.mark.parametrize(
    ("expression", "text", "matches"),
    [
        ("[\uf900-\ufa2d]", "\uf901", True),
        ("[\u4e00-\u9fff\uf900-\ufaff]", "안녕", False),
        ("\u037e", "int \xe9 = 1;", False),
        ("\u2126", "\u03a9", False),
        ("[a\u0300-\u036f]", "\xf8", False),
        ("안녕", "\u110b\u1161\u11ab\u1102\u1167\u11bc", True),
    ],
)
def test_joining_accents_changes_no_other_meaning(expression, text, matches):
    assert compile_search(expression)(text) is matches


async def test_a_check_with_nothing_in_scope_is_skipped(repo, check):
    repo.write("notes.md", "print(1)\n")
    assert (await check(forbid_added="print", files="*.py")).outcome == "skipped"
    assert (await check(forbid_code="print($$$)", language="py")).outcome == "skipped"


async def test_a_check_does_not_blame_its_own_definition(repo, check):
    repo.write("AGENTS.md", "- 1.1: Leave no FIXME.\n- 1.2: FIXME write this\n")
    repo.write(".delta.yaml", "checks:\n- rule: no FIXME\n  forbid_added: FIXME\n# FIXME\n")
    result = await check(rule="no FIXME", forbid_added="FIXME")
    assert places(result) == [(".delta.yaml", 4), ("AGENTS.md", 2)]


async def test_a_nested_rules_check_sees_only_its_folder(repo, check):
    repo.write("lib/AGENTS.md", "- No sleeping.\n")
    repo.commit()
    repo.write("library/a.py", "sleep()\n")
    repo.write("lib/a.py", "sleep()\n")
    result = await check(rule="no sleeping", forbid_added="sleep")
    assert (result.rule_id, places(result)) == ("lib/1.1", [("lib/a.py", 1)])


async def test_a_file_of_secrets_is_checked_but_never_quoted(repo, check):
    repo.write(".env", "OLD=token-1\n")
    repo.commit()
    repo.write(".env", "OLD=token-1\nNEW=token-2\n")
    result = await check(forbid_added="token")
    assert places(result) == [(".env", 2)]
    assert "token-" not in result.model_dump_json()


async def test_text_that_git_takes_for_binary_is_checked(repo, check):
    repo.write("wide.py", "x = 1\nprint(x)\n".encode("utf-16"))
    repo.write("zero.py", "# \0\nprint(1)\n")
    repo.write("image.png", b"\x89PNG\0print")
    assert places(await check(forbid_added="print")) == [("wide.py", 2), ("zero.py", 2)]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("a.py", {"forbid_added": "eval"}),
        (".env", {"forbid_added": "eval"}),
        ("a.py", {"forbid_code": "eval($$$)", "language": "python"}),
    ],
)
async def test_what_was_committed_and_then_removed_is_blamed(repo, check, name, fields):
    base = repo.git("rev-parse", "HEAD")
    file = repo.write(name, "x = 1\neval(x)\n")
    repo.commit()
    file.unlink()
    repo.commit()
    assert places(await check(base=base, **fields)) == [(name, 2)]


async def test_code_patterns_blame_matches_that_overlap_added_lines(repo, check):
    filler = "x = 1\n" * 60
    repo.write("a.py", f"eval(old)\n{filler}eval(\n  a,\n)\n")
    repo.commit()
    repo.write("a.py", f"eval(old)\n{filler}eval(\n  a,\n  b,\n)\n# eval(c)\ns = 'eval(d)'\n")
    repo.write("a.js", "eval(e)\n")
    repo.write("tool", "#!/usr/bin/env python3\neval(f)\n")
    result = await check(forbid_code="eval($$$)", language="python")
    assert places(result) == [("a.py", 64), ("tool", 2)]


@pytest.mark.parametrize(
    ("name", "source", "pattern", "language"),
    [
        ("a.go", "package a\nfunc f() { fmt.Println(1) }\n", "fmt.Println($A)", "go"),
        ("a.c", "int f() {\nreturn gets(b); }\n", "gets($A)", "c"),
        ("a.tsx", "let a =\n<p>{eval(b)}</p>\n", "eval($$$)", "TypeScript"),
        ("a.rs", "fn f() {\ng().unwrap(); }\n", "$A.unwrap()", "rust"),
    ],
)
async def test_code_patterns_in_other_languages(repo, check, name, source, pattern, language):
    repo.write(name, source)
    assert places(await check(forbid_code=pattern, language=language)) == [(name, 2)]


async def test_an_expression_that_runs_too_long_is_an_error(repo, check):
    repo.write("a.txt", "a" * 80 + "b\n")
    result = await check(forbid_added="(a|aa)+$", timeout=0.02)
    assert result.outcome == "error" and "0.02 seconds" in result.reason


async def test_commit_subjects(repo, check):
    base = repo.git("rev-parse", "HEAD")
    repo.write("a.py", "")
    assert (await check(commit_subject="^fix: ")).outcome == "skipped"
    repo.git("switch", "-qc", "side")
    repo.commit("fix: one\n\nThe body is free.")
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "--no-edit", "side")
    assert (await check(base=base, commit_subject="^fix: ")).outcome == "passed"
    repo.write("b.py", "")
    repo.commit("Merge branch 'pretend'\n\nfix: in the body")
    result = await check(base=base, commit_subject="^fix: ")
    assert [finding.quote for finding in result.findings] == ["Merge branch 'pretend'"]


async def test_forbidden_paths_include_a_file_moved_away(repo, check):
    repo.write("migrations/1.sql", "select 1;\n")
    repo.commit()
    repo.write("a.py", "")
    assert (await check(forbid_paths="migrations/**")).outcome == "passed"
    repo.git("mv", "migrations/1.sql", "1.sql")
    assert places(await check(forbid_paths="migrations/**")) == [("migrations/1.sql", None)]


async def test_a_required_change_is_not_met_by_a_deletion(repo, check):
    fields = {"when_changed": "src/**", "require_changed": "tests/**"}
    code, test = repo.write("src/a.py", "a = 1\n"), repo.write("tests/a.py", "assert a\n")
    repo.commit()
    test.unlink()
    assert (await check(**fields)).outcome == "skipped"
    code.write_text("a = 2\n")
    assert places(await check(**fields)) == [("src/a.py", None)]
    test.write_text("assert a == 2\n")
    assert (await check(**fields)).outcome == "passed"
    code.unlink()
    test.unlink()
    assert (await check(**fields)).outcome == "passed"


@pytest.mark.parametrize(
    ("commands", "outcome"),
    [(None, "skipped"), (["ls"], "passed"), (["ls", "git commit --no-verify"], "failed")],
)
async def test_forbidden_commands(check, commands, outcome):
    assert (await check(forbid_command="--no-verify", commands=commands)).outcome == outcome


async def test_a_code_pattern_that_runs_too_long_is_an_error(repo, check):
    repo.write("table.py", "f(1, 2, 3)\n" * 5000)
    result = await check(forbid_code="eval($$$)", language="python", timeout=0.001)
    assert (result.outcome, result.reason) == (
        "error",
        "The code pattern ran past the limit of 0.001 seconds.",
    )


async def test_a_matcher_that_dies_is_an_error(repo, check, monkeypatch):
    repo.write("new.py", "x = 1\n")
    monkeypatch.setattr("sys.executable", "false")
    assert (await check(forbid_code="eval($$$)", language="python")).outcome == "error"
