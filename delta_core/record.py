"""The base of every value that is stored or sent to a front end."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Schemas are built on first use, which keeps start-up quick.
    model_config = ConfigDict(defer_build=True)
