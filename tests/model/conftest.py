import pytest

from delta_core.model.anthropic import errors
from delta_core.model.anthropic.api import ApiModel


@pytest.fixture
def events():
    return []


@pytest.fixture
async def model(events, monkeypatch):
    monkeypatch.setattr(errors, "FIRST_WAIT_SECONDS", 0)
    model = ApiModel(events.append)
    yield model
    await model.close()
