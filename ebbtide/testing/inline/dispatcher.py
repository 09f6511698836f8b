"""A client's link to the engine. Where the real one returns at once, this one returns when the work is done."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar
from uuid import UUID

from temporalio.client import Client

from ebbtide.client.dispatcher import Dispatcher
from ebbtide.client.waiting import closed
from ebbtide.core.index.outbox import lane_of
from ebbtide.errors import Refused
from ebbtide.settings import Settings
from ebbtide.testing.inline.engine import Engine
from ebbtide.workflows import starting
from ebbtide.workflows.messages import Lane, Saga

T = TypeVar("T")


class InlineDispatcher(Dispatcher):
    # All that is left to wait for is a time, an approval or the end of an outage, so no test hangs on it.
    longest_wait_s = 10.0
    advice = (
        "In a test, nothing more happens until the clock is advanced past an undo window, "
        "a proposal is approved, or a sink or strategy that fails is mended."
    )

    def __init__(self, settings: Settings, engine: Engine) -> None:
        super().__init__(settings)
        self._engine, self._queue = engine, engine.rt.settings.task_queue

    def wake_writes(self, scope_id: UUID) -> None:
        lanes = self._engine.rt.settings.write_lanes
        lane = Lane(lane_of(scope_id, lanes), lanes)
        self._deliver(lambda client: starting.wake_writes(client, self._queue, lane))

    def start_retraction(self, retraction_id: UUID, scope_id: UUID, *, wake: bool) -> None:
        saga = Saga(str(retraction_id), str(scope_id))
        self._deliver(lambda client: starting.start_retraction(client, self._queue, saga, wake=wake))

    def ask(self, action: Callable[[Client], Awaitable[T]]) -> Future[T]:
        if self._closed:
            raise closed()
        return self._engine.ask(action)

    def _deliver(self, action: Callable[[Client], Awaitable[None]]) -> None:
        with suppress(Refused):  # Closed under a call whose change is already committed.
            self.call(action)

    async def _count_workers(self, client: Client) -> int:
        return 1
