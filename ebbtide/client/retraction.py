"""The handle on a retraction."""

from datetime import datetime, timedelta
from functools import cached_property
from urllib.parse import quote
from uuid import UUID

from ebbtide.client.session import Session
from ebbtide.client.waiting import Steps, waits
from ebbtide.core.memories import read
from ebbtide.core.retraction import holds, lookalikes, progress, receipts
from ebbtide.core.retraction.lookalikes import Coverage, Found
from ebbtide.core.scopes import NO_SCOPE
from ebbtide.domain.receipt import Receipt
from ebbtide.domain.records import Memory
from ebbtide.domain.retraction import Plan, State
from ebbtide.errors import Refused, WorkFailed


class Retraction:
    """Its memories were hidden before `retract` returned. A worker erases them.

    A dry run has a plan and look-alikes, the state `planned`, and nothing to wait for.
    """

    def __init__(
        self, session: Session, retraction_id: UUID, scope_id: UUID, plan: Plan, *, dry_run: bool = False
    ) -> None:
        self.id = str(retraction_id)
        self.scope_id = str(scope_id)
        self.plan = plan
        self._session, self._id, self._scope_id, self._dry_run = session, retraction_id, scope_id, dry_run

    def __repr__(self) -> str:
        return f"Retraction(id={self.id!r})"

    @property
    def state(self) -> State:
        """The state now, read from Postgres."""
        return "planned" if self._dry_run else self._row().state

    @property
    def ref(self) -> str | None:
        return None if self._dry_run else self._row().ref

    @property
    def undo_until(self) -> datetime | None:
        return None if self._dry_run else self._row().undo_until

    @property
    def error_code(self) -> str | None:
        return None if self._dry_run else self._row().error_code

    @property
    def receipt(self) -> Receipt | None:
        """The receipt, once there is one. A scrub updates it and signs it again."""
        with self._session.runtime().db.connect() as sql:
            return receipts.load(sql, self._id)

    @property
    def lookalikes(self) -> list[Memory]:
        """Memories that resemble the targets but do not descend from them. They are not retracted."""
        ids = self._alike.ids
        with self._session.reading(self._scope_id) as view:
            found = read.by_ids(view, ids)
        return [found[each] for each in ids if each in found]

    @property
    def lookalike_coverage(self) -> Coverage:
        """Of `plan.target_count`, how many the search for look-alikes covered."""
        return self._alike.coverage

    @cached_property
    def _alike(self) -> Found:
        rt = self._session.runtime()
        if not self._dry_run:
            return lookalikes.noted(rt, self._id)
        return lookalikes.find(
            rt, self._scope_id, self.plan.targets, {*self.plan.targets, *self.plan.descendants}
        )

    @property
    def scope_existed(self) -> bool:
        """False where `retract_all` met a name with nothing ever written to it, or one that was erased already."""
        return self._scope_id != NO_SCOPE if self._dry_run else self._row().cutoff != 0

    @property
    def url(self) -> str | None:
        """Its runs in the Temporal UI, where EBBTIDE_TEMPORAL_UI_URL or the local stack names one."""
        from ebbtide.workflows.starting import retraction_workflow_id

        settings = self._session.settings
        if self._dry_run or settings.temporal_ui_url is None:
            return None
        namespace, workflow = (
            quote(settings.temporal_namespace),
            retraction_workflow_id(settings.task_queue, self.id),
        )
        return f"{settings.temporal_ui_url.rstrip('/')}/namespaces/{namespace}/workflows/{workflow}"

    def undo(self) -> None:
        """Make the memories readable again, or raise TooLate. `settle` waits until every store has them back."""
        self._refuse_dry_run()
        self._session.change(self._scope_id, lambda tx: holds.undo(tx, self._id))
        self._start(wake=True)

    def retry(self) -> None:
        """Resume after a failure."""
        self._refuse_dry_run()
        with self._session.changing(self._scope_id) as tx:
            holds.retry(tx, self._id)
        self._start(wake=True)

    @waits
    def wait(self, timeout: timedelta | float | None = None) -> Steps[Receipt]:
        """The receipt. Raises WorkFailed if the saga failed, Refused if it was undone, or Timeout."""
        self._refuse_dry_run()

        def outcome() -> Receipt | None:
            row = self._row()
            if row.state == "undone":
                raise Refused(f"Retraction {self.id} was undone, so it has no receipt.")
            if row.state == "failed" and row.settled:
                ways = "`retry`" if row.committed_at else "`retry` or `undo`"
                raise WorkFailed(
                    f"Retraction {self.id} failed ({row.error_code}). Its memories stay hidden. Use {ways}."
                )
            return self.receipt if row.state == "completed" else None

        def nudge() -> None:
            # A saga that is due and still waits has missed the signal of its approval.
            row = self._row()
            self._start(wake=row.state == "waiting" and row.window_left_s <= 0)

        return (yield from self._session.wait(f"Retraction {self.id}", outcome, nudge, timeout))

    def _start(self, *, wake: bool) -> None:
        self._session.dispatcher.start_retraction(self._id, self._scope_id, wake=wake)

    def _row(self) -> progress.SagaRow:
        return progress.load(self._session.runtime(), self._id)

    def _refuse_dry_run(self) -> None:
        if self._dry_run:
            raise Refused("A dry run retracts nothing. Call `retract` again without `dry_run`.")
