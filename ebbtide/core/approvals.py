"""Approving and rejecting proposals."""

from uuid import UUID

from ebbtide.core.memories import edit, outdating, proposals, states, versions
from ebbtide.core.retraction import holds
from ebbtide.core.scopes import View
from ebbtide.domain.records import Proposal
from ebbtide.domain.strategies import MODEL_INFERRED
from ebbtide.errors import NotFound, Refused


def decide(tx: View, proposal_id: UUID, approve: bool, by: str, note: str | None) -> Proposal:
    proposal = _get(tx, proposal_id)
    state = "approved" if approve else "rejected"
    if proposal.state == state:
        return proposal
    if proposal.state != "open":
        raise Refused(f"Proposal {proposal_id} was already {proposal.state}.")
    tx.execute(
        "UPDATE proposal SET state = %(state)s, decided_at = %(now)s WHERE id = %(id)s",
        state=state,
        id=proposal_id,
    )
    arguments = tx.value(
        """INSERT INTO proposal_note (proposal_id, decided_by, note) VALUES (%(id)s, %(by)s, %(note)s)
           ON CONFLICT (proposal_id) DO UPDATE SET decided_by = excluded.decided_by, note = excluded.note
           RETURNING change""",
        id=proposal_id,
        by=by,
        # A note about an erased memory would have no erasure left to take it away.
        note=None if proposal.action == "rederive" else note,
    )
    involved = [UUID(each) for each in (proposal.memory_id, proposal.other_id) if each]
    states.record(tx, involved, state, proposal.reason, {"proposal": proposal_id, "action": proposal.action})
    if proposal.action == "retract":
        (holds.approve if approve else holds.undo)(tx, UUID(proposal.detail["retraction"]))
    elif approve and proposal.memory is not None:
        if proposal.action == "supersede":
            versions.supersede(tx, involved[0], involved[1], "approved")
        elif proposal.action == "review":
            edit.confirm(tx, proposal.memory, "approved")
        else:
            edit.ACTIONS[proposal.action](tx, proposal.memory, "approved", **(arguments or {}))
    elif proposal.action == "supersede":
        outdating.clear(tx, involved[:1], "rejected")
    elif (proposal.action, proposal.reason) == ("review", MODEL_INFERRED):
        edit.soft_delete(tx, states.with_duplicates(tx, involved), "rejected")
    return _get(tx, proposal_id)


def _get(view: View, proposal_id: UUID) -> Proposal:
    found = proposals.select(view, "p.id = %(id)s", id=proposal_id)
    if not found:
        raise NotFound(f"This scope has no proposal {proposal_id}. `proposals` lists the open ones.")
    return found[0]
