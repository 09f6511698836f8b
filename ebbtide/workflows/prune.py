"""Erases what is past its recovery window, leaving tombstones, and then scrubs the stores' files."""

from temporalio import workflow

from ebbtide.workflows.night_messages import Night, Tally
from ebbtide.workflows.rounds import run_step

SUMMARY = "Erase what is past its recovery window"


@workflow.defn(name="prune")
class Prune:
    @workflow.run
    async def run(self, night: Night | None = None) -> Tally:
        return await run_step("prune", SUMMARY, night or Night())
