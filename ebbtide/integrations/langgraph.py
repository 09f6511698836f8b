"""A LangGraph store. A namespace is a scope, a put supersedes, and a delete retracts every version."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
    validate_op_namespace,
)

from ebbtide import Client, Memory, NotFound, Scope
from ebbtide.core.recall.request import MAX_K
from ebbtide.domain.checks import MAX_TEXT_CHARS

__all__ = ["EbbtideStore"]

Namespace = tuple[str, ...]

_ORDERINGS = ("$gt", "$gte", "$lt", "$lte")
_OURS: dict[str, Any] = {"langgraph": 1}
# A refresh is a write, so one is skipped while this share of the lifetime has yet to pass.
_REFRESH_AFTER = 0.01


class EbbtideStore(BaseStore):
    """`fields` are the paths in a value that a query searches; by default all of its text."""

    supports_ttl = True

    def __init__(
        self,
        client: Client,
        *,
        prefix: str = "langgraph:",
        fields: Sequence[str] = ("$",),
        ttl: TTLConfig | None = None,
    ) -> None:
        self._client, self._prefix, self._fields = client, prefix, fields
        self.ttl_config = ttl

    def scope(self, namespace: Namespace) -> Scope:
        """The namespace's scope, for lineage, history, receipts and `retract_all`."""
        return self._client.scope(self._prefix + ".".join(namespace))

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, a batch's reads see none of its writes."""
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        for op in ops:
            if isinstance(op, PutOp):
                self._write(op)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)

    def _read(self, op: GetOp | SearchOp | ListNamespacesOp) -> Result:
        if isinstance(op, ListNamespacesOp):
            return self._list_namespaces(op)
        if isinstance(op, SearchOp):
            return self._search(op)
        memory = self._current(op.namespace, op.key)
        return None if memory is None else Item(**self._fields_of(op.namespace, memory, op.refresh_ttl))

    def _write(self, op: PutOp) -> None:
        scope = self.scope(op.namespace)
        if op.value is None:
            with suppress(NotFound):
                scope.retract(key=op.key)
            return
        paths = () if op.index is False else op.index or self._fields
        text = "\n".join(text for path in paths for text in _texts(op.value, path))[:MAX_TEXT_CHARS].strip()
        scope.remember(
            text or op.key,
            key=op.key,
            # Named outright, or a put that changed only an unsearched field would count as a repeat.
            supersedes=self._current(op.namespace, op.key),
            ttl=None if op.ttl is None else timedelta(minutes=op.ttl),
            metadata=_OURS | {"value": dict(op.value), "searched": bool(text), "ttl_minutes": op.ttl},
            detect=False,
        )

    def _current(self, namespace: Namespace, key: str) -> Memory | None:
        try:
            memory = self.scope(namespace).get(key=key)
        except NotFound:
            return None
        return memory if "langgraph" in memory.metadata else None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        wanted, where = op.offset + op.limit, _OURS | {"value": _translated(op.filter or {})}
        namespaces = list(self._namespaces(op.namespace_prefix))
        found: list[tuple[Namespace, Memory]] = []
        if op.query and op.query.strip() and wanted:
            k, searched = min(wanted, MAX_K), where | {"searched": True}
            hits = [
                (each, hit)
                for each in namespaces
                for hit in self.scope(each).recall(op.query, k=k, depth="cold", where=searched)
            ]
            found += sorted(hits, key=lambda pair: -pair[1].score)[:wanted]
        # Without a query, everything; with one, what it cannot search comes last and has no score.
        where |= {"searched": False} if op.query and op.query.strip() else {}
        rest = ((each, memory) for each in namespaces for memory in self._items(each, where))
        found += islice(rest, wanted - len(found))
        return [
            SearchItem(
                **self._fields_of(namespace, memory, op.refresh_ttl), score=getattr(memory, "score", None)
            )
            for namespace, memory in found[op.offset :]
        ]

    def _items(self, namespace: Namespace, where: dict[str, Any]) -> Iterator[Memory]:
        for memory in self.scope(namespace).list(where=where):
            if memory.status != "closed":
                # Two equal puts that raced are both active, as duplicates.
                current = self._current(namespace, memory.key or "") if memory.group else memory
                if current and current.id == memory.id:
                    yield memory

    def _namespaces(self, prefix: Namespace) -> Iterator[Namespace]:
        for name in self._client.scopes(prefix=self._prefix + ".".join(prefix)):
            namespace = tuple(name.removeprefix(self._prefix).split("."))
            if namespace[: len(prefix)] == prefix:
                yield namespace

    def _list_namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        found: set[Namespace] = set()
        for namespace in self._namespaces(()):
            fits = all(_fits(namespace, condition) for condition in op.match_conditions or ())
            if fits and namespace[: op.max_depth] not in found and any(self._items(namespace, _OURS)):
                found.add(namespace[: op.max_depth])
        return sorted(found)[op.offset : op.offset + op.limit]

    def _fields_of(self, namespace: Namespace, memory: Memory, refresh_ttl: bool) -> dict[str, Any]:
        minutes = memory.metadata["ttl_minutes"]
        if refresh_ttl and minutes and memory.expires_at:
            lifetime = timedelta(minutes=minutes)
            if memory.expires_at - datetime.now(UTC) < lifetime * (1 - _REFRESH_AFTER):
                with suppress(NotFound):
                    self.scope(namespace).update(memory, ttl=lifetime)
        times = {"created_at": memory.created_at, "updated_at": memory.created_at}
        return {"namespace": namespace, "key": memory.key, "value": memory.metadata["value"], **times}


def _texts(value: Any, path: str) -> Iterator[str]:
    if path != "$":
        yield from get_text_at_path(value, path)
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each, path)
    elif value is not None:
        yield str(value)


def _translated(condition: Any) -> Any:
    """A LangGraph filter as a `where`. Its plain values must be equal, and its bounds are always numbers."""
    if isinstance(condition, list | tuple) and any(isinstance(each, Mapping) for each in condition):
        # Place by place, with nothing after the last.
        return {str(place): _translated(each) for place, each in enumerate([*condition, None])}
    if not isinstance(condition, Mapping):
        return {"$eq": condition}
    return {
        name: _number(each) if name in _ORDERINGS else each if name.startswith("$") else _translated(each)
        for name, each in condition.items()
    }


def _number(bound: Any) -> Any:
    try:
        return float(bound)
    except (TypeError, ValueError):
        return bound


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    size = len(condition.path)
    part = (
        namespace[:size] if condition.match_type == "prefix" else namespace[max(0, len(namespace) - size) :]
    )
    return len(part) == size and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, part, strict=True)
    )
