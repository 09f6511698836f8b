"""Memory as MCP tools. The scope, and what the model may do in it, come from the server or a token, never the model."""

from ebbtide.integrations.mcp.server import build, build_shared
from ebbtide.integrations.mcp.tools import Caller, Permission

__all__ = ["Caller", "Permission", "build", "build_shared"]
