import pytest

from delta_core.agent.presets import PRESETS, inherit_environment
from delta_core.base.secrets import protect_secrets


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("claude", []),
        ("codex", ["OPENAI_API_KEY"]),
        ("gemini", []),
        ("vibe", []),
        ("opencode", ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]),
    ],
)
def test_a_preset_gets_only_the_keys_that_it_can_log_in_with(preset, expected, monkeypatch):
    keys = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]
    for name in (*keys, "MISTRAL_API_KEY"):
        monkeypatch.setenv(name, "a-secret")
    protect_secrets("openai:")
    inherited = inherit_environment(PRESETS[preset])
    assert [name for name in keys if name in inherited] == expected
    assert inherited["MISTRAL_API_KEY"] == "a-secret"
