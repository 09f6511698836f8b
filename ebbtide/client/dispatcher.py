"""The client's link to Temporal. It runs on a thread of its own, so that no write or retraction waits for it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID

from ebbtide.core.index.outbox import lane_of
from ebbtide.errors import EbbtideError, Unavailable
from ebbtide.settings import Settings
from ebbtide.workflows.messages import Lane, Saga

if TYPE_CHECKING:
    from temporalio.client import Client

T = TypeVar("T")

# A lane is woken at once, and then at most this often: one signal covers all the writes before it.
_WAKE_INTERVAL_S = 0.2
_CLOSE_PATIENCE_S = 3


class Dispatcher:
    """What it fails to deliver is already in Postgres, and the sweep starts it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client: Client | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="ebbtide-dispatcher", daemon=True)
        self._thread.start()
        self._unsent: set[Future[None]] = set()
        self._lanes_due: set[int] = set()
        self._next_wake_at: dict[int, float] = {}

    def wake_writes(self, scope_id: UUID) -> None:
        number = lane_of(scope_id, self._settings.write_lanes)
        if number not in self._lanes_due:
            self._lanes_due.add(number)
            self._send(self._wake_lane(number))

    def start_retraction(self, retraction_id: UUID, scope_id: UUID, *, wake: bool) -> None:
        self._send(self._start_saga(Saga(str(retraction_id), str(scope_id)), wake))

    def call(self, action: Callable[["Client"], Awaitable[T]]) -> T:
        """Run something against Temporal, and wait for its result."""
        return asyncio.run_coroutine_threadsafe(self._with_client(action), self._loop).result()

    def count_workers(self) -> int:
        from ebbtide.stores.temporal import count_workers

        return self.call(lambda client: count_workers(client, self._settings.task_queue))

    def require_worker(self) -> None:
        if not self.count_workers():
            raise Unavailable("The worker", "Run `ebbtide up`, or `ebbtide worker` on your own servers.")

    def close(self) -> None:
        for late in wait(self._unsent.copy(), timeout=_CLOSE_PATIENCE_S).not_done:
            late.cancel()
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _send(self, delivery: Coroutine[Any, Any, None]) -> None:
        future = asyncio.run_coroutine_threadsafe(delivery, self._loop)
        self._unsent.add(future)
        future.add_done_callback(self._unsent.discard)

    async def _wake_lane(self, number: int) -> None:
        from ebbtide.workflows.starting import wake_writes

        await asyncio.sleep(self._next_wake_at.get(number, 0) - self._loop.time())
        self._next_wake_at[number] = self._loop.time() + _WAKE_INTERVAL_S
        self._lanes_due.discard(number)
        lane = Lane(number, self._settings.write_lanes)
        with suppress(EbbtideError):
            await self._with_client(lambda client: wake_writes(client, self._settings.task_queue, lane))

    async def _start_saga(self, saga: Saga, wake: bool) -> None:
        from ebbtide.workflows.starting import start_retraction

        with suppress(EbbtideError):
            await self._with_client(
                lambda client: start_retraction(client, self._settings.task_queue, saga, wake=wake)
            )

    async def _with_client(self, action: Callable[["Client"], Awaitable[T]]) -> T:
        from ebbtide.stores import temporal

        if self._client is None:
            self._client = await temporal.connect(self._settings)
        with temporal.translated():
            return await action(self._client)
