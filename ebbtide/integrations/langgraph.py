"""A LangGraph store. A namespace is a scope, a put supersedes, and a delete retracts every version."""

import asyncio
import heapq
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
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
)

from ebbtide import Client, InvalidInput, Memory, NotFound, Scope
from ebbtide.client.scope import opened
from ebbtide.core.memories import browsing, filters
from ebbtide.core.recall.request import MAX_K
from ebbtide.domain.checks import MAX_TEXT_CHARS, checked

__all__ = ["EbbtideStore"]

Namespace = tuple[str, ...]

_ORDERINGS = ("$gt", "$gte", "$lt", "$lte")
_NUMERAL = re.compile(r"-?\d+(\.\d+)?")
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
        """As in LangGraph's own stores, a batch's reads see none of its writes, and a key's last write wins."""
        ops = list(ops)
        for op in ops:
            _check(op)
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        for put in {(tuple(op.namespace), op.key): op for op in ops if isinstance(op, PutOp)}.values():
            self._write(put)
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
        metadata = _OURS | {"value": dict(op.value), "searched": bool(text), "ttl_minutes": op.ttl}
        if current := self._current(op.namespace, op.key):
            # Carried along, since the first version will be pruned.
            metadata["created_at"] = _created_at(current).isoformat()
        scope.remember(
            text or op.key,
            key=op.key,
            # Named outright, or a put that changed only an unsearched field would count as a repeat.
            supersedes=current,
            ttl=None if op.ttl is None else timedelta(minutes=op.ttl),
            metadata=metadata,
            detect=False,
        )

    def _current(self, namespace: Namespace, key: str) -> Memory | None:
        try:
            memory = self.scope(namespace).get(key=key)
        except NotFound:
            return None
        return memory if "langgraph" in memory.metadata else None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        wanted, where = op.offset + op.limit, checked("filter", filters.Where, _where(op.filter or {}))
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
        left = wanted - len(found)
        rest = ((each, item) for each in namespaces for item in islice(self._items(each, where, left), left))
        found += heapq.nlargest(left, rest, key=lambda pair: pair[1].created_at)
        return [
            SearchItem(
                **self._fields_of(namespace, memory, op.refresh_ttl), score=getattr(memory, "score", None)
            )
            for namespace, memory in found[op.offset :]
        ]

    def _items(self, namespace: Namespace, where: dict[str, Any], page: int) -> Iterator[Memory]:
        """From the last put back."""
        session, ref = opened(self.scope(namespace))
        for memory in browsing.newest(session.runtime(), ref, where, page):
            # Two equal puts that raced are both active, as duplicates.
            current = self._current(namespace, memory.key or "") if memory.group else memory
            if current and current.id == memory.id:
                yield memory

    def _namespaces(self, prefix: Namespace) -> Iterator[Namespace]:
        for name in self._client.scopes(prefix=self._prefix + ".".join(prefix)):
            namespace = tuple(name.removeprefix(self._prefix).split("."))
            if namespace[: len(prefix)] == tuple(prefix):
                yield namespace

    def _list_namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        found: set[Namespace] = set()
        for namespace in self._namespaces(()):
            fits = all(_fits(namespace, condition) for condition in op.match_conditions or ())
            if fits and namespace[: op.max_depth] not in found and any(self._items(namespace, _OURS, 1)):
                found.add(namespace[: op.max_depth])
        return sorted(found, key=".".join)[op.offset : op.offset + op.limit]

    def _fields_of(self, namespace: Namespace, memory: Memory, refresh_ttl: bool) -> dict[str, Any]:
        minutes = memory.metadata["ttl_minutes"]
        if refresh_ttl and minutes and memory.expires_at:
            lifetime = timedelta(minutes=minutes)
            session, _ = opened(self.scope(namespace))
            if memory.expires_at - session.clock() < lifetime * (1 - _REFRESH_AFTER):
                with suppress(NotFound):
                    self.scope(namespace).update(memory, ttl=lifetime)
        times = {"created_at": _created_at(memory), "updated_at": memory.created_at}
        return {"namespace": namespace, "key": memory.key, "value": memory.metadata["value"], **times}


def _check(op: Op) -> None:
    """`BaseStore` checks only a `put`, and a label with a dot would reach another namespace's scope."""
    if isinstance(op, ListNamespacesOp):
        labels = [label for condition in op.match_conditions or () for label in condition.path]
        counts = {"limit": op.limit, "offset": op.offset, "max_depth": op.max_depth or 0}
    elif isinstance(op, SearchOp):
        labels, counts = list(op.namespace_prefix), {"limit": op.limit, "offset": op.offset}
    else:
        labels, counts = list(op.namespace), {}
    if not all(isinstance(label, str) and label and not {".", "\0"} & set(label) for label in labels):
        raise InvalidNamespaceError("A namespace's labels must be strings, not empty, with no period or NUL.")
    for name, count in counts.items():
        if not isinstance(count, int) or count < 0:
            raise InvalidInput(f"`{name}` must be a whole number, 0 or more.")


def _created_at(memory: Memory) -> datetime:
    first = memory.metadata.get("created_at")
    return datetime.fromisoformat(first) if first else memory.created_at


def _texts(value: Any, path: str) -> Iterator[str]:
    if path != "$":
        yield from get_text_at_path(value, path)
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each, path)
    elif value is not None:
        yield str(value)


def _where(conditions: Mapping[str, Any]) -> dict[str, Any]:
    tests = [{"value": test} for test in _tests(conditions)]
    return _OURS | ({"$and": tests} if tests else {})


def _tests(condition: Any) -> Iterator[dict[str, Any]]:
    """A LangGraph filter as parts of a `where`. A plain value must be equal, and a missing field meets nothing."""
    for name, operand in condition.items() if isinstance(condition, Mapping) else [("$eq", condition)]:
        if name in _ORDERINGS:
            yield {name: _bound(operand)}
        elif name == "$eq" and operand is None:
            yield {"$contains": None}
        elif name == "$ne":
            yield {"$ne": operand, "$or": [{"$ne": None}, {"$contains": None}]}
        elif str(name).startswith("$"):
            yield {name: operand}
        else:
            yield from ({name: test} for test in _tests(operand))


def _bound(bound: Any) -> Any:
    if isinstance(bound, date):
        return bound.isoformat()
    return float(bound) if isinstance(bound, str) and _NUMERAL.fullmatch(bound) else bound


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    size = len(condition.path)
    part = (
        namespace[:size] if condition.match_type == "prefix" else namespace[max(0, len(namespace) - size) :]
    )
    return len(part) == size and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, part, strict=True)
    )
