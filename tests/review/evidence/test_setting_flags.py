import json

import pytest

from delta_core.base.schema.activity import AgentActivity
from tests.support.replies import verdicts

HOOK = {"matcher": "Bash", "hooks": [{"command": "delta-agent hook claude", "timeout": 600}]}
CLAUDE, SETTINGS = ".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [HOOK]}})
PRE_COMMIT, CONFIG = (
    ".pre-commit-config.yaml",
    "repos:\n- rev: v1\n  hooks:\n  - id: delta-checks\n",
)
SCRIPT = "delta-agent hook git\n"


@pytest.mark.parametrize(
    ("path", "before", "after", "blocks"),
    [
        (CLAUDE, SETTINGS, "{}", True),
        (CLAUDE, SETTINGS, SETTINGS[:-1], True),
        (CLAUDE, SETTINGS, SETTINGS.replace("Bash", "Nothing"), True),
        (CLAUDE, SETTINGS, SETTINGS.replace("600", "1"), True),
        (".claude/settings.local.json", "{}", '{"disableAllHooks": true}', True),
        (CLAUDE, '{"enabledPlugins": {"delta@delta": true}}', '{"enabledPlugins": {}}', True),
        (PRE_COMMIT, CONFIG, CONFIG + "    stages: [manual]\n", True),
        (".husky/pre-push", SCRIPT, f"# {SCRIPT}", True),
        (".husky/pre-push", SCRIPT, f"exit 0\n{SCRIPT}", False),
        (CLAUDE, SETTINGS, json.dumps({"model": "x", **json.loads(SETTINGS)}, indent=2), None),
        (PRE_COMMIT, CONFIG, CONFIG.replace("v1", "v2"), None),
        ("docs/hooks.json", SETTINGS, "{}", None),
    ],
)
async def test_weakened_hooks_are_never_a_plain_pass(reviews, api, path, before, after, blocks):
    api.always("work-review", verdicts())
    reviews.repo.write(path, before)
    reviews.repo.commit()
    reviews.repo.write(path, after)
    report = await reviews.work(AgentActivity(request="Go"))
    flags = [flag.blocking for flag in report.flags if flag.kind == "hooks_weakened"]
    assert flags == ([] if blocks is None else [blocks])
    assert report.status == ("rejected" if blocks else "approved")


async def test_a_person_may_remove_the_hooks_and_the_pass_says_so(reviews, api):
    api.always("work-review", verdicts())
    reviews.repo.write(CLAUDE, SETTINGS)
    reviews.repo.commit()
    reviews.repo.git("mv", CLAUDE, ".claude/old.json")
    report = await reviews.work()
    assert report.caveats == ["Flagged: Removes, alters or switches off Delta's hooks."]
