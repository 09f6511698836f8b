"""A scope's verbs for deciding proposals and setting policy."""

from typing import Any, Literal
from uuid import UUID

from ebbtide.client.session import Session
from ebbtide.core import approvals, scopes
from ebbtide.core.memories import proposals
from ebbtide.core.retraction import progress
from ebbtide.core.scopes import ScopeRef
from ebbtide.domain.checks import Name, Text, as_id, checked
from ebbtide.domain.policy import Policy
from ebbtide.domain.records import Proposal, Ref

ProposalState = Literal["open", "approved", "rejected", "withdrawn"]


class Approvals:
    _session: Session
    _ref: ScopeRef

    def proposals(self, *, state: ProposalState = "open") -> list[Proposal]:
        """The review queue, from the oldest on."""
        with self._session.reading(self._ref) as view:
            return proposals.select(view, "p.state = %(state)s", state=checked("state", ProposalState, state))

    def approve(self, id: Ref, *, by: str = "caller", reason: str | None = None) -> Proposal:
        """Make the proposed change, and record who decided and why."""
        return self._decide(id, True, by, reason)

    def reject(self, id: Ref, *, by: str = "caller", reason: str | None = None) -> Proposal:
        """Leave things as they are. The proposal returns only if what prompted it changes."""
        return self._decide(id, False, by, reason)

    def set_policy(self, /, **overrides: Any) -> Policy:
        """Override figures for this scope, and give the policy now in force. None takes an override back."""
        return scopes.set_policy(self._session.runtime(), self._ref, overrides)

    def policy(self) -> Policy:
        """The policy in force for this scope."""
        with self._session.reading(self._ref) as view:
            return view.policy

    def _decide(self, id: Ref, approve: bool, by: str, reason: str | None) -> Proposal:
        by, reason = checked("by", Name, by), None if reason is None else checked("reason", Text, reason)
        proposal = self._session.change(
            self._ref, lambda tx: approvals.decide(tx, as_id(id), approve, by, reason)
        )
        if proposal.action == "retract":
            saga = progress.load(self._session.runtime(), UUID(proposal.detail["retraction"]))
            self._session.dispatcher.start_retraction(saga.id, saga.scope_id, wake=True)
        return proposal
