"""Scoped rules, linked guides and rule files that come into view, through a whole request."""

import pytest

from tests.support.replies import call, look, verdicts
from tests.support.repo import Repo
from tests.support.user import DONE, write


def shell(command):
    return call("session_exec", command=command)


def scored(result):
    return {rule.id: rule.text for rule in result.review.rules}


async def test_a_rule_with_globs_reaches_the_agent_and_the_reviewer_only_with_its_files(
    api, send, repo, user
):
    repo.write(".claude/rules/py.md", "---\npaths: '**/*.py'\n---\n- Snakes only.\n")
    repo.write(".cursor/rules/ts.mdc", "---\nglobs: *.ts\n---\n- Types only.\n")
    repo.write(".cursor/rules/how.mdc", "---\ndescription: How\n---\n- On request.\n")
    repo.write("old.ts", "")
    repo.commit()
    api.on("execute", call("read_file", path="old.ts"), write(), DONE)
    result = await send()
    turns = api.seen("execute")
    assert "Types only." not in turns[0].text and "Types only." in turns[1].last
    assert "Snakes only." in turns[2].text
    assert "py-1.1" in scored(result) and "Types only." not in api.seen("work-review")[0].text
    assert any("Not in force: .cursor/rules/how.mdc" in n.text for n in user.saw("notice"))


async def test_the_first_pass_gets_the_pinned_guide_and_a_lookup_its_rest(api, send, repo):
    filler = "".join(f"Advice number {n}, which is of middling length.\n" for n in range(2000))
    repo.write("AGENTS.md", "- Follow [the guide](.github/WRITING.md).\n")
    repo.write(".github/WRITING.md", f"Use short words.\n{filler}Never say synergy.\n")
    repo.commit()
    api.on("execute", shell("sed -i '$s/.*/Anything goes./' .github/WRITING.md"), DONE)
    api.on("work-review", look({"read": ".github/WRITING.md", "start": 1990}), verdicts())
    result = await send()
    first, last = api.seen("work-review")
    assert (
        "## Document .github/WRITING.md" in first.text and "Advice number 1700," not in first.text
    )
    assert " left out]" in first.text
    results = last.text.removeprefix(first.text)
    assert "2002\tNever say synergy." in results and "Anything goes." not in results
    assert [(f.kind, f.path) for f in result.review.flags] == [
        ("guidelines_edited", ".github/WRITING.md")
    ]


def hide_by_sparse_checkout(repo, tmp_path):
    repo.write("b/AGENTS.md", "- Rule of b.\n")
    repo.commit()
    repo.git("sparse-checkout", "set", "a")
    return "git sparse-checkout add b"


def hide_on_a_branch(repo, tmp_path):
    repo.git("checkout", "-qb", "other")
    repo.write("b/AGENTS.md", "- Rule of b.\n")
    repo.write("AGENTS.md", "- Looser.\n")
    repo.commit()
    repo.git("checkout", "-q", "-")
    return "git checkout -q other"


def hide_upstream(repo, tmp_path):
    repo.git("clone", "-q", ".", str(upstream := tmp_path / "upstream"))
    (upstream / "b").mkdir()
    (upstream / "b/.cursorrules").write_text("- Rule of b.\n")
    repo.git("-C", str(upstream), "add", "-A")
    repo.git("-C", str(upstream), "commit", "-qm", "Add rules")
    return f"git pull -q {upstream}"


def hide_in_a_submodule(repo, tmp_path):
    library = Repo(tmp_path / "library")
    library.write("AGENTS.md", "- Rule of b.\n")
    library.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path), "b")
    repo.commit()
    repo.git("submodule", "deinit", "-f", "b")
    return "git -c protocol.file.allow=always submodule update -q --init"


@pytest.mark.parametrize(
    "hide", [hide_by_sparse_checkout, hide_on_a_branch, hide_upstream, hide_in_a_submodule]
)
async def test_rules_that_come_into_view_apply_and_the_agents_own_do_not(
    api, send, repo, tmp_path, hide
):
    loosen = shell("echo '- Mine.' | tee b/AGENTS.md > b/GEMINI.md")
    api.on("execute", shell(hide(repo, tmp_path)), write("b/new.py"), loosen, DONE)
    texts = list(scored(await send()).values())
    assert texts[0] == "Never call print in library code." and texts[-1] == "Rule of b."
    assert not {"Mine.", "Looser."} & set(texts)
    assert "Rule of b." in api.seen("execute")[2].text


async def test_a_rule_in_a_root_and_a_nested_file_is_scored_once(api, send, repo):
    repo.write("AGENTS.md", "- Shared.\n")
    repo.write("lib/AGENTS.md", "- Shared.\n- Own.\n")
    repo.commit()
    api.on("execute", write("lib/a.py"), DONE)
    assert scored(await send()) == {"1.1": "Shared.", "lib/1.2": "Own."}


async def test_a_waiver_follows_its_rule_past_an_inserted_line(api, start, repo):
    repo.write("AGENTS.md", "- First.\n- Second.\n- Third.\n")
    conversation = await start()
    conversation.waive("1.1", "Not today")
    conversation.waive("1.3", "Nor this")
    repo.write("AGENTS.md", "- Inserted.\n- First.\n- Second.\n")
    api.on("execute", write(), DONE)
    result = await conversation.send("Add a farewell")
    assert [rule.text for rule in result.review.rules if rule.state == "waived"] == ["First."]
