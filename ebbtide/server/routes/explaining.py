"""Why a memory is as it is, and what has left."""

from itertools import dropwhile
from typing import Annotated
from uuid import UUID

from pydantic import BaseModel, Field

from ebbtide.core import scopes
from ebbtide.core.memories import explaining, withholding
from ebbtide.core.ops import audit
from ebbtide.domain.records import AuditRow, Explanation, Forgotten, Memory, Node
from ebbtide.server.access import Access, Caller, Verbs
from ebbtide.server.fields import MAX_PAGE, Id, InScope, OneId, Page, Paged, PagedInScope, Whole, page

MAX_LINEAGE = 10_000

verb = Verbs("Explain")


class History(Paged, OneId):
    pass


class Trace(OneId):
    limit: Annotated[int, Field(ge=1, le=MAX_LINEAGE), Whole] = 500


class Lineage(BaseModel):
    node: Node
    ancestors: list[Node] = Field(description="The last `limit` that were written.")
    descendants: list[Node] = Field(description="The first `limit` that were written.")
    ancestor_count: int
    descendant_count: int


class Named(InScope):
    ids: list[Id] = Field(max_length=MAX_PAGE, fail_fast=True)


class Nodes(BaseModel):
    nodes: list[Node]


class Audit(PagedInScope):
    after: str | None = Field(default=None, pattern="^[0-9]{1,18}$", description="The page before's `next`.")


@verb("why", "agent")
def why(body: OneId, caller: Caller) -> Explanation:
    """Its state, and each change with its reason. It works on tombstones too."""
    whole = caller.scope(body.scope).why(body.id)
    return whole if caller.sees_forgotten else withholding.explanation(whole)


@verb("history", "agent")
def history(body: History, caller: Caller) -> Page[Memory]:
    """The versions of the same fact, by event time."""
    versions = caller.scope(body.scope).history(body.id)
    if (after := body.after) is not None:
        versions = list(dropwhile(lambda each: each.id != after.lower(), versions))[1:]
    now = caller.backend.runtime().clock()
    return page(
        (each for each in versions if caller.sees_forgotten or withholding.is_live(each, now)), body.limit
    )


@verb("lineage", "agent")
def lineage(body: Trace, caller: Caller) -> Lineage:
    """What it came from, and what came from it."""
    whole = caller.scope(body.scope).lineage(body.id)
    return Lineage(
        node=_shown(caller, whole.node),
        ancestors=[_shown(caller, each) for each in whole.ancestors[-body.limit :]],
        descendants=[_shown(caller, each) for each in whole.descendants[: body.limit]],
        ancestor_count=len(whole.ancestors),
        descendant_count=len(whole.descendants),
    )


@verb("nodes", "agent")
def nodes(body: Named, caller: Caller) -> Nodes:
    """Several memories as `lineage` gives them, in order of writing. An id that the scope lacks is left out."""
    with scopes.reading(caller.runtime_for(body.scope), body.scope) as view:
        found = explaining.nodes(view, [UUID(each) for each in body.ids])
    return Nodes(nodes=[_shown(caller, each) for each in found])


@verb("forgotten", "reviewer")
def forgotten(body: PagedInScope, caller: Caller) -> Page[Forgotten]:
    """What has expired, was soft-deleted or was erased, and why. The latest written comes first."""
    after = UUID(body.after) if body.after else None
    return page(explaining.forgotten(caller.runtime_for(body.scope), body.scope, after), body.limit)


@verb("audit", "operator")
def audit_rows(body: Audit, caller: Caller) -> Page[AuditRow]:
    """Each activity attempt that touched the scope, from the oldest on."""
    scope_id = caller.scope(body.scope).id
    rows = audit.rows(caller.backend.runtime(), UUID(scope_id), int(body.after or 0)) if scope_id else ()
    return page(rows, body.limit)


def _shown(caller: Access, node: Node) -> Node:
    return node if caller.sees_forgotten else withholding.node(node)
