"""What a client and its scopes share: the stores, the link to Temporal, and the tally of recalls."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar
from uuid import UUID

from ebbtide.client.dispatcher import Dispatcher
from ebbtide.client.waiting import Steps, Threads, closed, result_of
from ebbtide.core import scopes
from ebbtide.core.memories import usage
from ebbtide.core.retraction import ledger_replay
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.checks import Duration, checked
from ebbtide.errors import EbbtideError, Timeout, Unavailable

T = TypeVar("T")

_TALLY_DELAY_S = 1.0
_NUDGE_EVERY_S = 2.0
# A wait without a timeout gives up once a service has been away for this long.
_OUTAGE_PATIENCE_S = 10.0


class Session:
    def __init__(self, rt: Runtime, dispatcher: Dispatcher) -> None:
        self.settings, self.clock = rt.settings, rt.clock
        self._rt = rt
        self.dispatcher = dispatcher
        self._schema_checked = False
        self._closed = False
        self.threads = Threads(rt.settings.postgres_pool_size)
        self._reset_tally()

    def _reset_tally(self) -> None:
        self._recalls: Counter[UUID] = Counter()
        self._recalls_lock = threading.Lock()
        self._tally_timer: threading.Timer | None = None

    def unprepared(self) -> Runtime:
        """For work that reads no store before `runtime` is called."""
        if self._closed:
            raise closed()
        return self._rt

    def runtime(self) -> Runtime:
        """The stores, once the schema is known and the erasure ledger has been applied."""
        self.unprepared()
        if not self._schema_checked:
            self._rt.db.require_schema()
            self._schema_checked = True
        ledger_replay.catch_up(self._rt)
        return self._rt

    def reading(self, ref: ScopeRef) -> AbstractContextManager[View]:
        return scopes.reading(self.runtime(), ref)

    @contextmanager
    def changing(self, ref: ScopeRef, *, create: bool = False) -> Iterator[View]:
        """A change under the scope's lock. Whatever it leaves in the outbox is seen to afterwards."""
        with scopes.locked(self.runtime(), ref, create=create) as tx:
            yield tx
        self.dispatcher.wake_writes(tx.id)

    def change(
        self, ref: ScopeRef, work: Callable[[View], T], *, create: bool = False, include: Sequence[str] = ()
    ) -> T:
        """The same, for work that may lock other scopes too, and so may have to be done again."""
        result, tx = scopes.across(
            self.runtime(), ref, lambda tx: (work(tx), tx), create=create, include=include
        )
        for scope_id in tx.changed:
            self.dispatcher.wake_writes(scope_id)
        return result

    def note_recalls(self, ids: Iterable[str]) -> None:
        """Counted a moment later, off the path of the recall. A crash loses that moment's counts."""
        with self._recalls_lock:
            self._recalls.update(map(UUID, ids))
            if self._recalls and self._tally_timer is None:
                self._tally_timer = threading.Timer(_TALLY_DELAY_S, self.flush_recalls)
                self._tally_timer.daemon = True
                self._tally_timer.start()

    def flush_recalls(self) -> None:
        with self._recalls_lock:
            recalls, self._recalls = self._recalls, Counter()
            if self._tally_timer is not None:
                self._tally_timer.cancel()
                self._tally_timer = None
        if recalls:
            with suppress(EbbtideError), self._rt.db.connect() as sql:
                usage.count(sql, recalls, self._rt.clock())

    def wait(
        self,
        what: str,
        poll: Callable[[], T | None],
        nudge: Callable[[], None],
        timeout: timedelta | float | None,
    ) -> Steps[T]:
        """Poll until there is a result. `nudge` starts the work again, in case Temporal missed it."""
        return self._wait(what, poll, nudge, timeout)

    def wait_in_temporal(
        self, what: str, ask: Callable[[], Future[T | None]], timeout: timedelta | float | None = None
    ) -> Steps[T]:
        """The same, for a result that the dispatcher fetches."""
        return self._wait(what, ask, lambda: None, timeout)

    def _wait(
        self, what: str, poll: Callable[[], Any], nudge: Callable[[], None], timeout: timedelta | float | None
    ) -> Steps[Any]:
        limit_s = self.dispatcher.longest_wait_s
        if timeout is not None:
            limit_s = checked("timeout", Duration, timeout).total_seconds()
        started = last_well = time.monotonic()
        next_nudge, outage = started, None
        while True:
            now = time.monotonic()
            try:
                found = poll()
                result = (yield from result_of(found)) if isinstance(found, Future) else found
                if result is not None:
                    return result
                if now >= next_nudge:
                    first, next_nudge = next_nudge == started, now + _NUDGE_EVERY_S
                    nudge()
                    self.dispatcher.hurry()
                    if not first:
                        yield from result_of(self.dispatcher.find_worker())
                    last_well, outage = now, None
            except Unavailable as error:
                outage = error
                if limit_s is None and now - last_well > _OUTAGE_PATIENCE_S:
                    raise
            if limit_s is not None and now - started >= limit_s:
                advice = outage or self.dispatcher.advice
                raise Timeout(f"{what} did not finish in {limit_s:g} s, and goes on. {advice}")
            yield min(0.2, 0.005 + (now - started) / 20)

    def after_fork(self) -> object:
        """Start afresh, and give what belongs to the parent. The parent counts its own recalls."""
        self.threads.release()
        self._reset_tally()
        return self._rt.after_fork(), self.dispatcher.after_fork()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.flush_recalls()
            self.dispatcher.close()
            self._rt.close()
        self.threads.release()
