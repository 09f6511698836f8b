"""A scope's verbs for writing and changing memories."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from ebbtide.client.session import Session
from ebbtide.core import recall
from ebbtide.core.memories import edit, read, write
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.checks import (
    MAX_BATCH,
    Instant,
    Metadata,
    PositiveDuration,
    Share,
    Text,
    as_id,
    checked,
    validated,
)
from ebbtide.domain.draft import Draft
from ebbtide.domain.records import Kind, Memory, Outcome, Ref, Refs, Role
from ebbtide.errors import InvalidInput, Refused


class Writes:
    _session: Session
    _ref: ScopeRef
    _include: tuple[str, ...]

    def remember(
        self,
        text: str,
        *,
        kind: Kind | None = None,
        key: str | None = None,
        supersedes: Refs | None = None,
        sources: Refs | None = None,
        strategy: str | None = None,
        importance: float | None = None,
        confidence: float | None = None,
        pinned: bool = False,
        at: datetime | None = None,
        ttl: timedelta | None = None,
        session: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        environment: str | None = None,
        endorsed: bool | None = None,
        detect: bool = True,
        role: Role | None = None,
        speaker: str | None = None,
    ) -> Memory:
        """Store a memory. It is durable, and can be recalled, when this returns.

        With no `kind` it is semantic, or a constraint if it replaces one.
        """
        arguments = {name: value for name, value in locals().items() if name != "self"}
        return self._write([validated(Draft, arguments)])[0]

    def remember_many(self, memories: Iterable[Mapping[str, Any]]) -> list[Memory]:
        """Store all of them or none. Each is a dict of `remember`'s arguments."""
        drafts = []
        for place, arguments in enumerate(islice(memories, MAX_BATCH + 1)):
            try:
                drafts.append(
                    validated(Draft, dict(arguments) if isinstance(arguments, Mapping) else arguments)
                )
            except InvalidInput as error:
                raise InvalidInput(f"Item {place}: {error} Nothing was written.") from None
        if len(drafts) > MAX_BATCH:
            raise InvalidInput(f"One call takes at most {MAX_BATCH:,} memories. Split them into several.")
        return self._write(drafts) if drafts else []

    def update(
        self,
        id: Ref,
        *,
        text: str | None = None,
        pinned: bool | None = None,
        importance: float | None = None,
        metadata: Mapping[str, Any] | None = None,
        ttl: timedelta | None = None,
    ) -> Memory:
        """Change what is given: `metadata` replaces the old, and `ttl` counts from now.

        A new `text` is written as a new version, with a new id, that keeps all else. The old one is closed.
        """
        given = {
            "text": (Text, text),
            "pinned": (bool, pinned),
            "importance": (Share, importance),
            "metadata": (Metadata, metadata),
        }
        arguments = {
            name: checked(name, type_, value) for name, (type_, value) in given.items() if value is not None
        }
        if ttl is not None:
            arguments["ttl_s"] = checked("ttl", PositiveDuration, ttl).total_seconds()
        return self._request(id, "update", **arguments)

    def close(self, id: Ref, at: datetime | None = None) -> Memory:
        """Record that it stopped being true, now or at `at`."""
        return self._request(id, "close", at=None if at is None else checked("at", Instant, at).isoformat())

    def reopen(self, id: Ref) -> Memory:
        """Make a closed or suppressed memory active again, and take off any mark that it is outdated."""
        with self._session.changing(self._ref) as tx:
            edit.reopen(tx, as_id(id))
            return _current(tx, id)

    def feedback(self, id: Ref, outcome: Outcome) -> Memory:
        """`misled` suppresses it; `helped` and `confirmed` lift that, and `confirmed` restarts its decay."""
        outcome = checked("outcome", Outcome, outcome)
        with self._session.changing(self._ref) as tx:
            edit.feedback(tx, as_id(id), outcome)
            return _current(tx, id)

    def forget(self, id: Ref) -> Memory:
        """Soft-delete it, with its duplicates, summaries and facts. `retract` takes all else derived from it."""
        return self._request(id, "forget")

    def restore(self, id: Ref) -> Memory:
        """Bring back a forgotten or expired memory, within the recovery window."""
        with self._session.changing(self._ref) as tx:
            edit.restore(tx, as_id(id))
            return _current(tx, id)

    def _request(self, id: Ref, action: str, **arguments: Any) -> Memory:
        with self._session.changing(self._ref) as tx:
            return _current(tx, edit.request(tx, as_id(id), action, **arguments))

    def _write(self, drafts: list[Draft]) -> list[Memory]:
        recall.expect(self._session.unprepared(), self._ref, [draft.text for draft in drafts])

        def store(tx: View) -> list[Memory]:
            results = write.write(tx, drafts)
            for result in results:
                if result.outcome == "erased":
                    raise Refused(
                        f"That idempotency key belongs to memory {result.id}, which was retracted or erased."
                    )
            found = write.memories(tx, results)
            return [found[result.id] for result in results]

        return self._session.change(self._ref, store, create=True, include=self._include)


def _current(view: View, id: Ref) -> Memory:
    return read.require(view, as_id(id), live=False)
