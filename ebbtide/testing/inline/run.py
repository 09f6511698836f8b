"""One workflow, from its start to its result: its activities with their retries, and its children."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any, get_type_hints
from uuid import uuid4

from temporalio.api.enums.v1 import TimeoutType
from temporalio.api.failure.v1 import (
    ActivityFailureInfo,
    ChildWorkflowExecutionFailureInfo,
    Failure,
    TimeoutFailureInfo,
)
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError, FailureError
from temporalio.testing import ActivityEnvironment
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput

from ebbtide.testing.inline import definitions, payloads, workflow
from ebbtide.workers import wiring
from ebbtide.workers.interceptor import Audited
from ebbtide.workflows.steps import MAX_ATTEMPTS

if TYPE_CHECKING:
    from ebbtide.testing.inline.engine import Engine

_TIMED_OUT = TimeoutFailureInfo(timeout_type=TimeoutType.TIMEOUT_TYPE_SCHEDULE_TO_CLOSE)


@dataclass(eq=False)
class Retry:
    last_failure: Failure


class _Innermost(ActivityInboundInterceptor):
    def __init__(self) -> None:
        pass

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        return await input.fn(*input.args)


class Run:
    """It is also what `workflow.info()` gives."""

    def __init__(self, engine: "Engine", name: str, argument: object, workflow_id: str) -> None:
        self.engine, self.workflow_type, self.workflow_id = engine, name, workflow_id
        self.retries: list[Retry] = []
        self._begin(argument)
        self.first_execution_run_id = self.run_id

    def _begin(self, argument: object) -> None:
        cls: Any = definitions.workflows()[self.workflow_type]
        self.run_id, self._activity_ids = str(uuid4()), count(1)
        self._argument = payloads.passed(argument, _input_type(cls.run))
        self.instance = cls(self._argument) if hasattr(cls.__init__, "takes_input") else cls()

    def get_current_history_length(self) -> int:
        """There is no history to keep short."""
        return 0

    get_current_history_size = get_current_history_length

    async def execute(self) -> Any:
        workflow.current.set(self)
        while True:
            try:
                return await self.instance.run(self._argument)
            except workflow.ContinueAsNew as again:
                self._begin(again.args[0])

    async def execute_child(
        self, name: str, argument: object, *, id: str, result_type: type | None = None, **_: object
    ) -> Any:
        try:
            child = asyncio.create_task(Run(self.engine, name, argument, id).execute())
            return payloads.passed(await child, result_type)
        except FailureError as error:
            failed = ChildWorkflowExecutionFailureInfo()
            failure = Failure(child_workflow_execution_failure_info=failed, cause=payloads.written(error))
        raise payloads.read(failure)

    async def execute_activity(
        self,
        name: str,
        argument: object,
        *,
        result_type: type,
        retry_policy: RetryPolicy,
        schedule_to_close_timeout: timedelta | None = None,
        **_: object,
    ) -> Any:
        rt, environment = self.engine.rt, ActivityEnvironment(self.engine.client)
        activity, began, pause = wiring.bound(name, rt), rt.clock(), retry_policy.initial_interval
        payload = payloads.passed(argument, activity.__annotations__["payload"])
        call = ExecuteActivityInput(activity, [payload], None, {})
        environment.info = replace(
            environment.info,
            workflow_id=self.workflow_id,
            workflow_run_id=self.run_id,
            workflow_type=self.workflow_type,
            activity_type=name,
            activity_id=str(next(self._activity_ids)),
        )

        def keep(*details: object) -> None:
            environment.info = replace(environment.info, heartbeat_details=details)

        environment.on_heartbeat = keep
        while True:
            attempt = Audited(rt).intercept_activity(_Innermost()).execute_activity
            try:
                with self.engine.loop.working():
                    return payloads.passed(await environment.run(attempt, call), result_type)
            except ApplicationError as error:
                failure = payloads.written(error)
            if failure.application_failure_info.non_retryable:
                raise _activity_error(failure)
            # At once while a failure may prove final, so that the call which began this returns with its outcome.
            if environment.info.attempt >= MAX_ATTEMPTS:
                await self._back_off(failure, pause)
                pause = min(pause * retry_policy.backoff_coefficient, retry_policy.maximum_interval or pause)
            if schedule_to_close_timeout and rt.clock() - began > schedule_to_close_timeout:
                raise _activity_error(Failure(timeout_failure_info=_TIMED_OUT, cause=failure))
            environment.info = replace(environment.info, attempt=environment.info.attempt + 1)

    async def _back_off(self, failure: Failure, pause: timedelta) -> None:
        self.retries.append(retry := Retry(failure))
        await workflow.sleep(pause)
        self.retries.remove(retry)


def _activity_error(cause: Failure) -> BaseException:
    return payloads.read(Failure(activity_failure_info=ActivityFailureInfo(), cause=cause))


@cache
def _input_type(method: Callable[..., Any]) -> Any:
    return next(iter(get_type_hints(method).values()))
