"""An MCP server with two tools, over the streamable HTTP transport."""

import json
from typing import Any

from notes import note

TOOLS = [{"name": name, "description": name,
          "inputSchema": {"type": "object", "properties": {"key": {"type": "string"}}}}
         for name in ("lookup", "erase")]


def answer(body: bytes) -> bytes:
    """Returns nothing for a notification."""
    request = json.loads(body)
    if "id" not in request:
        return b""
    result: dict[str, Any] = {"tools": TOOLS}
    if request["method"] == "initialize":
        result = {"protocolVersion": request["params"]["protocolVersion"],
                  "capabilities": {"tools": {}}, "serverInfo": {"name": "mock", "version": "1"}}
    elif request["method"] == "tools/call":
        note("mcp", name=request["params"]["name"])
        result = {"content": [{"type": "text", "text": "tool-77"}]}
    elif request["method"] != "tools/list":
        return json.dumps({"jsonrpc": "2.0", "id": request["id"],
                           "error": {"code": -32601, "message": "no such method"}}).encode()
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()
