"""Notices work whose wake-up was lost. It asks Postgres, so an idle installation costs Temporal nothing."""

import asyncio
import time
from contextlib import suppress

import structlog
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from ebbtide.core import failures
from ebbtide.core.index import drift, outbox
from ebbtide.core.retraction import ledger_replay, progress
from ebbtide.core.runtime import Runtime
from ebbtide.stores import temporal
from ebbtide.workflows.messages import Sweep
from ebbtide.workflows.starting import RPC_TIMEOUT

log = structlog.get_logger(__name__)

# Their sum is the longest that a lost wake-up goes unnoticed.
LOOK_EVERY_S = 15
SWEEP_AT_MOST_EVERY_S = 30


async def keep_watch(rt: Runtime, client: Client) -> None:
    while True:
        await asyncio.sleep(LOOK_EVERY_S)
        try:
            await sweep_if_work_waits(rt, client)
        except Exception as error:  # The watch outlasts any failure.
            code, origin = failures.code_of(error), failures.origin_of(error)
            log.warning("could not look for waiting work", code=code, origin=origin)


async def sweep_if_work_waits(rt: Runtime, client: Client) -> None:
    if not await asyncio.to_thread(_work_waits, rt):
        return
    queue, period = rt.settings.task_queue, int(time.time() // SWEEP_AT_MOST_EVERY_S)
    # Every worker gives a period the same id, so more workers start no more sweeps.
    with temporal.translated(), suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(
            "sweep",
            Sweep(),
            id=f"{queue}-sweep-due-{period}",
            task_queue=queue,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            rpc_timeout=RPC_TIMEOUT,
        )


def _work_waits(rt: Runtime) -> bool:
    ledger_replay.catch_up(rt)  # A restored database learns of its retractions from the ledger.
    with rt.db.connect() as sql:
        if outbox.busy_lanes(sql, rt.settings.write_lanes) or drift.any_intent_expired(sql):
            return True
    return bool(progress.unsettled(rt, 1))
