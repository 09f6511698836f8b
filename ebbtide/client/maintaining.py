"""Running the night on demand, and the retrospective."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

from ebbtide.client.session import Session
from ebbtide.client.waiting import LONG_WORK, Steps, result_of, waits
from ebbtide.core.index import outbox
from ebbtide.core.nightly import agenda, pruning, reporting, reviewing, runs
from ebbtide.core.scopes import NO_SCOPE, ScopeRef, reading
from ebbtide.domain.report import PRUNE_NEEDS_APPROVAL, Report, Review
from ebbtide.errors import WorkFailed
from ebbtide.workflows.night_messages import Night

if TYPE_CHECKING:
    from temporalio.client import Client

# Someone is waiting, so an outage fails a step sooner than it does at night.
_PATIENCE_S = 120
_LONG_POLL_S = 2


class Maintaining:
    _session: Session
    _ref: ScopeRef

    @waits
    def settle(self, timeout: timedelta | float | None = None) -> Steps[None]:
        """Return once the scope's writes, regenerations and moving retractions are processed."""
        yield from self._settle(timeout)

    def _settle(self, timeout: timedelta | float | None = None) -> Steps[None]:
        self._session.flush_recalls()
        with self._session.reading(self._ref) as view:
            scope_id = view.id
        moving: list[tuple[UUID, UUID]] = []

        def settled() -> bool | None:
            with self._session.reading(scope_id) as view:
                moving[:] = view.rows(
                    """SELECT id, scope_id FROM retraction WHERE %(scope)s = ANY(far_scopes || scope_id) AND NOT settled
                       AND state <> 'awaiting_approval' AND (state <> 'waiting' OR undo_until <= now()) LIMIT 100"""
                )
                return None if moving or outbox.pending(view, scope_id) else True

        def nudge() -> None:
            self._session.dispatcher.wake_writes(scope_id)
            for each in moving:
                self._session.dispatcher.start_retraction(*each, wake=False)

        yield from self._session.wait("The scope's background work", settled, nudge, timeout)

    @waits
    def maintain(self, *, dry_run: bool = False, allow_large_prune: bool = False) -> Steps[Report]:
        """Run the night for this scope now, and report what changed and why.

        A dry run takes the same steps and rolls them back. The scope's writes wait meanwhile.
        """
        yield from self._settle()
        with self._session.reading(self._ref) as view:
            scope_ids, now = [] if view.id == NO_SCOPE else [view.id], view.now
        if dry_run:
            yield LONG_WORK
            report = reporting.rehearse(self._session.runtime(), scope_ids, now, allow_large_prune)
        elif not scope_ids:
            report = reporting.Findings(now).report(None, dry_run=False)
        else:
            night = Night([str(view.id)], now=now.isoformat(), allow_large_prune=allow_large_prune)
            report = yield from _run(self._session, night, view.id)
        for each in report.failures:
            if each.code != PRUNE_NEEDS_APPROVAL:
                raise WorkFailed(
                    f"The {each.step} step failed with {each.code}. Mend the cause, and run `maintain` again."
                )
        if report.changed and not dry_run:
            yield from self._settle()
        return report

    def review(self) -> Review:
        """What is recalled on no independent evidence, is dormant or is due for review, and how it grows."""
        self._session.flush_recalls()
        with self._session.reading(self._ref) as view:
            return reviewing.review(view)


def maintain_all(session: Session, dry_run: bool, failed: bool, allow_large_prune: bool) -> Steps[Report]:
    session.flush_recalls()
    rt = session.runtime()
    yield from _settle_earlier_writes(session)
    now = rt.clock()
    if dry_run:
        yield LONG_WORK
        return reporting.rehearse(rt, agenda.forecast(rt, now, failed=failed), now, allow_large_prune)
    night = Night(only_failed=failed, now=now.isoformat(), allow_large_prune=allow_large_prune)
    report = yield from _run(session, night, None)
    yield from _settle_earlier_writes(session)
    return report


def _settle_earlier_writes(session: Session) -> Steps[None]:
    """A busy installation's outbox is never empty, so this waits only for what is in it now.

    Nor does it wait for work that has failed: one scope's trouble must not keep the night from the others.
    """
    rt = session.runtime()
    with rt.db.connect() as sql:
        newest = sql.value("SELECT max(id) FROM outbox")
    waiting: list[UUID] = []

    def settled() -> bool | None:
        with rt.db.connect() as sql:
            waiting[:] = outbox.scopes_waiting_upto(sql, newest)
        return None if waiting else True

    def nudge() -> None:
        for scope_id in waiting:
            session.dispatcher.wake_writes(scope_id)

    yield from session.wait("The background work", settled, nudge, None)


def _run(session: Session, night: Night, scope_id: UUID | None) -> Steps[Report]:
    rt, dispatcher, queue = session.runtime(), session.dispatcher, session.settings.task_queue
    night = replace(night, patience_s=_PATIENCE_S)
    workflow_id = f"{queue}-maintain-{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid4().hex[:6]}"
    findings = reporting.Findings(datetime.fromisoformat(night.now or ""))
    with rt.db.connect() as sql:
        mark = reporting.mark(sql)

    # Started with no worker, it would run whenever one came back, long after this call had failed.
    yield from session.wait_in_temporal("The night", dispatcher.find_worker)
    yield from result_of(dispatcher.ask(lambda client: _start(client, queue, workflow_id, night)))
    findings.scopes = yield from session.wait_in_temporal(
        "The night", lambda: dispatcher.ask(lambda client: _result(client, workflow_id))
    )
    with rt.db.connect() as sql:
        findings.gather(sql, mark, scope_id)
    findings.failures = runs.failures(rt, scope_id)
    for each in findings.failures:
        if each.code == PRUNE_NEEDS_APPROVAL:
            with reading(rt, UUID(each.scope_id), findings.at) as view:
                findings.withheld += pruning.withheld(view)
    return findings.report(workflow_id, dry_run=False)


async def _start(client: "Client", queue: str, workflow_id: str, night: Night) -> None:
    await client.start_workflow(
        "nightly",
        night,
        id=workflow_id,
        task_queue=queue,
        static_summary="Summarize, demote, soft-delete and prune, on demand",
        rpc_timeout=timedelta(seconds=5),
    )


async def _result(client: "Client", workflow_id: str) -> int | None:
    """How many scopes the run visited, or None while it goes on."""
    from temporalio.client import WorkflowFailureError

    from ebbtide.workflows.steps import error_code

    try:
        return int(
            (await asyncio.wait_for(client.get_workflow_handle(workflow_id).result(), _LONG_POLL_S))["scopes"]
        )
    except TimeoutError:
        return None
    except WorkflowFailureError as error:
        # Failed scopes come with the run's tally, and Postgres has the list of them.
        if details := getattr(error.cause, "details", None):
            return int(details[0]["scopes"])
        raise WorkFailed(
            f"The night ended with {error_code(error.cause)}. See {workflow_id} in Temporal's UI."
        ) from None
