"""Summarizes new episodes, reduces finished tasks to their decisions, and groups duplicates."""

from temporalio import workflow

from ebbtide.workflows.night_messages import Night, Tally
from ebbtide.workflows.rounds import run_step

SUMMARY = "Summarize what is new"


@workflow.defn(name="summarize")
class Summarize:
    @workflow.run
    async def run(self, night: Night | None = None) -> Tally:
        return await run_step("summarize", SUMMARY, night or Night())
