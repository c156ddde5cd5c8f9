from pathlib import Path

import pytest

from delta_core.base.providers import find_anthropic_credentials

FEDERATION = {"ANTHROPIC_FEDERATION_RULE_ID": "r", "ANTHROPIC_ORGANIZATION_ID": "o"}


@pytest.mark.parametrize(
    ("variables", "found"),
    [
        ({}, False),
        ({"ANTHROPIC_API_KEY": " "}, False),
        ({"ANTHROPIC_API_KEY": "k"}, True),
        ({"ANTHROPIC_AUTH_TOKEN": "t"}, True),
        ({"ANTHROPIC_PROFILE": "work"}, True),
        (FEDERATION, False),
        ({**FEDERATION, "ANTHROPIC_IDENTITY_TOKEN_FILE": "token"}, True),
        ({"ANTHROPIC_CUSTOM_HEADERS": "X-Team: a"}, False),
        ({"ANTHROPIC_CUSTOM_HEADERS": "X-Team: a\nAuthorization: Bearer t"}, True),
    ],
)
def test_variables(variables, found, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert bool(find_anthropic_credentials()) is found


def test_only_the_active_profile_counts():
    profiles = Path.home() / ".config/anthropic/configs"
    profiles.mkdir(parents=True)
    (profiles / "work.json").write_text("{}")
    assert not find_anthropic_credentials()
    (profiles / "default.json").write_text("{}")
    assert find_anthropic_credentials()
