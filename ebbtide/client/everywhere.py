"""`retract_everywhere`, and the handle that it gives."""

import time
from datetime import timedelta
from uuid import UUID

from ebbtide.client.retraction import Retraction
from ebbtide.client.session import Session
from ebbtide.client.waiting import LONG_WORK, Steps, waits
from ebbtide.core.retraction import everywhere, holds, progress
from ebbtide.core.retraction.selecting import Selector
from ebbtide.domain.checks import Duration, checked
from ebbtide.domain.everywhere import EverywhereReceipt
from ebbtide.errors import Refused, TooLate, Unavailable


class RetractionEverywhere:
    """One retraction for each scope that had a match. A dry run has the state `planned`, and no receipt."""

    def __init__(
        self, session: Session, everywhere_id: UUID, planned: tuple[int, list[Retraction]] | None = None
    ) -> None:
        self.id = str(everywhere_id)
        self._session, self._id, self._planned = session, everywhere_id, planned

    def __repr__(self) -> str:
        return f"RetractionEverywhere(id={self.id!r})"

    @property
    def state(self) -> everywhere.Progress:
        """`searching` until every scope was searched, and then the state of the retraction that is least done."""
        if self._planned:
            return "planned"
        with self._session.runtime().db.connect() as sql:
            return everywhere.state(sql, self._id)

    @property
    def scopes_searched(self) -> int:
        if self._planned:
            return self._planned[0]
        with self._session.runtime().db.connect() as sql:
            return everywhere.load(sql, self._id).scopes_searched

    @property
    def retractions(self) -> list[Retraction]:
        if self._planned:
            return self._planned[1]
        rt = self._session.runtime()
        with rt.db.connect() as sql:
            ids = everywhere.parts(sql, self._id)
        return [Retraction(self._session, *progress.plan_of(rt, each)) for each in ids]

    @property
    def receipt(self) -> EverywhereReceipt | None:
        """The receipt, once every scope has its own."""
        return None if self._planned else everywhere.receipt(self._session.runtime(), self._id)

    def undo(self) -> None:
        """Undo it in every scope, or raise TooLate if one has committed."""
        if self._planned:
            raise Refused("A dry run retracts nothing, so there is nothing to undo.")
        everywhere.stop(self._session.runtime(), self._id)
        late = []
        for each in self.retractions:
            try:
                each.undo()
            except TooLate:
                late.append(each.id)
        if late:
            raise TooLate(f"{len(late):,} committed meanwhile, such as {late[0]}. The others are undone.")

    @waits
    def wait(self, timeout: timedelta | float | None = None) -> Steps[EverywhereReceipt]:
        """The receipt. It raises what `Retraction.wait` raises for any of the scopes."""
        limit_s = None if timeout is None else checked("timeout", Duration, timeout).total_seconds()
        started = time.monotonic()
        if self.state not in ("planned", "searching"):
            for each in self.retractions:
                left_s = limit_s and max(0.0, limit_s - (time.monotonic() - started))
                yield from vars(Retraction.wait)["steps"](each, left_s)
        if (receipt := self.receipt) is None:
            advice = " Give `retract_everywhere` this `id` to go on." if self.state == "searching" else ""
            raise Refused(f"{self.id} is {self.state}, so it has no receipt.{advice}")
        return receipt


def retract_everywhere(
    session: Session, selector: Selector, request: holds.Request
) -> Steps[RetractionEverywhere]:
    yield LONG_WORK
    rt = session.runtime()
    if request.dry_run:
        searched, found = 0, []
        for part in everywhere.preview(rt, request, selector):
            searched += 1
            found += [Retraction(session, *part, dry_run=True)] if part else []
            yield LONG_WORK
        return RetractionEverywhere(session, request.id, (searched, found))
    record = everywhere.begin(rt, request)
    try:
        for part in everywhere.retract(rt, record, selector):
            if part is not None:
                session.dispatcher.start_retraction(part.id, part.scope_id, wake=False)
            yield LONG_WORK  # So that cancelling an awaited call stops the search.
    except Unavailable as error:
        error.add_note(f"To go on from here, call `retract_everywhere` again with the id {record.id}.")
        raise
    return RetractionEverywhere(session, record.id)
