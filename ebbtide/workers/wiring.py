"""Assembling a Temporal worker from the workflows, the activities and a runtime."""

import asyncio
import inspect
import pkgutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from datetime import timedelta
from typing import Any, get_type_hints

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Interceptor, Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from ebbtide.activities import night, reindexing, retraction, scrubbing, writes
from ebbtide.core.nightly import composing
from ebbtide.core.runtime import Runtime
from ebbtide.domain.extensions import Extensions
from ebbtide.errors import ConfigurationError
from ebbtide.workers.interceptor import Audited
from ebbtide.workflows.demote import Demote
from ebbtide.workflows.nightly import Nightly
from ebbtide.workflows.prune import Prune
from ebbtide.workflows.reindex import ReindexWorkflow
from ebbtide.workflows.retract import Retract
from ebbtide.workflows.soft_delete import SoftDelete
from ebbtide.workflows.summarize import Summarize
from ebbtide.workflows.sweep import SweepWorkflow
from ebbtide.workflows.write import Write

WORKFLOWS: list[type] = [
    Write,
    SweepWorkflow,
    Retract,
    Nightly,
    Summarize,
    Demote,
    SoftDelete,
    Prune,
    ReindexWorkflow,
]
ACTIVITIES: dict[str, Any] = {
    **writes.ACTIVITIES,
    **night.ACTIVITIES,
    **retraction.ACTIVITIES,
    **scrubbing.ACTIVITIES,
    **reindexing.ACTIVITIES,
}

# More than the write lanes and the night can fill, so that a retraction always finds a free slot.
ACTIVITY_SLOTS = 32
DRAIN_TIMEOUT = timedelta(seconds=8)


def build(rt: Runtime, client: Client, interceptors: Sequence[Interceptor] = ()) -> Worker:
    # Payloads and timeouts have no state, and importing them anew for each run costs milliseconds.
    restrictions = SandboxRestrictions.default.with_passthrough_modules(
        "ebbtide.workflows.messages",
        "ebbtide.workflows.steps",
        "ebbtide.errors",
        "ebbtide.workflows.night_messages",
        "ebbtide.workflows.rounds",
        "ebbtide.workflows.tallies",
        "ebbtide.workflows.visits",
    )
    return Worker(
        client,
        task_queue=rt.settings.task_queue,
        workflows=WORKFLOWS,
        activities=[bound(name, rt) for name in ACTIVITIES],
        interceptors=[Audited(rt), *interceptors],
        workflow_runner=SandboxedWorkflowRunner(restrictions=restrictions),
        max_concurrent_activities=ACTIVITY_SLOTS + rt.settings.write_lanes,
        max_cached_workflows=200,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        graceful_shutdown_timeout=DRAIN_TIMEOUT,
    )


def extend(rt: Runtime, extensions: Extensions) -> None:
    """Give the runtime the application's sinks and strategies, beside the built-in strategies."""
    rt.extensions = replace(extensions, strategies={**composing.strategies(rt), **extensions.strategies})


def load_extensions(spec: str | None) -> Extensions:
    """`spec` is `module:attribute`, importable from the worker's working directory."""
    if spec is None:
        return Extensions()
    sys.path.append("")
    try:
        found = pkgutil.resolve_name(spec)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigurationError(f"EBBTIDE_EXTENSIONS cannot be imported: {error}.") from None
    if not isinstance(found, Extensions):
        raise ConfigurationError(
            "EBBTIDE_EXTENSIONS must name an ebbtide.Extensions, as in my_app.memory:extensions."
        )
    return found


def bound(name: str, rt: Runtime) -> Callable[..., Any]:
    """The activity of this name as Temporal calls it, with its payload alone."""
    function = ACTIVITIES[name]

    async def run(payload: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(rt, payload)
        return await asyncio.to_thread(call, payload)

    def call(payload: Any) -> Any:
        try:
            return function(rt, payload)
        except (StopIteration, CancelledError) as error:
            # From a sink. asyncio would hang on the one, and take the other for the attempt's cancellation.
            raise RuntimeError().with_traceback(error.__traceback__) from None

    _, payload_type, result_type = get_type_hints(function).values()
    run.__annotations__ = {"payload": payload_type, "return": result_type}
    return activity.defn(name=name)(run)
