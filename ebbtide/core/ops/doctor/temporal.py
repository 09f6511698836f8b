"""Temporal: its version, the namespace with its search attributes and schedules, and the workers."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ebbtide.core.ops.doctor.findings import Examination, Verdict, failure, ok, warning
from ebbtide.errors import Unavailable
from ebbtide.settings import Settings

if TYPE_CHECKING:
    from temporalio.client import Client

_PATIENCE_S = 20


def examine(exam: Examination, settings: Settings, search_attributes: Sequence[str]) -> None:
    def run(name: str, check: Callable[..., Awaitable[Verdict]], *arguments: Any, needs: str | None) -> None:
        exam.run("temporal", name, lambda: asyncio.run(_asking(settings, check, arguments)), needs=needs)

    run("connection", _connection, needs=None)
    then = partial(run, needs="temporal connection")
    then("search attributes", _search_attributes, search_attributes)
    then("schedules", _schedules, settings)
    then("workers", _workers, settings.task_queue)


async def _asking(settings: Settings, check: Callable[..., Awaitable[Verdict]], arguments: Any) -> Verdict:
    from ebbtide.stores import temporal

    try:
        async with asyncio.timeout(_PATIENCE_S):
            client = await temporal.connect(settings)
            with temporal.translated():
                return await check(client, *arguments)
    except TimeoutError:
        raise Unavailable("Temporal", f"It took over {_PATIENCE_S} s. Check EBBTIDE_TEMPORAL_URL.") from None


async def _connection(client: "Client") -> Verdict:
    from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, GetSystemInfoRequest

    await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
    server = await client.workflow_service.get_system_info(GetSystemInfoRequest())
    named = f"Temporal {server.server_version}".strip()
    if not server.capabilities.supports_schedules:
        return failure(f"{named} has no schedules.", "Upgrade it.")
    return ok(f"{named}, which has the namespace.")


async def _search_attributes(client: "Client", names: Sequence[str]) -> Verdict:
    from temporalio.service import RPCError, RPCStatusCode

    missing = []
    for name in names:
        try:
            await client.count_workflows(f"{name} = 'any'")
        except RPCError as error:
            if error.status != RPCStatusCode.INVALID_ARGUMENT:
                raise
            missing.append(name)
    if missing:
        return warning(
            f"The namespace lacks {', '.join(missing)}.",
            "A worker adds them if it may. Where it may not, as on Temporal Cloud, add them as Keyword.",
        )
    return ok("The namespace has them all.")


async def _schedules(client: "Client", settings: Settings) -> Verdict:
    from temporalio.service import RPCError, RPCStatusCode

    for workflow in ("sweep", "nightly", *(["prune"] if settings.prune_cron else [])):
        name = f"{settings.task_queue}-{workflow}"
        try:
            found = await client.get_schedule_handle(name).describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return warning(f"There is no schedule {name}.", "Start `ebbtide worker`, which makes it.")
        if found.schedule.state.paused:
            return warning(f"{name} is paused.", f"Run `temporal schedule toggle --unpause -s {name}`.")
    return ok("They are there, and none is paused.")


async def _workers(client: "Client", queue: str) -> Verdict:
    from ebbtide.stores.temporal import count_workers

    if count := await count_workers(client, queue):
        return ok(f"{count} on the task queue {queue}.")
    return warning(f"None polls the task queue {queue}.", "Start `ebbtide worker`, with these settings.")
