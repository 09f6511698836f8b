"""Assembling a Temporal worker from the workflows, the activities and a runtime."""

import asyncio
import inspect
import pkgutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, get_type_hints

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Interceptor, Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from ebbtide.activities import retraction, scrubbing, writes
from ebbtide.core.runtime import Runtime
from ebbtide.domain.extensions import Extensions
from ebbtide.errors import ConfigurationError
from ebbtide.workers.interceptor import Audited
from ebbtide.workflows.retract import Retract
from ebbtide.workflows.sweep import SweepWorkflow
from ebbtide.workflows.write import Write

WORKFLOWS: list[type] = [Write, SweepWorkflow, Retract]
ACTIVITIES: dict[str, Any] = {**writes.ACTIVITIES, **retraction.ACTIVITIES, **scrubbing.ACTIVITIES}

# More than the write lanes and the night can fill, so that a retraction always finds a free slot.
ACTIVITY_SLOTS = 32
DRAIN_TIMEOUT = timedelta(seconds=8)


def build(rt: Runtime, client: Client, interceptors: Sequence[Interceptor] = ()) -> Worker:
    # Payloads and timeouts have no state, and importing them anew for each run costs milliseconds.
    restrictions = SandboxRestrictions.default.with_passthrough_modules(
        "ebbtide.workflows.messages", "ebbtide.workflows.steps", "ebbtide.errors"
    )
    return Worker(
        client,
        task_queue=rt.settings.task_queue,
        workflows=WORKFLOWS,
        activities=[_bound(name, function, rt) for name, function in ACTIVITIES.items()],
        interceptors=[Audited(rt), *interceptors],
        workflow_runner=SandboxedWorkflowRunner(restrictions=restrictions),
        max_concurrent_activities=ACTIVITY_SLOTS + rt.settings.write_lanes,
        max_cached_workflows=200,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        graceful_shutdown_timeout=DRAIN_TIMEOUT,
    )


def extend(rt: Runtime, extensions: Extensions) -> None:
    """Give the runtime the application's sinks and strategies, beside the built-in strategies."""
    rt.extensions = replace(extensions, strategies={**extensions.strategies})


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


def _bound(name: str, function: Callable[[Runtime, Any], Any], rt: Runtime) -> Callable[..., Any]:
    async def run(payload: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(rt, payload)
        return await asyncio.to_thread(function, rt, payload)

    _, payload_type, result_type = get_type_hints(function).values()
    run.__annotations__ = {"payload": payload_type, "return": result_type}
    return activity.defn(name=name)(run)
