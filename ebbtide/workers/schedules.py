"""Temporal Schedules and search attributes, brought in line with the settings at each worker's start."""

from datetime import timedelta

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
    ScheduleUpdateInput,
)
from temporalio.service import RPCError, RPCStatusCode

from ebbtide.errors import ConfigurationError
from ebbtide.settings import Settings
from ebbtide.workflows.messages import Sweep
from ebbtide.workflows.night_messages import Night
from ebbtide.workflows.steps import OUTCOME, SCOPE_ID, STEP

# Temporal Cloud bills seven actions for each. Waiting work does not wait for it: see watch.py.
SWEEP_EVERY = timedelta(minutes=10)
_PAGES_PER_SWEEP = 20
# A night that Temporal missed is made up for, but not a year of them.
_NIGHT_CATCH_UP = timedelta(hours=23)


async def install(client: Client, settings: Settings) -> None:
    queue = settings.task_queue
    spec = ScheduleSpec(intervals=[ScheduleIntervalSpec(SWEEP_EVERY)])
    await _put(client, queue, "sweep", Sweep(pages=_PAGES_PER_SWEEP), spec, catch_up=SWEEP_EVERY)
    await client.get_schedule_handle(f"{queue}-sweep").trigger()
    night = Night(skip_prune=settings.prune_cron is not None)
    await _put_cron(client, settings, "nightly", night, settings.nightly_cron)
    if settings.prune_cron is not None:
        await _put_cron(client, settings, "prune", Night(), settings.prune_cron)
        return
    try:
        await client.get_schedule_handle(f"{queue}-prune").delete()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise


async def register_search_attributes(client: Client) -> None:
    for key in (STEP, SCOPE_ID, OUTCOME):
        try:
            await client.count_workflows(f"{key.name} = 'any'")
        except RPCError as error:
            if error.status != RPCStatusCode.INVALID_ARGUMENT:
                raise
            await _add_search_attribute(client, key.name)


async def _add_search_attribute(client: Client, name: str) -> None:
    keyword = {name: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD}
    try:
        await client.operator_service.add_search_attributes(
            AddSearchAttributesRequest(namespace=client.namespace, search_attributes=keyword)
        )
    except RPCError as error:
        if error.status != RPCStatusCode.ALREADY_EXISTS:
            raise ConfigurationError(
                f"Temporal would not add the Keyword search attribute {name}. Add it yourself."
            ) from None


async def _put_cron(client: Client, settings: Settings, workflow: str, night: Night, cron: str) -> None:
    spec = ScheduleSpec(cron_expressions=[cron], time_zone_name=settings.timezone)
    try:
        await _put(client, settings.task_queue, workflow, night, spec, catch_up=_NIGHT_CATCH_UP)
    except RPCError as error:
        if error.status != RPCStatusCode.INVALID_ARGUMENT:
            raise
        raise ConfigurationError(
            f"Temporal refused the {workflow} schedule: {error.message}. "
            f"EBBTIDE_{workflow.upper()}_CRON must look like '0 3 * * *', "
            "and EBBTIDE_TIMEZONE like 'Europe/Oslo'."
        ) from None


async def _put(
    client: Client, queue: str, workflow: str, argument: object, spec: ScheduleSpec, catch_up: timedelta
) -> None:
    """Create the schedule, or update it in place, which keeps an operator's pause."""
    name = f"{queue}-{workflow}"
    action = ScheduleActionStartWorkflow(workflow, argument, id=name, task_queue=queue)
    policy = SchedulePolicy(catchup_window=catch_up)

    def update(current: ScheduleUpdateInput) -> ScheduleUpdate:
        return ScheduleUpdate(Schedule(action, spec, policy, current.description.schedule.state))

    try:
        await client.create_schedule(name, Schedule(action, spec, policy))
    except ScheduleAlreadyRunningError:
        await client.get_schedule_handle(name).update(update)
