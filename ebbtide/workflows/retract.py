"""The retraction saga.

Postgres holds its state, and the hold was committed before this started. So a signal merely wakes
it, a new run picks up where any other stopped, and ending a run never releases a hold.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

from ebbtide.workflows.messages import Done, Saga, SagaNote, SagaPage, SagaState
from ebbtide.workflows.steps import announce, conclude, error_code, step

_BEFORE_COMMIT = ("held", "waiting", "awaiting_approval")
_MAX_WAKES = 200


@workflow.defn(name="retract")
class Retract:
    @workflow.init
    def __init__(self, saga: Saga) -> None:
        self._saga = saga
        self._woken = False

    @workflow.signal
    def wake(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, saga: Saga) -> str:
        announce("retract", saga.scope_id)
        try:
            now = await self._state("begin-retraction", saga, "Read the saga's state, and note look-alikes")
            if now.state in _BEFORE_COMMIT:
                if now.whole_scope:
                    await self._pages("hold", "List what the scope's hold covers")
                await self._in_each_store("evict", now)
                now = await self._wait_and_commit()
            if now.state == "committed":
                await self._pages("erase", "Sort the descendants and erase")
                await self._pages("recompute", "Write mixed conclusions again")
                await self._pages("verify", "Ask every store again")
                now = await self._state("issue-receipt", saga, "Sign the receipt")
        except ActivityError as error:
            now = await self._fail(error)
        if not now.settled:
            now = await self._compensate(now)
        if not now.settled or (self._woken and now.state != "completed"):
            workflow.continue_as_new(saga)
        conclude(now.state)
        if now.error_code is not None:
            advice = f"{now.error_code}: mend it, then run `ebbtide retraction retry {saga.retraction_id}`."
            raise ApplicationError(advice, type=now.error_code, non_retryable=True)
        return now.state

    async def _wait_and_commit(self) -> SagaState:
        for _ in range(_MAX_WAKES):
            self._woken = False
            now = await self._state("commit", self._saga, "Pass the point of no return, if it is time")
            if now.state not in _BEFORE_COMMIT:
                return now
            waits_for_time = now.state == "waiting"
            workflow.set_current_details(
                "Waiting for " + ("the undo window" if waits_for_time else "approval")
            )
            with suppress(TimeoutError):
                timeout_s = max(now.window_left_s, 0.05) if waits_for_time else None
                await workflow.wait_condition(
                    lambda: self._woken, timeout=timeout_s, timeout_summary="Undo window"
                )
        return workflow.continue_as_new(self._saga)

    async def _compensate(self, now: SagaState) -> SagaState:
        """After an undo or a failure: put back what was evicted, unless the commit has happened."""
        if not now.committed:
            try:
                await self._in_each_store("compensate", now)
            except ActivityError as error:
                await self._fail(error, compensating=True)
        self._woken = False
        return await self._state(
            "settle-retraction", self._note(now.state), "Record that nothing is left to do"
        )

    async def _fail(self, error: ActivityError, *, compensating: bool = False) -> SagaState:
        if isinstance(error.cause, CancelledError):
            raise error
        note = replace(self._note(error_code(error)), compensating=compensating)
        return await self._state("fail-retraction", note, "Record the failure; holds stay")

    async def _in_each_store(self, name: str, now: SagaState) -> None:
        """In parallel, and every one to its end, so that no eviction is still running under a compensation."""
        runs = [self._pages(name, f"{name.capitalize()}: {store}", store) for store in now.stores]
        for outcome in await asyncio.gather(*runs, return_exceptions=True):
            if outcome is not None:
                raise outcome

    async def _pages(self, name: str, summary: str, store: str = "") -> None:
        page, items = SagaPage(self._saga.retraction_id, self._saga.scope_id, store), 0
        while True:
            workflow.set_current_details(f"{summary} ({items} done)")
            done = await step(name, page, Done, summary)
            if done.cursor is None:
                return
            page, items = replace(page, after=done.cursor), items + done.counts["items"]

    async def _state(self, name: str, argument: Saga | SagaNote, summary: str) -> SagaState:
        return await step(name, argument, SagaState, summary)

    def _note(self, value: str) -> SagaNote:
        return SagaNote(self._saga.retraction_id, self._saga.scope_id, value)
