import pytest

KEPT = "".join(f"value_{n} = {n}\n" for n in range(20))
OLD = "def old(x):\n    print(x)\n"
PATTERNS = [{"forbid_added": r"print\("}, {"forbid_code": "print($$$)", "language": "python"}]


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    ("big", "small", "blamed"),
    [
        ("", OLD, []),
        ("def old(x):\n    if x:\n        print(x)\n", "", []),
        (OLD, OLD, ["src/small.py"]),
        ("def old(x):\n    if x:\n        print(x)\n", OLD, ["src/small.py"]),
        ("", OLD.replace("(x)\n", "(y)\n"), ["src/small.py"]),
    ],
    ids=["moved", "indented", "copied", "indented and copied", "altered"],
)
async def test_only_new_lines_are_blamed(repo, check, pattern, big, small, blamed):
    repo.write("src/big.py", KEPT + OLD)
    repo.commit()
    repo.write("src/big.py", KEPT + big)
    repo.write("src/small.py", small)
    assert [finding.path for finding in (await check(**pattern)).findings] == blamed


async def test_a_move_into_the_scope_of_a_check_is_new(repo, check):
    repo.write("scripts/big.py", KEPT + OLD)
    repo.commit()
    repo.write("scripts/big.py", KEPT)
    repo.write("src/small.py", OLD)
    assert (await check(forbid_added=r"print\(", files="src/**")).outcome == "failed"


async def test_an_example_that_moves_from_a_page_into_code_is_new(repo, check):
    repo.write("guide.md", KEPT + OLD)
    repo.commit()
    repo.write("guide.md", KEPT)
    repo.write("small.py", OLD)
    assert (await check(forbid_added=r"print\(")).outcome == "failed"


async def test_a_forbidden_indent_is_new(repo, check):
    repo.write("app.py", OLD)
    repo.commit()
    repo.write("app.py", OLD.replace("    ", "\t"))
    assert (await check(forbid_added=r"^\t")).outcome == "failed"


async def test_a_stale_local_base_does_not_blame_a_teammate(repo, check):
    repo.git("checkout", "-qb", "work")
    repo.write("theirs.py", OLD)
    repo.git("update-ref", "refs/remotes/origin/main", repo.commit())
    repo.write("mine.py", "print(1)\n")
    repo.commit()
    result = await check(base="main", forbid_added=r"print\(")
    assert [finding.path for finding in result.findings] == ["mine.py"]
