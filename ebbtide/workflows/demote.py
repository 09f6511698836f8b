"""Moves the least salient memories down from a tier that is over its cap, and used ones back up."""

from temporalio import workflow

from ebbtide.workflows.night_messages import Night, Tally
from ebbtide.workflows.rounds import run_step

SUMMARY = "Keep each tier within its cap"


@workflow.defn(name="demote")
class Demote:
    @workflow.run
    async def run(self, night: Night | None = None) -> Tally:
        return await run_step("demote", SUMMARY, night or Night())
