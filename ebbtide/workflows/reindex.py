"""Fills a vector space, makes it the one that recall uses, and drops the one before.

Postgres says whether the space is building, active or abandoned, and filling skips what is done.
So a new run picks up where any other stopped, and the same steps rebuild the active space in place.
"""

from collections import Counter
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow

from ebbtide.workflows.messages import Done, Reindex, Reindexed
from ebbtide.workflows.steps import announce, conclude, step

# A recall that began just before the flip still reads the old space.
_READERS_GRACE = timedelta(seconds=2)
_MAX_HISTORY_EVENTS = 4_000


@workflow.defn(name="reindex")
class ReindexWorkflow:
    @workflow.init
    def __init__(self, job: Reindex) -> None:
        self._job = job
        self._counts = Counter(job.counts)

    @workflow.run
    async def run(self, job: Reindex) -> Done:
        announce("reindex")
        if job.new:
            await self._once("check-embedder", "Try the embedder on a worker")
        await self._pages(0, "fill-space", "Embed and index every memory")
        await self._pages(1, "fill-space", "Catch up with what was written meanwhile")
        if job.stage <= 1:
            await self._once("flip-space", "Switch recall to the new space")
            await workflow.sleep(_READERS_GRACE, summary="Let searches of the old space finish")
        await self._pages(2, "drop-retired-spaces", "Drop the vectors that are no longer used")
        conclude("completed" if self._counts["active"] else "abandoned")
        return Done(dict(self._counts))

    async def _once(self, name: str, summary: str) -> None:
        self._counts.update((await step(name, self._job, Done, summary)).counts)

    async def _pages(self, stage: int, name: str, summary: str) -> None:
        while self._job.stage == stage:
            if workflow.info().get_current_history_length() > _MAX_HISTORY_EVENTS and self._job.after:
                conclude("continued")
                workflow.continue_as_new(replace(self._job, new=False, counts=dict(self._counts)))
            workflow.set_current_details(f"{summary} ({self._counts['indexed']} indexed)")
            done = await step(name, self._job, Reindexed, summary)
            self._counts.update(done.counts)
            self._job = replace(self._job, stage=stage + (done.after is None), after=done.after)
