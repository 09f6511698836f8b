"""A scope's verbs for reading memories and explaining them."""

import builtins
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from ebbtide.client.session import Session
from ebbtide.core import recall
from ebbtide.core.memories import browsing, explaining, filters, read
from ebbtide.core.ops import audit
from ebbtide.core.recall import context_audit
from ebbtide.core.recall.rules.context import Slot
from ebbtide.core.scopes import ScopeRef
from ebbtide.domain.checks import Name, as_id, checked
from ebbtide.domain.hits import Hits
from ebbtide.domain.records import AuditRow, Explanation, Forgotten, Kind, Lineage, Memory, Ref, Status, Tier
from ebbtide.errors import InvalidInput, NotFound

_COLUMNS = {"status": Status, "tier": Tier, "kind": Kind, "session": Name}


class Reads:
    _session: Session
    _ref: ScopeRef
    _include: tuple[str, ...]

    def recall(
        self,
        query: str,
        *,
        k: int = 5,
        token_budget: int | None = None,
        min_score: float | None = None,
        depth: Tier | None = None,
        as_of: datetime | None = None,
        kinds: Iterable[Kind] | None = None,
        where: Mapping[str, Any] | None = None,
        environment: str | None = None,
    ) -> Hits:
        """The memories that best answer the query. `depth` is the deepest tier to search."""
        where = self._filter(where)
        options = {name: value for name, value in locals().items() if name not in ("self", "query")}
        rt, prepare = self._session.unprepared(), self._session.runtime
        hits = recall.recall(rt, self._ref, query, include=self._include, prepare=prepare, **options)
        self._session.note_recalls(hit.id for hit in hits)
        return hits

    def find(
        self, query: str, *, k: int | None = None, widen: bool = False, where: Mapping[str, Any] | None = None
    ) -> Hits:
        """Search all that is neither held nor erased, in every state, and change nothing.

        `widen` takes the query as a topic, and gives candidates to confirm, each with a `reason`.
        `k` is the most to give: 20, or 100 with `widen`.
        """
        return recall.find(
            self._session.runtime(),
            self._ref,
            query,
            k=k,
            widen=widen,
            where=self._filter(where),
            include=self._include,
        )

    def audit_context(self, query: str, *, k: int = 5, depth: Tier | None = None) -> builtins.list[Slot]:
        """The slots that `recall` would fill, flagged if stale, duplicate or weak. This does not count as a recall."""
        return context_audit.audit(self._session.runtime(), self._ref, query, k, depth, self._include)

    def get(self, id: Ref | None = None, *, key: str | None = None) -> Memory:
        """A live memory by its id, which may be in an included scope, or the current version of a key."""
        if (id is None) == (key is None):
            raise InvalidInput("Give either an id or a `key`.")
        for name in () if id is None else self._include:
            with self._session.reading(name) as view, suppress(NotFound):
                return read.require(view, as_id(id))
        with self._session.reading(self._ref) as view:
            return (
                read.by_key(view, checked("key", Name, key)) if id is None else read.require(view, as_id(id))
            )

    def list(
        self,
        *,
        status: Status | None = None,
        tier: Tier | None = None,
        kind: Kind | None = None,
        session: str | None = None,
        where: Mapping[str, Any] | None = None,
        after: Ref | None = None,
    ) -> Iterator[Memory]:
        """Every live memory that matches, in order of writing, from the one past `after`."""
        given = {"status": status, "tier": tier, "kind": kind, "session": session}
        columns = {
            name: checked(name, _COLUMNS[name], value) for name, value in given.items() if value is not None
        }
        start = None if after is None else as_id(after)
        return browsing.listing(self._session.runtime(), self._ref, columns, self._filter(where), start)

    def why(self, id: Ref) -> Explanation:
        """Its state, and each change with its reason."""
        self._session.flush_recalls()
        with self._session.reading(self._ref) as view:
            return explaining.why(view, as_id(id))

    def history(self, id: Ref) -> builtins.list[Memory]:
        """The versions of the same fact, by event time."""
        with self._session.reading(self._ref) as view:
            return explaining.history(view, as_id(id))

    def lineage(self, id: Ref) -> Lineage:
        """What it came from, and what came from it."""
        with self._session.reading(self._ref) as view:
            return explaining.lineage(view, as_id(id))

    def forgotten(self) -> Iterator[Forgotten]:
        """What has expired, was soft-deleted or was erased, and why."""
        return explaining.forgotten(self._session.runtime(), self._ref)

    def audit(self) -> Iterator[AuditRow]:
        """Each activity attempt that touched this scope, from the oldest on."""
        with self._session.reading(self._ref) as view:
            scope_id = view.id
        return audit.rows(self._session.runtime(), scope_id)

    def _filter(self, where: Mapping[str, Any] | None) -> dict[str, Any]:
        valid: dict[str, Any] = {} if where is None else checked("where", filters.Where, where)
        if filters.lacks_a_dollar(valid):
            with self._session.reading(self._ref) as view:
                filters.refuse_missing_dollar(view, valid)
        return valid
