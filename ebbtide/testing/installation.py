"""A throwaway installation: the real core and workflows, in this process and on a Postgres of its own."""

import atexit
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from pydantic import SecretStr

from ebbtide.client import sync
from ebbtide.client.asynchronous import AsyncClient
from ebbtide.client.session import Session
from ebbtide.client.sync import Client
from ebbtide.core import runtime
from ebbtide.core.index import spaces
from ebbtide.domain.extensions import Extensions
from ebbtide.errors import ConfigurationError, InvalidInput, Refused
from ebbtide.testing.clock import Clock
from ebbtide.testing.index import MemoryIndex
from ebbtide.testing.inline.dispatcher import InlineDispatcher
from ebbtide.testing.inline.engine import Engine
from ebbtide.testing.postgres import Server
from ebbtide.testing.stores import load_settings, names_a_store, runtime_on
from ebbtide.workers import watch, wiring

# By the folder of their programs, the servers that no installation is using.
_spare: defaultdict[Path, list[Server]] = defaultdict(list)


class Installation:
    """Use it in a `with`. It starts empty, and meanwhile every new `Client` or `AsyncClient` is a client of it.

    It takes Ebbtide's settings as arguments, but for those that name a store, and none from the environment.
    `extensions` may be the `Extensions` itself.
    """

    def __init__(self, **settings: Any) -> None:
        if stores := sorted(filter(names_a_store, settings)):
            raise ConfigurationError(
                f"A test has throwaway stores of its own. Leave out {', '.join(stores)}."
            )
        is_object = isinstance(settings.get("extensions"), Extensions)
        self._extensions: Extensions | None = settings.pop("extensions") if is_object else None
        self._given, self._settings = settings, load_settings(settings)
        self._undo: ExitStack | None = None
        self._shift = timedelta(0)
        self.clock = Clock(self._move, lambda: self._shift)

    def __enter__(self) -> Self:
        if self._undo is not None:
            raise Refused("This installation is open already.")
        with ExitStack() as undo:
            self._server = _borrow(self._settings.downloads)
            undo.callback(_spare[self._settings.downloads].append, self._server)
            ledger = self._server.folder / f"ledger-{uuid4().hex}.jsonl"
            undo.callback(ledger.unlink, missing_ok=True)
            url = SecretStr(self._server.url)
            self._stores = {"home": ledger.parent, "ledger_file": ledger, "postgres_url": url}
            self._index, self._shift = MemoryIndex(), timedelta(0)
            self._worker = rt = self._runtime(None, {})
            undo.callback(rt.close)
            wiring.extend(rt, self._extensions or wiring.load_extensions(rt.settings.extensions))
            with rt.db.connect() as sql:
                prefixes = spaces.configured_prefixes(rt)
                spaces.add(sql, rt.settings.embedder, rt.settings.embedder_url, "active", prefixes)
            self._engine = Engine(rt)
            undo.callback(self._engine.close)
            self._sessions: list[Session] = []
            undo.callback(self._close_clients)
            undo.enter_context(self._taking_new_clients())
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        undo, self._undo = self._undo, None
        if undo is not None:
            undo.close()

    @cached_property
    def client(self) -> Client:
        with self._taking_new_clients():
            return Client()

    @cached_property
    def async_client(self) -> AsyncClient:
        with self._taking_new_clients():
            return AsyncClient()

    def extend(self, extensions: Extensions) -> None:
        """Add sinks and strategies, as EBBTIDE_EXTENSIONS does in a worker. One of the same name is replaced."""
        self._require_open()
        if not isinstance(extensions, Extensions):
            raise InvalidInput("`extend` takes an ebbtide.Extensions.")
        before = self._worker.extensions
        sinks = {each.name: each for each in (*before.sinks, *extensions.sinks)}
        names = {name.partition("@")[0] for name in extensions.strategies}
        kept = {name: each for name, each in before.strategies.items() if name.partition("@")[0] not in names}
        self._worker.extensions = replace(
            before, sinks=list(sinks.values()), strategies={**kept, **extensions.strategies}
        )

    @contextmanager
    def _taking_new_clients(self) -> Iterator[None]:
        before, sync.open_session = sync.open_session, self._open_session
        try:
            yield
        finally:
            sync.open_session = before

    def _open_session(self, clock: runtime.Clock | None, settings: dict[str, Any]) -> Session:
        self._require_open()
        rt = self._runtime(
            clock, {name: value for name, value in settings.items() if not names_a_store(name)}
        )
        self._sessions.append(session := Session(rt, InlineDispatcher(rt.settings, self._engine)))
        return session

    def _runtime(self, clock: runtime.Clock | None, settings: dict[str, Any]) -> runtime.Runtime:
        loaded = load_settings(self._given | settings) if settings else self._settings
        loaded = loaded.model_copy(update=self._stores)
        return runtime_on(loaded, clock or self.clock.now, self._server.db, self._index)

    def _move(self, by: timedelta) -> None:
        self._require_open()
        if by < timedelta(0):
            with self._server.db.connect() as sql:
                if sql.value("SELECT true FROM memory LIMIT 1"):
                    raise InvalidInput("The clock cannot go back once something is written. Set it first.")
        for session in self._sessions:
            session.flush_recalls()
        # Postgres first: a workflow whose timer fires asks it whether the time has really come.
        self._server.shift_clock(self._shift + by)
        self._shift += by
        self._engine.call(lambda client: watch.sweep_if_work_waits(self._worker, client))

    def _close_clients(self) -> None:
        for session in self._sessions:
            atexit.unregister(session.close)
            session.close()
        for name in ("client", "async_client"):
            vars(self).pop(name, None)

    def _require_open(self) -> None:
        if self._undo is None:
            raise Refused("This installation is not open. Use it in a `with`.")


def _borrow(downloads: Path) -> Server:
    if _spare[downloads]:
        server = _spare[downloads].pop()
        server.reset()
    else:
        server = Server(downloads)
        atexit.register(server.stop)
    return server
