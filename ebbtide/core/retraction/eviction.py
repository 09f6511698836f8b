"""Evicting a page of held memories from one store, and putting it back."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from ebbtide.core import mirror, reading
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import reading as viewing
from ebbtide.domain.extensions import Sink
from ebbtide.errors import Unavailable


def stores_of(saga: Any) -> list[str]:
    return ["qdrant", "cache", *saga.sinks]


def evict(rt: Runtime, saga: Any, store: str, page: Sequence[Any]) -> None:
    if store not in saga.sinks:
        _mirror(rt, store, page)
    elif ids := [str(hold.id) for hold in page if hold.active]:
        sink_named(rt, store).evict(scope_name(rt, saga), ids)


def restore(rt: Runtime, saga: Any, store: str, page: Sequence[Any]) -> None:
    """Put back what no other retraction holds."""
    if store not in saga.sinks:
        _mirror(rt, store, page)
        return
    sink = sink_named(rt, store)
    ids: list[UUID] = [hold.id for hold in page]
    with mirror.intent(rt, ids):
        with viewing(rt, saga.scope_id) as view:
            memories = reading.select(view, "m.id = ANY(%(ids)s) ORDER BY m.seq", through="mirrored", ids=ids)
        if memories:
            sink.restore(view.name or "", list(memories.values()))


def sink_named(rt: Runtime, name: str) -> Sink:
    for sink in rt.extensions.sinks:
        if sink.name == name:
            return sink
    raise Unavailable(
        "A sink", f"This worker has no sink {name}. Give every worker the same EBBTIDE_EXTENSIONS."
    )


def scope_name(rt: Runtime, saga: Any) -> str:
    """Empty once an overlapping `retract_all` has erased the name, and with it all that sinks had."""
    with viewing(rt, saga.scope_id) as view:
        return view.name or ""


def _mirror(rt: Runtime, store: str, page: Sequence[Any]) -> None:
    ids = [hold.id for hold in page if hold.cache_entry == (store == "cache")]
    if ids:
        (mirror.values if store == "cache" else mirror.vectors)(rt, ids)
