"""The first pass is shown what decides a rule, within a budget, and never a secret."""

import re

import pytest

from delta_core.review.evidence.context import enclosing, gather, mentions
from delta_core.review.evidence.context.related_files import find_companions
from tests.support.replies import verdicts

STAGE = "work-review"


def pad(line, count=1500):
    """Enough lines that a file is not shown whole, and that the diff does not reach past them."""
    return "".join(line.replace("NUMBER", f"{n:04}_of_the_padding") + "\n" for n in range(count))


@pytest.fixture
def show(reviews, api):
    """Commits `files`, replaces `old` with `new` in the first, and returns the first prompt."""
    api.always(STAGE, verdicts())

    async def show(files, old, new, **settings):
        for path, text in files.items():
            reviews.repo.write(path, text)
        reviews.repo.commit()
        path, text = next(iter(files.items()))
        assert old in text
        reviews.repo.write(path, text.replace(old, new))
        await reviews.work(**settings)
        return api.seen()[-1].last

    return show


async def test_a_short_file_is_shown_whole_with_each_line_once(show):
    text = await show(
        {"a.py": pad("x_NUMBER = 0", 90)}, "0_of_the_padding = 0\nx_005", "0 = 1\nx_005"
    )
    assert "a.py (modified; +1 -1), shown whole" in text and text.count("| @@") == 1
    assert re.findall(r"^\| (\d+) [ +]", text, re.M) == [str(n) for n in range(1, 91)]


@pytest.mark.parametrize(
    ("path", "title", "heading", "decoy"),
    [
        ("CHANGELOG.md", "# Changes\n", "## 1.2.0 (released)\n### Fixed\n", "```\n## No\n```\n"),
        ("CHANGES.rst", "Changes\n=======\n", "1.2.0 (released)\n----------------\n", ""),
        ("NEWS.adoc", "= Changes\n", "== 1.2.0 (released)\n", ""),
        ("NEWS", "", "Version 1.2.0 (released)\n", ""),
        ("setup.cfg", "", "[1.2.0 (released)]\n", ""),
    ],
)
async def test_the_heading_far_above_is_shown(show, path, title, heading, decoy):
    newer = heading.replace("1.2.0 (released)", "1.3.0 (upcoming)")
    filler = pad("- Fix NUMBER", 700) + "\n"
    whole = f"{title}\n{newer}\n{filler}{heading}\n{filler}{decoy}{filler}- Last\n"
    text = await show({path: whole}, "- Last", "- New\n- Last")
    assert "1.2.0 (released)" in text and "upcoming" not in text
    assert re.search(r"with [\d,]+ of its [\d,]+ lines left out", text) and len(text) < 6000


HANDLERS = {
    "a.py": ("def run():\n    try:\n        go()\n    except OSError:\n", "        a_NUMBER()", ""),
    "a.rb": ("def run\n  go\nrescue OSError\n", "  a_NUMBER()", "end\n"),
    "a.ts": ("function run() {\ntry {\ngo();\n} catch (OSError) {\n", "a_NUMBER();", "}\n}\n"),
    "A.java": ("class A {\nvoid run() {\ntry {\n} catch (OSError e) {\n", "a_NUMBER();", "}}}\n"),
    "a.go": ("package a\nfunc run() {\n\tif err == OSError {\n", "\t\ta_NUMBER()", "\t}\n}\n"),
    "a.rs": ("fn run() {\n  match go() {\n    Err(OSError) => {\n", "      a_NUMBER();", "}}}\n"),
    "a.jl": (
        "function run()\n  try\n    go()\n  catch OSError\n",
        "    a_NUMBER()",
        "  end\nend\n",
    ),
}


@pytest.mark.parametrize("path", HANDLERS)
async def test_the_enclosing_handler_and_function_are_shown(show, path):
    start, line, end = HANDLERS[path]
    comment = "# NUMBER" if path.endswith(("py", "rb", "jl")) else "// NUMBER"
    whole = pad(comment, 30) + "\n" + start + pad(line) + end
    text = await show({path: whole}, "a_1400_of_the_padding", "log")
    assert re.search(r"^\| \d+  .*OSError", text, re.M) and re.search(r"^\| \d+  .*run", text, re.M)
    assert len(text) < 6000


async def test_indentation_stands_in_for_a_parser_that_runs_out_of_time(show, monkeypatch):
    monkeypatch.setattr(enclosing, "_PARSING_SECONDS", 0.001)
    start, line, _ = HANDLERS["a.py"]
    assert "except OSError" in await show({"a.py": start + pad(line)}, "a_1400", "log")


FUNCTIONS = {
    "a.js": "/**\n@param limit The old name.\n\nMORE*/\nfunction fetchAll(url, limit = 1) {\n}\n",
    "a.go": "// limit The old name.\nMORE//\nfunc (s *Store) fetchAll(limit int) {\n}\n",
    "a.rs": "/// limit The old name.\nMORE#[inline]\npub fn fetchAll(\n    limit: u8,\n) {\n}\n",
    "A.cs": "/// limit The old name.\nMORE[Pure]\npublic static int fetchAll(int limit) {\n}\n",
    "a.py": 'def fetchAll(\n  limit: int,\n):\n  """Gets.\nMORE  limit The old name.\n  """\n',
}


@pytest.mark.parametrize("path", FUNCTIONS)
async def test_a_renamed_parameter_shows_its_doc_comment_and_a_translated_page(show, path):
    comment = "# NUMBER" if path.endswith("py") else "// NUMBER"
    function = FUNCTIONS[path].replace("MORE", pad(comment, 30))
    old = re.search(r"limit( =|:| int|\))", function)[0]
    files = {path: f"{pad(comment)}\n{function}"}
    files["docs/ja/api.md"] = "fetchAllの引数limitは、取得する件数の上限です。\n".encode("cp932")
    files |= {f"use/{n}.c": "limit\n" for n in range(30)}
    text = await show(files, old, old.replace("limit", "most"))
    assert re.search(r"^\| \d+  .*limit The old name", text, re.M)
    assert text.count("|   docs/ja/api.md:1: fetchAllの引数limitは") == 1
    assert "use/" not in text and "and in 30 more files" in text


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.ts", "function helper() {}", "export function helper() {}"),
        ("a.ts", "const helper = () => 1;", "export const helper = () => 1;"),
        ("a.js", "module.exports = { used };", "module.exports = { used, helper };"),
        ("a.py", '__all__ = ["used"]', '__all__ = ["used", "helper"]'),
        ("a.rs", "fn helper() {}", "pub fn helper() {}"),
        ("A.java", "  private int helper() {}", "  public int helper() {}"),
        ("a.c", "static int helper(void) {}", "int helper(void) {}"),
        ("a.kt", "private fun helper() {}", "fun helper() {}"),
        ("a.json", '"used": 1,', '"used": 1,\n"helper": 2,'),
    ],
)
async def test_an_export_that_nothing_uses_is_pointed_out(show, path, old, new):
    text = await show({path: f"{old}\n", "b.txt": "used helpers my_helper\n"}, old, new)
    assert "| Found in no other file: `helper`\n" in text


async def test_what_still_names_a_deleted_file_or_its_functions_is_shown(reviews, api, show):
    reviews.repo.write("tools/legacy.py", "def convert(x):\n    return x\n")
    reviews.repo.write("README.md", "Run tools/legacy.py.\nOr call convert.\n")
    reviews.repo.commit()
    reviews.repo.git("rm", "-q", "tools/legacy.py")
    await reviews.work()
    assert all(f"README.md:{n}: " in api.seen()[0].last for n in (1, 2))


def test_companions_are_tests_docs_and_translations():
    related = {
        "src/cart.py": ["src/cart.pyi", "docs/cart.md", "tests/test_cart.py"],
        "app/UserList.tsx": ["app/UserList.test.tsx", "docs/user-list.md"],
        "main/Order.java": ["test/OrderTest.java"],
        "pay/index.js": ["pay/index.spec.js", "pay/README.md"],
        "docs/en/guide.md": ["docs/guide.zh-CN.md", "docs/ja/guide.md"],
        "locales/en.json": ["locales/pt_BR.json"],
    }
    paths = [*related, *(path for paths in related.values() for path in paths)]
    found = find_companions(list(related), [*paths, "src/carton.py", "CHANGELOG.md"], related)
    assert found["src/cart.py"].pop(0) == "CHANGELOG.md"
    assert {path: set(others) for path, others in found.items()} == {
        path: set(others) for path, others in related.items()
    }


@pytest.mark.parametrize("others", [{}, {"tests/test_cart.py": "pass\n"}])
async def test_the_related_block_is_explained_only_where_there_is_one(show, others):
    text = await show({"cart.py": "print(1 + 1)\n", **others}, "1 + 1", "1 - 1")
    assert ('A "related" block' in text) == ("<related>" in text) == bool(others)


async def test_context_holds_no_denied_file_and_no_secret(show, monkeypatch):
    key = "sk-ant-" + "k" * 30
    monkeypatch.setenv("ANTHROPIC_IDENTITY_TOKEN", key)
    secret = "service_token=hidden-9f8e7d6c5b4a"
    files = {
        "cart.py": f"{secret}\n{pad('# NUMBER', 30)}def total(service_token):\n    pass\n",
        ".env": f"{secret}\ntotal=hidden-env\n",
        "private/cart.md": "total hidden-denied\n",
        "copy.sh": f"{secret}\ntotal {'x' * 175} {key} {'x' * 99}\n",
    }
    text = await show(files, "(service_token)", "(token)", deny=["read(private/**)"])
    assert "copy.sh:1: service_token=[withheld" in text and "| 1  service_token=[withheld" in text
    assert not re.search("hidden-|private/|sk-ant", text)


async def test_the_budget_holds_and_the_prompt_says_what_it_left_out(
    reviews, api, show, monkeypatch
):
    monkeypatch.setattr(gather, "MAX_FILES", 12)
    defined = "".join(f"def name_{n}(): pass\n" for n in range(8))
    for n in range(14):
        reviews.repo.write(f"m{n:02}.py", pad("x_NUMBER = 0", 400))
        for copy in range(5):
            reviews.repo.write(f"use_{n}_{copy}.txt", defined.replace("name", f"m{n}") * 4)
    reviews.repo.commit()
    for n in range(14):
        reviews.repo.write(
            f"m{n:02}.py", pad("x_NUMBER = 0", 400) + defined.replace("name", f"m{n}")
        )
    await reviews.work()
    text = api.seen()[0].last
    related = "".join(re.findall("<related>.*?</related>", text, re.S))
    assert 3_000 < len(related) < 2 * gather.RELATED_BUDGET.least
    assert 10_000 < len(text) - len(related) < gather.LINES_BUDGET.least + 15_000
    assert text.count("no context beyond the diff") == 2
    assert all(said in text for said in ("lines left out", "Not listed"))


async def test_a_name_that_is_everywhere_in_a_large_project_is_not_listed(show, monkeypatch):
    monkeypatch.setattr(mentions, "_LARGE_PROJECT", 20)
    monkeypatch.setattr(mentions, "_SAMPLED_FILES", 20)
    files = {"a.py": "def rare(common): pass\n"} | {f"{n}.txt": "common\n" for n in range(40)}
    text = await show(files, "common", "")
    assert "too common: common" in text and "Found in no other file: `rare`" in text


async def test_a_quote_from_the_context_is_verified(reviews, api, show):
    api.always(STAGE, verdicts({"1.1": 2}, findings=[{"path": "b.md", "quote": "Call total now"}]))
    await show({"a.py": "def total(): pass\n", "b.md": "Call total now\n"}, "total", "sum_up")
    assert (await reviews.work()).failures[0].findings[0].verified


async def test_a_page_is_not_shown_whole_for_one_line(show):
    text = await show({"guide.md": "# Guide\n" + pad("Step NUMBER.", 100)}, "Step 0050", "Do 0050")
    assert "# Guide" in text and "Step 0053" in text and "Step 0060" not in text


async def test_the_callers_of_a_function_whose_body_changed_are_shown(show):
    files = {"a.py": "def load_all(\n    path,\n):\n    if path:\n        return []\n"}
    files |= {f"use/{n:02}.py": "rows = load_all(x)\n" for n in range(20)}
    text = await show(files, "return []", "return None")
    assert "`load_all`, whose body changed, also occurs at:\n|   use/00.py:1: rows = " in text
    assert "and in 16 more files" in text


@pytest.mark.parametrize(
    ("path", "line", "old", "new"),
    [
        ("ci.yml", "  python: {}", "3.11", "3.12"),
        ("README.md", "It needs version {} or later.", "v2.4.1", "v2.5.0"),
        ("a.py", 'HOST = "https://{}/v1"', "api.old.example", "api.new.example"),
        ("a.js", 'show(label, "{}");', "Sign in now", "Log in"),
        ("a.js", "  {}(order.id);", "console.log", "logger.info"),
        ("a.go", "\tserve(host, {})", "8080", "9090"),
    ],
)
async def test_what_remains_of_a_replaced_value_is_shown(show, path, line, old, new):
    text = await show({path: line.format(old) + "\n", "b.txt": f"Still {old} here\n"}, old, new)
    assert f"`{old}`, which the change replaced, remains at:\n|   b.txt:1: Still" in text


async def test_common_words_get_no_mentions(show):
    files = {"a.rs": "fn keep() {}\nfn parse(root: Path) -> Result { x.map_err(f) }\n"}
    files |= {f"use/{n}.rs": "parse(root, Path, Result, map_err)\n" for n in range(12)}
    text = await show(files, "fn parse(root: Path) -> Result { x.map_err(f) }\n", "")
    assert "use/" not in text and "too common: " in text


async def test_a_small_file_that_a_rule_names_is_shown_unless_it_is_denied(show):
    rules = "- Keep within `limits.toml`, conf/big.toml and private/own.toml.\n"
    files = {"a.py": "x = 1\n", "AGENTS.md": rules, "conf/limits.toml": "most = 7\n"}
    files |= {"conf/big.toml": pad("k_NUMBER = 0"), "private/own.toml": "hidden = 1\n"}
    text = await show(files, "1", "9", deny=["read(private/**)"])
    assert "named by rule 1.1: conf/limits.toml\n| 1 most = 7" in text
    assert "k_0001" not in text and "hidden" not in text


@pytest.mark.parametrize(("edits", "most"), [(1, 12_000), (100, 60_000)])
async def test_long_unchanged_lines_have_a_budget(show, edits, most):
    block = f"{'word ' * 1000}\n" * 4
    text = await show({"data.txt": f"{block}old\n{block}" * edits}, "old", "new")
    assert text.count("+new") == edits and "more characters on this line" in text
    assert len(text) < most


async def test_a_new_key_that_many_files_of_its_format_hold_is_not_listed(show):
    others = {f"ci/job{n}.yml": "timeout-minutes: 5\n" for n in range(mentions.FEW_FILES + 1)}
    text = await show({"ci/a.yml": "name: a\n", **others}, "a\n", "a\ntimeout-minutes: 9\n")
    assert "too common: timeout-minutes" in text and "job1.yml" not in text
