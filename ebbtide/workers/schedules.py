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
from ebbtide.workflows.steps import OUTCOME, SCOPE_ID, STEP

SWEEP_EVERY = timedelta(seconds=30)


async def install(client: Client, settings: Settings) -> None:
    queue = settings.task_queue
    spec = ScheduleSpec(intervals=[ScheduleIntervalSpec(SWEEP_EVERY)])
    await _put(client, queue, "sweep", Sweep(), spec, catch_up=SWEEP_EVERY)
    await client.get_schedule_handle(f"{queue}-sweep").trigger()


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
                f"Temporal would not add the Keyword search attribute {name}. Add it to the namespace yourself."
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
