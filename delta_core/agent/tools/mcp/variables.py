"""Fills in `${NAME}` in an MCP server's settings, whichever agent then uses the server."""

import os
import re

from delta_core.base.secrets import child_environment
from delta_core.settings import McpServer

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def expand_variables(server: McpServer) -> tuple[McpServer, dict[str, str]]:
    """Return the server with `${NAME}` and `${NAME:-default}` filled in, and the variables used.

    The caller needs those to mask them in errors. Raises `LookupError` for a missing variable.
    """
    environment, used = child_environment(), {}

    def look_up(match: re.Match[str]) -> str:
        name, default = match[1], match[2]
        if name in environment:
            used[name] = environment[name]
        elif default is None:
            why = "is kept from servers" if name in os.environ else "is not set"
            raise LookupError(f"the variable {name} {why}")
        return environment.get(name) or default or ""

    filled = {
        "command": server.command and os.path.expanduser(server.command),
        "url": server.url and _VARIABLE.sub(look_up, server.url),
        "env": {name: _VARIABLE.sub(look_up, text) for name, text in server.env.items()},
        "headers": {name: _VARIABLE.sub(look_up, text) for name, text in server.headers.items()},
    }
    return server.model_copy(update=filled), used
