"""Soft-deletes what has expired, is too old or is noise, and proposes what it may not decide."""

from temporalio import workflow

from ebbtide.workflows.night_messages import Night, Tally
from ebbtide.workflows.rounds import run_step

SUMMARY = "Soft-delete expiries and noise"


@workflow.defn(name="soft-delete")
class SoftDelete:
    @workflow.run
    async def run(self, night: Night | None = None) -> Tally:
        return await run_step("soft-delete", SUMMARY, night or Night())
