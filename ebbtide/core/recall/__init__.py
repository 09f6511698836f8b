"""Searching a scope, and those that it includes. Nothing here writes, or goes through Temporal."""

from collections.abc import Callable, Sequence
from typing import Any

from ebbtide.core.recall import search, snapshots, widening
from ebbtide.core.recall.request import Request
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef
from ebbtide.domain.checks import checked, validated
from ebbtide.domain.hits import Hits

__all__ = ["expect", "find", "recall"]


def recall(
    rt: Runtime,
    ref: ScopeRef,
    query: str,
    *,
    include: Sequence[str] = (),
    prepare: Callable[[], object] = lambda: None,
    **options: Any,
) -> Hits:
    """The current memories that best answer the query. `options` are the fields of `Request`.

    `prepare` is called before anything is read, while the query is being embedded.
    """
    given = {name: value for name, value in options.items() if value is not None}
    request = validated(Request, {"query": query, **given})
    return search.run(rt, [ref, *include], request, everything=False, prepare=prepare)


def expect(rt: Runtime, ref: ScopeRef, texts: Sequence[str]) -> None:
    """These are about to be written. If this process recalls from the scope, it will soon want their vectors."""
    seen, space = snapshots.last_seen(rt, ref), rt.last_space
    if seen and space and space.url is None:
        seen.early.start(rt, space, texts)


def find(
    rt: Runtime,
    ref: ScopeRef,
    query: str,
    *,
    k: int | None = None,
    widen: bool = False,
    where: dict[str, Any] | None = None,
    include: Sequence[str] = (),
) -> Hits:
    """The nearest texts in every state that is not held or erased, each duplicate on its own.

    With `widen`, the candidates for a topic.
    """
    if k is None:
        k = 100 if widen else 20
    request = validated(Request, {"query": query, "k": k, "where": where or {}})
    if checked("widen", bool, widen):
        return widening.run(rt, [ref, *include], request)
    return search.run(rt, [ref, *include], request, everything=True, prepare=lambda: None)
