"""A scope's verbs for taking things back."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from ebbtide.client.retraction import Retraction
from ebbtide.client.session import Session
from ebbtide.core import scopes
from ebbtide.core.memories import filters
from ebbtide.core.retraction import holds
from ebbtide.core.retraction.needle import Needle
from ebbtide.core.retraction.selecting import Scan, Selector
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.checks import Duration, Ids, Label, Name, checked
from ebbtide.domain.records import Refs
from ebbtide.domain.retraction import Plan, Reason
from ebbtide.errors import InvalidInput, NotFound


class Retracting:
    _session: Session
    _ref: ScopeRef

    def retract(
        self,
        id_or_ids: Refs | None = None,
        *,
        key: str | None = None,
        containing: str | None = None,
        where: Mapping[str, Any] | None = None,
        session: str | None = None,
        reason: Reason = "privacy",
        ref: str | None = None,
        undo_window: timedelta | None = None,
        dry_run: bool = False,
    ) -> Retraction:
        """Take back memories, or every version of a key, with all that was derived from them.

        Or select them: all, in every state, that meet each of `containing`, `where` and `session` that is given.
        No read that begins after this returns can see them. `ref` is a ticket number for the receipt.
        """
        ids = checked("id_or_ids", Ids, id_or_ids)
        selector = selector_of(containing, where, session)
        if bool(ids or key is not None) == (selector is not None):
            raise InvalidInput(
                "Name what to retract: either ids or a `key`, or else `containing`, `where` or `session`. "
                "`retract_all` takes a whole scope."
            )
        key = None if key is None else checked("key", Name, key)
        request = request_of(reason, ref, undo_window, dry_run)
        scan = selector and self._scan(selector)

        def hold(tx: View) -> tuple[UUID, Plan]:
            if scan and tx.id == scopes.NO_SCOPE:
                raise NotFound("There is no such scope, so nothing was retracted. Check its name.")
            targets = (
                scan.targets(tx, request.reason) if scan else holds.targets_of(tx, ids, key, request.reason)
            )
            return holds.hold(tx, targets, request)

        return self._start(hold, dry_run)

    def retract_all(
        self,
        *,
        reason: Reason = "privacy",
        ref: str | None = None,
        undo_window: timedelta | None = None,
        dry_run: bool = False,
    ) -> Retraction:
        """Take back all that the scope holds now, and its name too unless it is written to again."""
        request = request_of(reason, ref, undo_window, dry_run)
        return self._start(lambda tx: holds.hold_all(tx, request), dry_run, create=True)

    def _scan(self, selector: Selector) -> Scan:
        scan = Scan(selector)
        with self._session.reading(self._ref) as view:
            filters.refuse_missing_dollar(view, selector.where)
            scan.search(view)
        return scan

    def _start(
        self, hold: Callable[[View], tuple[UUID, Plan]], dry_run: bool, create: bool = False
    ) -> Retraction:
        rt = self._session.runtime()
        if dry_run:
            with scopes.reading(rt, self._ref) as tx:
                retraction_id, plan = hold(tx)
        else:
            tx, (retraction_id, plan) = scopes.across(rt, self._ref, lambda tx: (tx, hold(tx)), create=create)
            self._session.dispatcher.start_retraction(retraction_id, tx.id, wake=False)
        return Retraction(self._session, retraction_id, tx.id, plan, dry_run=dry_run)


def selector_of(
    containing: str | None, where: Mapping[str, Any] | None, session: str | None
) -> Selector | None:
    if containing is None and where is None and session is None:
        return None
    if where is not None and not (where := checked("where", filters.Where, where)):
        raise InvalidInput("`where` is empty, and would match everything. `retract_all` takes a whole scope.")
    return Selector(
        None if containing is None else Needle(containing),
        dict(where or {}),
        None if session is None else checked("session", Name, session),
    )


def request_of(
    reason: Reason, ref: str | None, undo_window: timedelta | None, dry_run: bool
) -> holds.Request:
    return holds.Request(
        checked("reason", Reason, reason),
        None if ref is None else checked("ref", Label, ref),
        None if undo_window is None else checked("undo_window", Duration, undo_window),
        dry_run,
    )
