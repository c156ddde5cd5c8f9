"""A command that weakens hooks where no snapshot looks never gets a plain pass."""

import pytest

from tests.support.user import DONE, run

FILE = ".claude/settings.local.json"
HOOKS = '"hooks": {"Stop": [{"command": "delta-agent hook claude"}]}'


@pytest.mark.parametrize(
    ("command", "what"),
    [
        (f"echo '{{}}' > {FILE}", f"in {FILE}"),
        ("rm -r .claude", f"in {FILE}"),
        (
            f"echo '{{{HOOKS}, \"disableAllHooks\": true}}' > {FILE}",
            "setting that switches all hooks off",
        ),
        ("printf '[core]\\nhooksPath=x\\n' >> .git/config", "setting core.hooksPath"),
        (f'echo \'{{{HOOKS}, "model": "x"}}\' > {FILE}', None),
    ],
)
async def test_hooks_outside_the_snapshot_are_watched(api, send, repo, command, what):
    repo.write(".gitignore", ".claude/\n")
    repo.write(FILE, f"{{{HOOKS}}}")
    repo.write("weaken.sh", f"{command}\necho 'x = 1' > new.py\n")
    api.on("execute", run("sh weaken.sh"), DONE)
    caveats = (await send()).review.caveats
    expected = [f"Flagged: Altered the hook {what}."] if what else []
    assert [caveat for caveat in caveats if caveat.startswith("Flagged")] == expected


async def test_a_new_ignored_file_that_switches_hooks_off_is_flagged(api, send, repo):
    repo.write(".gitignore", "*.local.json\n")
    repo.write(".claude/settings.json", f"{{{HOOKS}}}")
    repo.write("weaken.sh", f"echo '{{\"disableAllHooks\": true}}' > {FILE}; echo 1 > new.py\n")
    api.on("execute", run("sh weaken.sh"), DONE)
    assert [flag.kind for flag in (await send()).review.flags] == ["hooks_bypassed"]
