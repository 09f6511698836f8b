"""Drains one lane of the outbox. `remember` has already made each write durable, and only wakes this."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow

from ebbtide.workflows.messages import Done, Lane
from ebbtide.workflows.steps import announce, conclude, step

_LINGER = timedelta(seconds=20)
_MAX_HISTORY_EVENTS = 1_000


@workflow.defn(name="write")
class Write:
    def __init__(self) -> None:
        self._due = True

    @workflow.signal
    def wake(self) -> None:
        self._due = True

    @workflow.run
    async def run(self, lane: Lane) -> Done:
        announce("write")
        totals: Counter[str] = Counter()
        while self._due:
            if workflow.info().get_current_history_length() > _MAX_HISTORY_EVENTS:
                conclude("continued")
                workflow.continue_as_new(lane)
            self._due = False
            done = await step(
                "process-writes", lane, Done, "Embed, index, detect change and relieve pressure"
            )
            totals.update(done.counts)
            workflow.set_current_details(", ".join(f"{name}: {count}" for name, count in totals.items()))
            self._due |= done.cursor is not None
            if not self._due:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._due, timeout=_LINGER)
        conclude("completed")
        return Done(dict(totals))
