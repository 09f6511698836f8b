"""A scope's verbs for taking things back."""

from datetime import timedelta
from uuid import UUID

from ebbtide.client.retraction import Retraction
from ebbtide.client.session import Session
from ebbtide.core import scopes
from ebbtide.core.retraction import holds
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.checks import Duration, Ids, Label, Name, checked
from ebbtide.domain.records import Refs
from ebbtide.domain.retraction import Plan, Reason
from ebbtide.errors import InvalidInput


class Retracting:
    _session: Session
    _ref: ScopeRef

    def retract(
        self,
        id_or_ids: Refs | None = None,
        *,
        key: str | None = None,
        reason: Reason = "privacy",
        ref: str | None = None,
        undo_window: timedelta | None = None,
        dry_run: bool = False,
    ) -> Retraction:
        """Take back memories, or every version of a key, with all that was derived from them.

        No read that begins after this returns can see them. `ref` is a ticket number for the receipt.
        """
        ids = checked("id_or_ids", Ids, id_or_ids)
        if not ids and key is None:
            raise InvalidInput("Name what to retract: ids, or a `key`. `retract_all` takes a whole scope.")
        key = None if key is None else checked("key", Name, key)
        request = _request(reason, ref, undo_window, dry_run)
        with (scopes.reading if dry_run else scopes.locked)(self._session.runtime(), self._ref) as tx:
            retraction_id, plan = holds.hold(tx, holds.targets_of(tx, ids, key, request.reason), request)
        return self._started(retraction_id, tx, plan, dry_run)

    def retract_all(
        self,
        *,
        reason: Reason = "privacy",
        ref: str | None = None,
        undo_window: timedelta | None = None,
        dry_run: bool = False,
    ) -> Retraction:
        """Take back all that the scope holds now, and its name too unless it is written to again."""
        request = _request(reason, ref, undo_window, dry_run)
        rt = self._session.runtime()
        with scopes.reading(rt, self._ref) if dry_run else scopes.locked(rt, self._ref, create=True) as tx:
            retraction_id, plan = holds.hold_all(tx, request)
        return self._started(retraction_id, tx, plan, dry_run)

    def _started(self, retraction_id: UUID, tx: View, plan: Plan, dry_run: bool) -> Retraction:
        if not dry_run:
            self._session.dispatcher.start_retraction(retraction_id, tx.id, wake=False)
        return Retraction(self._session, retraction_id, tx.id, plan, dry_run=dry_run)


def _request(reason: Reason, ref: str | None, undo_window: timedelta | None, dry_run: bool) -> holds.Request:
    return holds.Request(
        checked("reason", Reason, reason),
        None if ref is None else checked("ref", Label, ref),
        None if undo_window is None else checked("undo_window", Duration, undo_window),
        dry_run,
    )
