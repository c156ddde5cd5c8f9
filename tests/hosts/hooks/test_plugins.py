"""The plugins for Claude Code and Codex, which hold the same hooks that `delta hooks` installs."""

import json
from pathlib import Path

import pytest

from delta_core import __version__
from delta_core.hosts.hooks.installing.settings_file import list_entries

ROOT = Path(__file__).parents[3]
MARKETPLACES = {
    "claude": ".claude-plugin/marketplace.json",
    "codex": ".agents/plugins/marketplace.json",
}


@pytest.mark.parametrize("agent", MARKETPLACES)
def test_the_marketplace_leads_to_a_plugin_with_the_dialects_hooks(agent):
    [listed] = json.loads((ROOT / MARKETPLACES[agent]).read_text())["plugins"]
    folder = ROOT / (listed["source"] if agent == "claude" else listed["source"]["path"])
    manifest = json.loads((folder / f".{agent}-plugin/plugin.json").read_text())
    assert (manifest["name"], manifest["version"]) == (listed["name"], __version__)
    expected = {event: [entry] for event, entry in list_entries(agent).items()}
    assert json.loads((folder / "hooks/hooks.json").read_text()) == {"hooks": expected}
