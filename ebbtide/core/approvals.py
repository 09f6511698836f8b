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
    involved = [UUID(each) for each in (proposal.memory_id, proposal.other_id) if each]
    erased = tx.value(
        "SELECT true FROM memory WHERE id = ANY(%(ids)s) AND erased_at IS NOT NULL", ids=involved
    )
    arguments = tx.value(
        """INSERT INTO proposal_note (proposal_id, decided_by, note) VALUES (%(id)s, %(by)s, %(note)s)
           ON CONFLICT (proposal_id) DO UPDATE SET decided_by = excluded.decided_by, note = excluded.note
           RETURNING change""",
        id=proposal_id,
        by=by,
        # A note about an erased memory would have no erasure left to take it away.
        note=None if erased else note,
    )
    states.record(tx, involved, state, proposal.reason, {"proposal": proposal_id, "action": proposal.action})
    if proposal.action == "retract":
        (holds.approve if approve else holds.undo)(tx, UUID(proposal.detail["retraction"]))
    elif approve and proposal.memory is not None:
        if proposal.action == "supersede":
            _hand_on_constraint(tx, proposal)
            versions.supersede(tx, involved[0], involved[1], "approved")
        elif proposal.action == "review":
            edit.confirm(tx, proposal.memory, "approved")
        else:
            result = edit.ACTIONS[proposal.action](tx, proposal.memory, "approved", **(arguments or {}))
            if result not in (None, involved[0]):
                # The proposal holds the new version's text, so it must hide and be erased with that too.
                tx.execute(
                    "UPDATE proposal SET other_id = %(new)s WHERE id = %(id)s", new=result, id=proposal_id
                )
    elif proposal.action == "supersede":
        outdating.clear(tx, involved[:1], "rejected")
    elif (proposal.action, proposal.reason) == ("review", MODEL_INFERRED):
        edit.soft_delete(tx, states.with_duplicates(tx, involved), "rejected")
    return _get(tx, proposal_id)


def _hand_on_constraint(tx: View, proposal: Proposal) -> None:
    """A plain statement that the detector set against a constraint was written with no thought of its kind."""
    old, new = proposal.memory, proposal.other
    detected = bool(proposal.detail)  # Its scores. A key or `supersedes` gives none.
    if detected and old and new and (old.kind, new.kind) == ("constraint", "semantic"):
        heirs = states.with_duplicates(tx, [UUID(new.id)])
        states.change(tx, heirs, "updated", "replaces-constraint", kind="constraint", tier="hot")


def _get(view: View, proposal_id: UUID) -> Proposal:
    found = proposals.select(view, "p.id = %(id)s", id=proposal_id)
    if not found:
        raise NotFound(f"This scope has no proposal {proposal_id}. `proposals` lists the open ones.")
    return found[0]
