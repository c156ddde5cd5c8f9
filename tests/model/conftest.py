import pytest

from delta_core.model import faults
from delta_core.model.api import ApiModel


@pytest.fixture
def events():
    return []


@pytest.fixture
async def model(events, monkeypatch):
    monkeypatch.setattr(faults, "FIRST_WAIT_SECONDS", 0)
    model = ApiModel(events.append)
    yield model
    await model.close()
