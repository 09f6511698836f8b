"""The activities of the write and sweep workflows."""

import asyncio
import time
from collections import Counter

from temporalio import activity

from ebbtide.activities.common import touch, while_time_remains
from ebbtide.core import write_queue
from ebbtide.core.index import drift, outbox
from ebbtide.core.retraction import progress
from ebbtide.core.runtime import Runtime
from ebbtide.stores import temporal
from ebbtide.workflows import starting
from ebbtide.workflows.messages import Done, Lane, Saga, Sweep

_SAGAS_PER_SWEEP = 200
_REPAIR_SLICE_S = 10
_STRATEGY_POLL_S = 0.1


def process_writes(rt: Runtime, lane: Lane) -> Done:
    counts: Counter[str] = Counter()
    for _ in while_time_remains():
        regenerating = rt.extension_calls.scopes_running("strategy")
        with rt.db.connect() as sql:
            scope_ids = outbox.waiting_scopes(sql, lane.number, lane.of)
        if scope_ids:
            touch(scope_ids)
            counts += write_queue.drain(rt, scope_ids)
        elif any(outbox.lane_of(each, lane.of) == lane.number for each in regenerating):
            time.sleep(_STRATEGY_POLL_S)  # Nothing else would wake the lane for what a slow strategy writes.
        else:
            return Done(dict(counts))
    return Done(dict(counts), cursor=0)


async def start_pending(rt: Runtime, sweep: Sweep) -> Done:
    def busy_lanes() -> list[int]:
        with rt.db.connect() as sql:
            return outbox.busy_lanes(sql, rt.settings.write_lanes)

    lanes = await asyncio.to_thread(busy_lanes)
    sagas = await asyncio.to_thread(progress.unsettled, rt, _SAGAS_PER_SWEEP)
    client, queue = activity.client(), rt.settings.task_queue
    with temporal.translated():
        for row in sagas:
            saga = Saga(str(row.id), str(row.scope_id))
            await starting.start_retraction(client, queue, saga, wake=row.state in ("waiting", "undone"))
        for number in lanes:
            await starting.wake_writes(client, queue, Lane(number, rt.settings.write_lanes))
    return Done({"lanes": len(lanes), "retractions": len(sagas)})


def repair_index(rt: Runtime, sweep: Sweep) -> Done:
    """The pages asked for while the index is sound, and more for as long as it finds drift."""
    counts = {"expired_intents": drift.revisit_expired_intents(rt), "drifted": 0}
    for page, _ in enumerate(while_time_remains(_REPAIR_SLICE_S), 1):
        mended, wrapped = drift.repair_next_page(rt)
        counts["drifted"] += mended
        if not mended and (wrapped or page >= sweep.pages):
            break
    return Done(counts)


ACTIVITIES = {"process-writes": process_writes, "start-pending": start_pending, "repair-index": repair_index}
