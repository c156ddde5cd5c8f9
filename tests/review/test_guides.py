import json

import pytest

from delta_core.conversation import Conversation
from delta_core.hosts.hooks.briefing import write_briefing
from delta_core.hosts.hooks.dialects import load_dialect
from delta_core.review.project import load_rulebook
from delta_core.settings import Options
from delta_tui.cli.main import main
from tests.review.conftest import LOUD
from tests.support.replies import verdicts
from tests.support.user import DONE, User, agreeable, write

RULES = "# Avoid\n\n- `print()` for diagnostics.\n\n# Style\n\n- Follow docs/style.md.\n"
TOLD = "- docs/style.md (rule 2.1, for the whole project)"


@pytest.fixture(autouse=True)
def guided(repo):
    repo.write("AGENTS.md", RULES)
    repo.write("docs/style.md", "# Names\n\nUse whole words.\n")
    repo.commit("Add a guide")


@pytest.mark.parametrize(
    "form", ["table", "markdown", "sarif", "github", "gitlab", "rdjson", "json"]
)
def test_a_finding_keeps_its_heading_and_names_its_guide(repo, api, capsys, form):
    repo.write("app.py", LOUD)
    api.always("work-review", verdicts(default=2))
    assert main(["review", "-w", str(repo.path), "--format", form]) == 1
    out = capsys.readouterr().out
    if form == "json":
        avoid, style = (section["rules"][0] for section in json.loads(out)["sections"])
        assert (avoid["context"], style["references"]) == ("Avoid", ["docs/style.md"])
    else:
        assert "diagnostics. (under: Avoid)" in out and "guide: docs/style.md" in out
    assert "the heading of the section that is broken" in api.seen()[0].text


def test_a_hooked_agent_is_told_to_read_the_guides_of_rules_that_it_loads_itself(repo):
    context = write_briefing(load_rulebook(Options(work_dir=repo.path)), load_dialect("codex"))
    assert TOLD in context and "diagnostics" not in context


async def test_the_agent_is_told_to_read_the_guides_and_gets_findings_with_headings(repo, api):
    agreeable(api).on("execute", write(), DONE, write("b.py"), DONE)
    api.on("work-review", verdicts({"1.1": 2}), verdicts({"1.1": 2}))
    conversation = await Conversation.open(Options(work_dir=repo.path, permissions="auto"), User())
    try:
        await conversation.send("Add a farewell")
    finally:
        await conversation.close()
    assert TOLD in json.dumps(api.seen("plan")[0].body["system"])
    assert "diagnostics. (under: Avoid)" in api.seen("execute")[-1].text
