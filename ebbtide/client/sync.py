"""The client."""

import atexit
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any, Self
from uuid import UUID

from ebbtide import connection
from ebbtide.client import forking
from ebbtide.client.dispatcher import Dispatcher
from ebbtide.client.everywhere import RetractionEverywhere, retract_everywhere
from ebbtide.client.maintaining import maintain_all
from ebbtide.client.reindexing import reindex
from ebbtide.client.retracting import request_of
from ebbtide.client.retraction import Retraction
from ebbtide.client.scope import Scope
from ebbtide.client.session import Session
from ebbtide.client.waiting import LONG_WORK, Steps, waits
from ebbtide.core import scopes
from ebbtide.core.retraction import everywhere, progress, scrubbing
from ebbtide.core.retraction.needle import Needle
from ebbtide.core.retraction.selecting import Selector
from ebbtide.core.runtime import Clock, Runtime
from ebbtide.domain.checks import Included, Label, Name, as_id, checked
from ebbtide.domain.receipt import ScrubReport
from ebbtide.domain.records import Ref, ReindexReport
from ebbtide.domain.report import Report
from ebbtide.domain.retraction import Reason, State
from ebbtide.errors import InvalidInput


class Client:
    """Make one and keep it. Threads may share it, and after a fork it opens connections of its own.

    It takes the EBBTIDE_* settings, with keyword arguments on top, or, where none names a store, the local
    stack in EBBTIDE_HOME. `clock` stands in for the time, in tests and simulations.
    """

    def __init__(self, *, clock: Clock | None = None, **settings: Any) -> None:
        self._session = open_session(clock, settings)
        atexit.register(self._session.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        atexit.unregister(self._session.close)
        self._session.close()

    def scope(
        self, name: str | None = None, *, id: str | UUID | None = None, include: Iterable[str] | None = None
    ) -> Scope:
        """A scope by its name, or by the opaque id that Temporal shows.

        `recall` and `find` also search the scopes named in `include`. Writes go to this one, and may name
        `sources` in those.
        """
        if (name is None) == (id is None):
            raise InvalidInput("Give either a scope's name or its `id`.")
        ref = checked("scope", Name, name) if id is None else as_id(id)
        return Scope(self._session, ref, () if include is None else checked("include", Included, include))

    def scopes(self, *, prefix: str = "") -> Iterator[str]:
        """The names of the scopes, in order."""
        return scopes.names(self._session.runtime(), prefix=prefix and checked("prefix", Name, prefix))

    def retraction(self, id: Ref) -> Retraction:
        """A retraction made earlier, by any process."""
        return self._handle(progress.plan_of(self._session.runtime(), as_id(id)))

    def retractions(self, *, state: State | None = None, ref: str | None = None) -> Iterator[Retraction]:
        """The retractions that match, from the oldest on."""
        state = None if state is None else checked("state", State, state)
        ref = None if ref is None else checked("ref", Label, ref)
        return map(self._handle, progress.plans(self._session.runtime(), state, ref))

    @waits
    def retract_everywhere(
        self,
        *,
        containing: str,
        reason: Reason = "privacy",
        ref: str | None = None,
        undo_window: timedelta | None = None,
        dry_run: bool = False,
        id: str | UUID | None = None,
    ) -> Steps[RetractionEverywhere]:
        """`retract(containing=)` in every scope. All that matched is hidden when this returns.

        Choose its `id`, a UUID, to be able to resume it: the same call again goes on where that one was cut short.
        """
        selector, request = Selector(Needle(containing)), request_of(reason, ref, undo_window, dry_run)
        if id is not None:
            request = replace(request, id=checked("id", UUID, id))
        return (yield from retract_everywhere(self._session, selector, request))

    def retraction_everywhere(self, id: Ref) -> RetractionEverywhere:
        """What an earlier `retract_everywhere` gave, in any process."""
        with self._session.runtime().db.connect() as sql:
            return RetractionEverywhere(self._session, everywhere.load(sql, as_id(id)).id)

    @waits
    def maintain(
        self, *, dry_run: bool = False, failed: bool = False, allow_large_prune: bool = False
    ) -> Steps[Report]:
        """Run the night now for every scope that is due, or with `failed` for those that failed last time.

        A scope that fails stops no other, and is listed in the report's `failures`.
        """
        return (yield from maintain_all(self._session, dry_run, failed, allow_large_prune))

    @waits
    def scrub(self) -> Steps[ScrubReport]:
        """Remove the bytes of all that was erased from the stores' files now, and update the receipts."""
        yield LONG_WORK
        return scrubbing.scrub(self._session.runtime())

    @waits
    def reindex(
        self,
        *,
        embedder: str | None = None,
        embedder_url: str | None = None,
        abandon: bool = False,
        timeout: timedelta | float | None = None,
    ) -> Steps[ReindexReport]:
        """Change the embedder. With none named, finish a change under way, or else rebuild the index."""
        return (yield from reindex(self._session, embedder, embedder_url, abandon, timeout))

    def _handle(self, row: progress.Planned) -> Retraction:
        return Retraction(self._session, *row)


def open_session(clock: Clock | None, settings: dict[str, Any]) -> Session:
    """`ebbtide.testing` replaces this during a test, so that no new client can reach real data."""
    resolved = connection.resolve(**settings)
    session = Session(Runtime(resolved, clock), Dispatcher(resolved))
    forking.carry(session)
    return session


def runtime_of(client: Client) -> Runtime:
    """The client's stores, for the HTTP server. It is a function so that `Client` gains no public name."""
    return client._session.runtime()
