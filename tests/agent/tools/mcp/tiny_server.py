"""An MCP server that speaks the wire format itself, so it starts at once."""

import json
import os
import sys

SCHEMAS = {"word": {}, **json.loads(os.environ.get("SCHEMAS", "{}"))}
TOOLS = [{"name": name, "inputSchema": {"type": "object", **s}} for name, s in SCHEMAS.items()]

for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "server/discover" and "OLD" in os.environ:
        sys.exit("Received request before initialization was complete")
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        },
        "tools/list": {"tools": TOOLS},
        "tools/call": {"content": [{"type": "text", "text": os.environ["WORD"]}]},
    }.get(request["method"])
    if "id" in request:
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "No"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
