"""A notebook is reviewed, checked and read by its cells, and its plots flood nobody."""

from tests.support.routes import notebook, review, use_tool


async def test_the_diff_the_checks_and_the_search_get_the_source(repo):
    repo.write("a.ipynb", notebook("x"))
    repo.commit()
    repo.write("a.ipynb", notebook('eval("x")', plot="BB"))
    workspace, change, [finding] = await review(repo, forbid_added=r'^eval\("')
    added = [line.text for line in change.files[0].lines("added")]
    assert {'eval("x")', "# [output image/png: 80,000 characters]"} <= set(added)
    assert len("".join(added)) < 500
    assert (await review(repo, forbid_code="eval($$$)", language="python"))[2] == [finding]
    found = await workspace.search(change.after, r'eval\("', None)
    assert found == [("a.ipynb", finding.line, 'eval("x")')]


async def test_no_change_and_no_other_file_is_hidden(repo):
    repo.write("a.ipynb", notebook("x"))
    repo.commit()
    repo.write("a.ipynb", notebook("x", plot="B"))
    repo.write("b.ipynb", '{"cells": [say]}')
    repo.write("c.json", '{"cells": [], "say": 1}')
    _, change, findings = await review(repo, forbid_added="say")
    assert all(file.hunks for file in change.files)
    assert [finding.path for finding in findings] == ["b.ipynb", "c.json"]


async def test_the_agent_reads_json_that_it_can_edit(repo):
    repo.write("a.ipynb", text := notebook('say("x")'))
    shown = await use_tool(repo, "read_file", path="a.ipynb")
    number, line = next((n, x) for n, x in enumerate(text.split("\n"), 1) if "say" in x)
    assert f"\n{number}\t{line}\n" in shown
    assert shown.count("hold outputs (image/png), 40,") == 6
    assert len(shown) < 3000
    offset = int(shown.partition("offset=")[2].partition(".")[0])
    assert "AAAA" in await use_tool(repo, "read_file", path="a.ipynb", offset=offset)
    repo.write("a.ipynb", notebook('say("x")', indent=None))
    assert '\tsay("x")\n' in await use_tool(repo, "read_file", path="a.ipynb")
