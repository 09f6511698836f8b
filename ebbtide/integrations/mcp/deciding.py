"""The tools that decide proposals."""

from ebbtide.integrations.mcp.results import brief, live_proposals
from ebbtide.integrations.mcp.tools import Caller, Result, tool


@tool("reads", needs="approve")
def proposals(caller: Caller) -> Result:
    """List the changes that wait for a decision."""
    return {
        "proposals": [
            {"id": each.id, "action": each.action, "reason": each.reason}
            | {"memory": each.memory and brief(each.memory), "other": each.other and brief(each.other)}
            for each in live_proposals(caller.scope)
        ]
    }


@tool("changes", idempotent=True, needs="approve")
def approve(caller: Caller, id: str, reason: str | None = None) -> Result:
    """Make a proposed change, once the user has agreed to it."""
    return {"id": id, "state": caller.scope.approve(id, by=caller.name, reason=reason).state}


@tool("changes", idempotent=True, needs="approve")
def reject(caller: Caller, id: str, reason: str | None = None) -> Result:
    """Turn a proposed change down."""
    return {"id": id, "state": caller.scope.reject(id, by=caller.name, reason=reason).state}


TOOLS = (proposals, approve, reject)
