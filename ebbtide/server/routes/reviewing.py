"""The review queue."""

from uuid import UUID

from ebbtide.client.approvals import ProposalState
from ebbtide.core.memories import browsing, withholding
from ebbtide.domain.records import Proposal
from ebbtide.server.access import Caller, Verbs
from ebbtide.server.fields import OneId, Page, PagedInScope, Text, page

verb = Verbs("Review")


class Queue(PagedInScope):
    state: ProposalState = "open"


class Decision(OneId):
    reason: Text | None = None


@verb("proposals", "agent")
def proposals(body: Queue, caller: Caller) -> Page[Proposal]:
    """The review queue, from the oldest on."""
    after = UUID(body.after) if body.after else None
    rt = caller.runtime_for(body.scope)
    queue, now = browsing.queue(rt, body.scope, body.state, after), rt.clock()
    shown = (each for each in queue if caller.sees_forgotten or withholding.shows_only_the_live(each, now))
    return page(shown, body.limit)


@verb("approve", "reviewer")
def approve(body: Decision, caller: Caller) -> Proposal:
    """Make the proposed change. The token's name is recorded as who decided."""
    return caller.scope(body.scope).approve(body.id, by=caller.grant.name, reason=body.reason)


@verb("reject", "reviewer")
def reject(body: Decision, caller: Caller) -> Proposal:
    """Leave things as they are. The token's name is recorded as who decided."""
    return caller.scope(body.scope).reject(body.id, by=caller.grant.name, reason=body.reason)
