"""The tools that erase."""

from pydantic_core import to_jsonable_python

from ebbtide.domain.retraction import Reason
from ebbtide.integrations.mcp.results import brief
from ebbtide.integrations.mcp.tools import Caller, Result, tool


@tool("changes", needs="retract")
def retract(caller: Caller, ids: list[str], reason: Reason = "privacy", dry_run: bool = False) -> Result:
    """Erase memories, and all that was derived from them, for good. Use it when the user takes something
    back. `dry_run` shows what would go. `lookalikes` are similar memories that are not erased."""
    retraction = caller.scope.retract(ids, reason=reason, dry_run=dry_run)
    if not dry_run:
        caller.note_retraction(retraction.scope_id)
    return {
        "id": retraction.id,
        "state": retraction.state,
        "plan": to_jsonable_python(retraction.plan),
        "lookalikes": [brief(each) for each in retraction.lookalikes],
    }


TOOLS = (retract,)
