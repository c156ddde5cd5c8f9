"""Fills in `${NAME}` in an MCP server's settings, whichever agent then uses the server."""

import os
import re

from delta_core.base.secrets import child_environment
from delta_core.settings import McpServer

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def expand_variables(server: McpServer) -> tuple[McpServer, dict[str, str]]:
    """Also gives the variables that were used. Raises `LookupError` for one that is missing."""
    environment, used = child_environment(), {}

    def value_of(match: re.Match[str]) -> str:
        name, default = match[1], match[2]
        if name in environment:
            used[name] = environment[name]
        elif default is None:
            why = "is kept from servers" if name in os.environ else "is not set"
            raise LookupError(f"the variable {name} {why}")
        return environment.get(name) or default or ""

    filled = {
        "command": server.command and os.path.expanduser(server.command),
        "url": server.url and _VARIABLE.sub(value_of, server.url),
        "env": {name: _VARIABLE.sub(value_of, text) for name, text in server.env.items()},
        "headers": {name: _VARIABLE.sub(value_of, text) for name, text in server.headers.items()},
    }
    return server.model_copy(update=filled), used
