"""The activities of the retraction saga."""

from collections.abc import Callable, Sequence
from uuid import UUID

from ebbtide.activities.common import while_time_remains
from ebbtide.core.retraction import (
    erasing,
    eviction,
    ledger_replay,
    lookalikes,
    progress,
    receipts,
    verifying,
)
from ebbtide.core.retraction.progress import HoldRow, SagaRow
from ebbtide.core.runtime import Runtime
from ebbtide.workflows.messages import Done, Saga, SagaNote, SagaPage, SagaState


def begin(rt: Runtime, saga: Saga) -> SagaState:
    progress.enlist_sinks(rt, UUID(saga.retraction_id))
    ledger_replay.note(rt, progress.load(rt, UUID(saga.retraction_id)))
    lookalikes.note(rt, UUID(saga.retraction_id))
    return _state(rt, saga)


def hold(rt: Runtime, page: SagaPage) -> Done:
    return _advance(rt, page, lambda saga, after: progress.list_holds(rt, saga, after))


def evict(rt: Runtime, page: SagaPage) -> Done:
    return _over_holds(rt, page, lambda saga, holds: eviction.evict(rt, saga, page.store, holds))


def compensate(rt: Runtime, page: SagaPage) -> Done:
    return _over_holds(rt, page, lambda saga, holds: eviction.restore(rt, saga, page.store, holds))


def commit(rt: Runtime, saga: Saga) -> SagaState:
    progress.commit(rt, UUID(saga.retraction_id))
    if (row := progress.load(rt, UUID(saga.retraction_id))).state == "undone":
        ledger_replay.note(rt, row)
    return _state(rt, saga)


def erase(rt: Runtime, page: SagaPage) -> Done:
    done = _over_holds(rt, page, lambda saga, holds: erasing.erase_page(rt, saga, holds))
    if done.cursor is None:
        erasing.finish(rt, progress.load(rt, UUID(page.retraction_id)))
    return done


def recompute(rt: Runtime, page: SagaPage) -> Done:
    return _advance(rt, page, lambda saga, after: erasing.recompute_next(rt, saga, after))


def verify(rt: Runtime, page: SagaPage) -> Done:
    return _over_holds(rt, page, lambda saga, holds: verifying.verify_page(rt, saga, holds))


def issue_receipt(rt: Runtime, saga: Saga) -> SagaState:
    receipts.issue(rt, progress.load(rt, UUID(saga.retraction_id)))
    return _state(rt, saga)


def fail(rt: Runtime, note: SagaNote) -> SagaState:
    progress.fail(rt, UUID(note.retraction_id), note.value, compensating=note.compensating)
    return _state(rt, note)


def settle(rt: Runtime, note: SagaNote) -> SagaState:
    if note.value == "undone":  # An undo can slip in after `begin` or `commit` has told the ledger.
        ledger_replay.note(rt, progress.load(rt, UUID(note.retraction_id)))
    progress.settle(rt, UUID(note.retraction_id), note.value)
    return _state(rt, note)


def _state(rt: Runtime, saga: Saga | SagaNote) -> SagaState:
    row = progress.load(rt, UUID(saga.retraction_id))
    return SagaState(
        state=row.state,
        committed=row.committed_at is not None,
        settled=row.settled,
        whole_scope=row.cutoff is not None,
        stores=eviction.stores_of(row),
        window_left_s=row.window_left_s,
        error_code=row.error_code,
    )


def _over_holds(rt: Runtime, page: SagaPage, work: Callable[[SagaRow, Sequence[HoldRow]], None]) -> Done:
    def next_page(saga: SagaRow, after: int) -> list[int]:
        holds = progress.page(rt, saga.id, after)
        if holds:
            work(saga.within(holds[0].scope_id), holds)
        return [each.seq for each in holds]

    return _advance(rt, page, next_page)


def _advance(rt: Runtime, page: SagaPage, work: Callable[[SagaRow, int], list[int]]) -> Done:
    """`work` does the page after a seq, and gives the seqs that it did."""
    saga = progress.load(rt, UUID(page.retraction_id))
    after, items = page.after, 0
    for _ in while_time_remains():
        seqs = work(saga, after)
        if not seqs:
            return Done({"items": items})
        after, items = seqs[-1], items + len(seqs)
    return Done({"items": items}, cursor=after)


ACTIVITIES = {
    "begin-retraction": begin,
    "hold": hold,
    "evict": evict,
    "compensate": compensate,
    "commit": commit,
    "erase": erase,
    "recompute": recompute,
    "verify": verify,
    "issue-receipt": issue_receipt,
    "fail-retraction": fail,
    "settle-retraction": settle,
}
