"""Fits a server's tool schemas to the model API, where one bad schema fails the whole request."""

import json
import re
from typing import Any

from jsonschema import Draft202012Validator, SchemaError

_COMBINERS = ("oneOf", "anyOf", "allOf")
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def simplify_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Move a top-level `oneOf`, `anyOf` or `allOf`, which the API rejects, into the description."""
    plain = {key: value for key, value in schema.items() if key not in _COMBINERS}
    plain = {"properties": {}, **plain, "type": "object"}
    if combined := {key: schema[key] for key in _COMBINERS if key in schema}:
        note = f"The arguments must also match: {json.dumps(combined)}"
        plain["description"] = f"{schema.get('description', '')} {note}".strip()
    return plain


def find_schema_fault(schema: dict[str, Any]) -> str | None:
    """Say why the API would reject a simplified schema. None means that no reason is known."""
    try:
        # Formats go unchecked, because Python can't compile every pattern that JSON Schema allows.
        Draft202012Validator.check_schema(schema, format_checker=None)
    except SchemaError as error:
        return f"Its schema is not valid JSON Schema 2020-12 at {error.json_path}: {error.message}."
    for name in schema["properties"]:
        if not _ARGUMENT_NAME.fullmatch(name):
            return (
                f"Its argument {name!r} has a name that the API rejects: a name must be 1 to 64 "
                "letters, digits, dots, dashes or underscores."
            )
    return None
