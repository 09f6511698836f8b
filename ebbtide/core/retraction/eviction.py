"""Evicting a page of held memories from one store, and putting it back."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from uuid import UUID

from ebbtide.core.extension_calls import on_a_thread
from ebbtide.core.index import mirror
from ebbtide.core.memories import read
from ebbtide.core.retraction.progress import HoldRow, SagaRow
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import reading as viewing
from ebbtide.domain.extensions import Sink
from ebbtide.errors import EbbtideError, Unavailable


def stores_of(saga: SagaRow) -> list[str]:
    return ["qdrant", "cache", *saga.sinks]


def evict(rt: Runtime, saga: SagaRow, store: str, page: Sequence[HoldRow]) -> None:
    if store not in saga.sinks:
        _mirror(rt, store, page)
    elif ids := [hold.id for hold in page if hold.active]:
        sink = _sink_named(rt, store)

        def work() -> None:
            sink.evict(_scope_name(rt, saga), list(map(str, ids)))
            # A call that was given up on can get here after an undo and its compensation.
            _refill(rt, saga, sink, ids)

        rt.extension_calls.run("sink", store, saga.scope_id, work)


def restore(rt: Runtime, saga: SagaRow, store: str, page: Sequence[HoldRow]) -> None:
    """Put back what no other retraction holds."""
    if store in saga.sinks:
        sink, ids = _sink_named(rt, store), [hold.id for hold in page]
        rt.extension_calls.run("sink", store, saga.scope_id, lambda: _refill(rt, saga, sink, ids))
    else:
        _mirror(rt, store, page)


def left_in_sink(rt: Runtime, saga: SagaRow, store: str, page: Sequence[HoldRow]) -> int:
    sink, scope, ids = _sink_named(rt, store), _scope_name(rt, saga), [str(hold.id) for hold in page]
    return rt.extension_calls.run("sink", store, saga.scope_id, lambda: len(sink.verify(scope, ids)))


def _sink_named(rt: Runtime, name: str) -> Sink:
    for sink in rt.extensions.sinks:
        if sink.name == name:
            return sink
    raise Unavailable(
        "A sink", f"This worker has no sink {name}. Give every worker the same EBBTIDE_EXTENSIONS."
    )


def _scope_name(rt: Runtime, saga: SagaRow) -> str:
    """Empty once an overlapping `retract_all` has erased the name, and with it all that sinks had."""
    with viewing(rt, saga.scope_id) as view:
        return view.name or ""


def _mirror(rt: Runtime, store: str, page: Sequence[HoldRow]) -> None:
    ids = [hold.id for hold in page if hold.cache_entry == (store == "cache")]
    if ids:
        (mirror.values if store == "cache" else mirror.vectors)(rt, ids)


def _refill(rt: Runtime, saga: SagaRow, sink: Sink, ids: list[UUID]) -> None:
    """Restore those that nothing holds, then look again: another retraction may have evicted them meanwhile."""
    for _ in range(mirror.MAX_ROUNDS):
        with mirror.intent(rt, ids) as announced, _renewing(rt, announced):
            with viewing(rt, saga.scope_id) as view:
                wanted = "m.id = ANY(%(ids)s) ORDER BY m.seq"
                memories = list(read.select(view, wanted, through="mirrored", ids=announced).values())
            if not memories:
                return
            sink.restore(view.name or "", memories)
            with rt.db.connect() as sql:
                ids = sql.column(
                    "SELECT unnest(%(ids)s::uuid[]) EXCEPT SELECT id FROM mirrored WHERE id = ANY(%(ids)s)",
                    ids=[UUID(each.id) for each in memories],
                )
            if not ids:
                return
            sink.evict(view.name or "", list(map(str, ids)))
    raise Unavailable("A sink", "Holds changed faster than it could follow.")


@contextmanager
def _renewing(rt: Runtime, announced: list[UUID]) -> Iterator[None]:
    """Keep the intent from expiring. A `restore` that hangs can land at any time, so no receipt may pass it."""
    over = threading.Event()

    def renew() -> None:
        while not over.wait(mirror.INTENT_S / 3):
            with suppress(EbbtideError), rt.db.connect() as sql:
                sql.execute(
                    """UPDATE intent SET expires_at = now() + make_interval(secs => %(seconds)s)
                       WHERE memory_ids = %(ids)s""",
                    ids=announced,
                    seconds=mirror.INTENT_S,
                )

    if announced:
        on_a_thread(renew)
    try:
        yield
    finally:
        over.set()
