"""The tools that erase, and that find what to erase."""

from typing import Annotated, Any

from pydantic import Field
from pydantic_core import to_jsonable_python

from ebbtide.domain.retraction import Reason
from ebbtide.integrations.mcp.results import brief
from ebbtide.integrations.mcp.tools import Caller, Result, tool

_MAX_FOUND = 100


@tool("reads", needs="retract")
def find(
    caller: Caller,
    query: str,
    widen: bool = False,
    k: Annotated[int, Field(ge=1, le=_MAX_FOUND)] | None = None,
) -> Result:
    """Look for what to retract, among closed and forgotten memories too. For a whole topic ("my divorce") set
    `widen`: it adds messages that never name it, each with a `reason`. Half or more may be
    unrelated, so read each one, or ask the user, before you retract it. It misses some: try other wordings."""
    hits = caller.scope.find(query, k=k, widen=widen)
    found: Result = {"hits": [brief(hit) | ({"reason": hit.reason} if hit.reason else {}) for hit in hits]}
    return found | ({"unavailable": hits.unavailable} if hits.unavailable else {})


@tool("changes", needs="retract")
def retract(
    caller: Caller,
    ids: list[str] | None = None,
    containing: str | None = None,
    where: dict[str, Any] | None = None,
    session: str | None = None,
    reason: Reason = "privacy",
    dry_run: bool = False,
) -> Result:
    """Erase memories, and all that was derived from them, for good. Use it when the user takes something
    back. Give `ids`, or select every memory `containing` an exact string (such as a leaked key), whose metadata
    matches `where`, or of a `session`; try a selection with `dry_run` first, which shows what would go.
    `lookalikes` are similar memories that are not erased."""
    retraction = caller.scope.retract(
        ids, containing=containing, where=where, session=session, reason=reason, dry_run=dry_run
    )
    if not dry_run:
        caller.note_retraction(retraction.scope_id)
    return {
        "id": retraction.id,
        "state": retraction.state,
        "plan": to_jsonable_python(retraction.plan),
        "lookalikes": [brief(each) for each in retraction.lookalikes],
        "lookalike_coverage": to_jsonable_python(retraction.lookalike_coverage),
    }


TOOLS = (find, retract)
