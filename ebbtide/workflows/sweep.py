"""Starts whatever was committed while Temporal was away, and mends drift between Postgres and the index."""

from datetime import timedelta

from temporalio import workflow

from ebbtide.workflows.messages import Done, Sweep
from ebbtide.workflows.steps import announce, conclude, step

# While the index is down, a sweep must end before the next begins.
_REPAIR_PATIENCE = timedelta(seconds=25)


@workflow.defn(name="sweep")
class SweepWorkflow:
    @workflow.run
    async def run(self, sweep: Sweep) -> Done:
        announce("sweep")
        started = await step("start-pending", sweep, Done, "Start waiting writes and retractions")
        repaired = await step(
            "repair-index", sweep, Done, "Compare the index with Postgres", give_up_after=_REPAIR_PATIENCE
        )
        conclude("completed")
        return Done(started.counts | repaired.counts)
