"""The base of every value that is stored or sent to a front end."""

import json

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A pydantic model that is cheap to import."""

    # Schemas are built on first use, which keeps start-up quick.
    model_config = ConfigDict(defer_build=True)


def as_json(record: BaseModel) -> str:
    """One line of plain ASCII, which carries any file name and holds no terminal controls."""
    return json.dumps(record.model_dump(), separators=(",", ":")).replace("\x7f", "\\u007f")
