"""Retraction: previewing it, starting it and following it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

from ebbtide import Retraction as Handle
from ebbtide.core import scopes
from ebbtide.core.memories import browsing, read
from ebbtide.core.ops import tokens
from ebbtide.core.retraction import progress
from ebbtide.core.retraction.lookalikes import Coverage
from ebbtide.domain.checks import Label, Metadata
from ebbtide.domain.receipt import Receipt
from ebbtide.domain.records import Memory
from ebbtide.domain.retraction import Plan, Reason, State
from ebbtide.errors import NotFound, Refused, Timeout, WorkFailed
from ebbtide.server.access import Access, Caller, Verbs
from ebbtide.server.fields import Body, Duration, Id, Ids, InScope, Name, Page, Paged, Text, Wait, page

PREVIEW_SIZE = 50

verb = Verbs("Retract")


class Terms(Body):
    reason: Reason = "privacy"
    ref: Label | None = Field(default=None, description="A ticket number for the receipt. Nothing personal.")
    undo_window: Duration | None = None
    dry_run: bool = False


class RetractAll(Terms, InScope):
    pass


class Retract(RetractAll):
    ids: Ids | None = None
    key: Name | None = Field(default=None, description="Takes every version of the key.")
    containing: Text | None = Field(
        default=None, description="Takes all that holds this string. It is not stored."
    )
    where: Metadata | None = Field(default=None, description="Takes all whose metadata meets this filter.")
    session: Name | None = Field(default=None, description="Takes all of this session.")


class OneRetraction(Body):
    id: Id


class Follow(OneRetraction):
    wait: Wait | None = Field(default=None, description="How long to wait for it to end before answering.")


class Search(Paged):
    scope: Name | None = Field(default=None, description="Without it, every scope that the token opens.")
    state: State | None = None
    ref: Label | None = None


class Tally(BaseModel):
    """Each stored thing once. Their sum is what the receipt counts as erased or kept."""

    memories: int
    derived: int
    cache_entries: int


class RetractionSummary(BaseModel):
    id: str
    scope_id: str
    state: State
    reason: Reason
    ref: str | None = None
    whole_scope: bool
    target_count: int
    descendant_count: int
    tally: Tally
    created_at: datetime | None = None
    undo_until: datetime | None = None
    committed_at: datetime | None = None
    error_code: str | None = None


class Retraction(RetractionSummary):
    plan: Plan
    preview: list[Memory] = Field(default=[], description=f"On a dry run, the plan's first {PREVIEW_SIZE}.")
    lookalikes: list[Memory] = Field(description="Similar, with no recorded lineage. They are not retracted.")
    lookalike_coverage: Coverage = Field(description="How many of the targets the search for those covered.")
    scope_existed: bool = Field(description="False where `retract_all` named a scope that does not exist.")
    receipt: Receipt | None = None
    temporal_url: str | None = None


@verb("retract", "operator")
def retract(body: Retract, caller: Caller) -> Retraction:
    """Take back memories with all that was derived from them. No read begun after this answers sees them."""
    return _started(caller, caller.scope(body.scope).retract(body.ids, **body.arguments("ids")), body)


@verb("retract_all", "operator")
def retract_all(body: RetractAll, caller: Caller) -> Retraction:
    """Take back all that the scope holds now, and its name too unless it is written to again."""
    return _started(caller, caller.scope(body.scope).retract_all(**body.arguments()), body)


@verb("retraction", "operator")
def retraction(body: Follow, caller: Caller) -> Retraction:
    """Its state now, and its receipt once it is `completed`."""
    handle = _handle(caller, body.id)
    if body.wait:
        # Each of these endings is a state, which the answer gives.
        with caller.backend.waiting(), suppress(Timeout, Refused, WorkFailed):
            handle.wait(body.wait)
    return _described(caller, handle)


@verb("retraction/undo", "operator")
def undo(body: OneRetraction, caller: Caller) -> Retraction:
    """Make its memories readable again. Past the point of no return this gives 409 `too-late`."""
    handle = _handle(caller, body.id)
    handle.undo()
    return _described(caller, handle)


@verb("retraction/retry", "operator")
def retry(body: OneRetraction, caller: Caller) -> Retraction:
    """Resume after a failure."""
    handle = _handle(caller, body.id)
    handle.retry()
    return _described(caller, handle)


@verb("retractions", "operator")
def retractions(body: Search, caller: Caller) -> Page[RetractionSummary]:
    """The retractions that match, from the newest on."""
    rt, filters = caller.backend.runtime(), body.arguments("limit", "after")
    if body.scope is not None:
        filters["scope_id"] = UUID(caller.scope(body.scope).id or str(scopes.NO_SCOPE))
    after = UUID(_handle(caller, body.after).id) if body.after else None

    def permitted() -> Iterator[RetractionSummary]:
        for rows in browsing.retractions(rt, filters, after):
            opened = tokens.opened(rt, caller.grant, [row.scope_id for row in rows])
            yield from (
                RetractionSummary(**_fields(row, row.counts)) for row in rows if row.scope_id in opened
            )

    return page(permitted(), body.limit)


def _handle(caller: Access, retraction_id: str) -> Handle:
    with suppress(NotFound):
        handle = caller.backend.client.retraction(retraction_id)
        if tokens.opened(caller.backend.runtime(), caller.grant, [UUID(handle.scope_id)]):
            return handle
    raise NotFound("This token can see no retraction with that id. `retractions` lists those it can.")


def _started(caller: Access, handle: Handle, body: RetractAll) -> Retraction:
    rt, plan = caller.backend.runtime(), handle.plan
    if not body.dry_run:
        tokens.note_retraction(rt, caller.grant, UUID(handle.scope_id))
        return _described(caller, handle)
    ids = [UUID(each) for each in (*plan.targets, *plan.descendants)[:PREVIEW_SIZE]]
    with scopes.reading(rt, UUID(handle.scope_id)) as view:
        found = read.by_ids(view, ids)
    whole_scope = not isinstance(body, Retract)
    return Retraction(
        id=handle.id,
        scope_id=handle.scope_id,
        state="planned",
        reason=body.reason,
        ref=body.ref,
        whole_scope=whole_scope,
        **_counts(vars(plan)),
        plan=plan,
        preview=[found[each] for each in ids if each in found],
        lookalikes=[] if whole_scope else handle.lookalikes,
        lookalike_coverage=Coverage() if whole_scope else handle.lookalike_coverage,
        scope_existed=handle.scope_existed,
    )


def _described(caller: Access, handle: Handle) -> Retraction:
    lookalikes = handle.lookalikes
    row = progress.load(caller.backend.runtime(), UUID(handle.id))
    return Retraction(
        **_fields(row, vars(handle.plan)),
        plan=handle.plan,
        lookalikes=lookalikes,
        lookalike_coverage=handle.lookalike_coverage,
        scope_existed=handle.scope_existed,
        receipt=handle.receipt if row.state == "completed" else None,
        temporal_url=handle.url,
    )


def _fields(row: Any, plan: Mapping[str, Any]) -> dict[str, Any]:
    copied = ("state", "reason", "ref", "created_at", "undo_until", "committed_at", "error_code")
    return {name: getattr(row, name) for name in copied} | {
        "id": str(row.id),
        "scope_id": str(row.scope_id),
        "whole_scope": row.cutoff is not None,
        **_counts(plan),
    }


def _counts(plan: Mapping[str, Any]) -> dict[str, Any]:
    targets, descendants, entries = plan["target_count"], plan["descendant_count"], plan["cache_entries"]
    memories, derived = plan.get("memory_count"), plan.get("derived_count")
    if memories is None or derived is None:  # A plan from an earlier release.
        memories, derived = targets, max(0, descendants - entries)
    tally = Tally(memories=memories, derived=derived, cache_entries=entries)
    return {"target_count": targets, "descendant_count": descendants, "tally": tally}
