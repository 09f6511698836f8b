"""Evicting a page of held memories from one store, and putting it back."""

from collections.abc import Sequence
from uuid import UUID

from ebbtide.core.index import mirror
from ebbtide.core.memories import read
from ebbtide.core.retraction.progress import HoldRow, SagaRow
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import reading as viewing
from ebbtide.domain.extensions import Sink
from ebbtide.errors import Unavailable


def stores_of(saga: SagaRow) -> list[str]:
    return ["qdrant", "cache", *saga.sinks]


def evict(rt: Runtime, saga: SagaRow, store: str, page: Sequence[HoldRow]) -> None:
    if store not in saga.sinks:
        _mirror(rt, store, page)
    elif ids := [hold.id for hold in page if hold.active]:
        sink = sink_named(rt, store)
        sink.evict(scope_name(rt, saga), list(map(str, ids)))
        # An attempt that Temporal gave up on can get here after an undo and its compensation.
        _refill(rt, saga, sink, ids)


def restore(rt: Runtime, saga: SagaRow, store: str, page: Sequence[HoldRow]) -> None:
    """Put back what no other retraction holds."""
    if store in saga.sinks:
        _refill(rt, saga, sink_named(rt, store), [hold.id for hold in page])
    else:
        _mirror(rt, store, page)


def sink_named(rt: Runtime, name: str) -> Sink:
    for sink in rt.extensions.sinks:
        if sink.name == name:
            return sink
    raise Unavailable(
        "A sink", f"This worker has no sink {name}. Give every worker the same EBBTIDE_EXTENSIONS."
    )


def scope_name(rt: Runtime, saga: SagaRow) -> str:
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
        with mirror.intent(rt, ids) as announced:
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
