"""What stands in for Temporal and a worker: it starts and signals workflows, and gives their results."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.exceptions import FailureError

from ebbtide.core.runtime import Runtime
from ebbtide.testing.inline import payloads, workflow
from ebbtide.testing.inline.loop import Loop
from ebbtide.testing.inline.run import Run
from ebbtide.workers.wiring import ACTIVITY_SLOTS

T = TypeVar("T")


@dataclass(frozen=True)
class Handle:
    id: str
    run: Run
    task: asyncio.Task[Any]
    result_type: type | None = None

    async def result(self) -> Any:
        try:
            return payloads.passed(await asyncio.shield(self.task), self.result_type)
        except FailureError as error:
            failure = payloads.written(error)
        raise WorkflowFailureError(cause=payloads.read(failure))

    async def describe(self) -> object:
        done = self.task.done()
        return SimpleNamespace(
            close_time=self.run.engine.rt.clock() if done else None,
            status=WorkflowExecutionStatus.COMPLETED if done else WorkflowExecutionStatus.RUNNING,
            raw_description=SimpleNamespace(pending_activities=self.run.retries),
        )


class Engine:
    def __init__(self, rt: Runtime) -> None:
        self.rt, self.loop = rt, Loop(rt.clock, ACTIVITY_SLOTS)
        # It has those methods of Temporal's client that Ebbtide calls.
        self.client = cast(Client, self)
        self._handles: dict[str, Handle] = {}
        self._crashes: list[BaseException] = []

    def ask(self, action: Callable[[Client], Awaitable[T]]) -> Future[T]:
        """The action's result, once the workflows have done all that they can do now."""
        # A sink or a strategy that uses a client would be waiting for itself.
        from_outside = workflow.current.get(None) is None

        async def act() -> T:
            if not from_outside:
                return await action(self.client)
            await self.loop.rest()
            with self.loop.working():
                result = await action(self.client)
            await self.loop.rest()
            if self._crashes:
                raise self._crashes.pop()
            return result

        return self.loop.submit(act())

    def call(self, action: Callable[[Client], Awaitable[T]]) -> T:
        return self.ask(action).result()

    def close(self) -> None:
        self.loop.close()

    async def start_workflow(
        self, name: str, argument: object, *, id: str, start_signal: str | None = None, **_: object
    ) -> Handle:
        """One that is running under this id is kept, and gets the signal."""
        if id not in self._handles or self._handles[id].task.done():
            run = Run(self, name, argument, id)
            # A worker has none of its callers' context variables.
            task = asyncio.create_task(run.execute(), context=contextvars.Context())
            task.add_done_callback(self._note_crash)
            self._handles[id] = Handle(id, run, task)
        if start_signal is not None:
            getattr(self._handles[id].run.instance, start_signal)()
        return self._handles[id]

    def get_workflow_handle(self, id: str, *, result_type: type | None = None) -> Handle:
        return replace(self._handles[id], result_type=result_type)

    def _note_crash(self, task: asyncio.Task[Any]) -> None:
        """Temporal would try the workflow's code again for ever. A test had better fail."""
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, FailureError):
            self._crashes.append(error)
