"""Retracting a string in every scope. Each route needs a token for all scopes."""

from contextlib import suppress

from pydantic import BaseModel, Field

from ebbtide import Client
from ebbtide.client.everywhere import RetractionEverywhere
from ebbtide.core.retraction.everywhere import Progress
from ebbtide.domain.everywhere import EverywhereReceipt
from ebbtide.domain.retraction import State
from ebbtide.errors import Refused, Timeout, WorkFailed
from ebbtide.server.access import Access, Caller, Verbs
from ebbtide.server.fields import Id, Text
from ebbtide.server.problems import Rejected
from ebbtide.server.routes.retracting import Follow, OneRetraction, Terms

verb = Verbs("Retract")


class RetractEverywhere(Terms):
    containing: Text = Field(description="It is not stored.")
    id: Id | None = Field(
        default=None, description="Choose one, and the same request resumes a search cut short."
    )


class ScopeRetraction(BaseModel):
    id: str
    scope_id: str
    state: State
    target_count: int
    descendant_count: int


class Everywhere(BaseModel):
    id: str
    state: Progress
    scopes_searched: int
    retractions: list[ScopeRetraction]
    receipt: EverywhereReceipt | None


@verb("retract_everywhere", "operator")
def retract_everywhere(body: RetractEverywhere, caller: Caller) -> Everywhere:
    """Take back all that holds a string, in every scope. It answers once all of that is hidden."""
    client = _client(caller)
    with caller.backend.waiting():
        return _described(client.retract_everywhere(**body.arguments()))


@verb("retraction_everywhere", "operator")
def retraction_everywhere(body: Follow, caller: Caller) -> Everywhere:
    """Its state now, and its receipt once it is `completed`."""
    handle = _client(caller).retraction_everywhere(body.id)
    if body.wait:
        # Each of these endings is a state, which the answer gives.
        with caller.backend.waiting(), suppress(Timeout, Refused, WorkFailed):
            handle.wait(body.wait)
    return _described(handle)


@verb("retraction_everywhere/undo", "operator")
def undo(body: OneRetraction, caller: Caller) -> Everywhere:
    """Undo it in every scope. Once one has passed its point of no return this gives 409 `too-late`."""
    handle = _client(caller).retraction_everywhere(body.id)
    handle.undo()
    return _described(handle)


def _client(caller: Access) -> Client:
    if not caller.grant.all_scopes:
        raise Rejected(
            403, "scope-forbidden", "This needs a token for all scopes. `retract` takes one scope."
        )
    return caller.backend.client


def _described(handle: RetractionEverywhere) -> Everywhere:
    state = handle.state
    return Everywhere(
        id=handle.id,
        state=state,
        scopes_searched=handle.scopes_searched,
        retractions=[
            ScopeRetraction(
                id=each.id,
                scope_id=each.scope_id,
                state=each.state,
                target_count=each.plan.target_count,
                descendant_count=each.plan.descendant_count,
            )
            for each in handle.retractions
        ],
        receipt=handle.receipt if state == "completed" else None,
    )
