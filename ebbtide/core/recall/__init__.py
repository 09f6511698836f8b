"""Searching a scope, and those that it includes. Nothing here writes, or goes through Temporal."""

from collections.abc import Sequence
from typing import Any

from ebbtide.core.recall import search, widening
from ebbtide.core.recall.request import Request
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef
from ebbtide.domain.checks import checked, validated
from ebbtide.domain.hits import Hits

__all__ = ["find", "recall"]


def recall(rt: Runtime, ref: ScopeRef, query: str, *, include: Sequence[str] = (), **options: Any) -> Hits:
    """The current memories that best answer the query. `options` are the fields of `Request`."""
    given = {name: value for name, value in options.items() if value is not None}
    return search.run(rt, [ref, *include], validated(Request, {"query": query, **given}), everything=False)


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
    return search.run(rt, [ref, *include], request, everything=True)
