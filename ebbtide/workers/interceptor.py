"""What surrounds every activity attempt: heartbeats, the audit row, and errors stripped of content."""

import asyncio
import time
from contextlib import suppress
from typing import Any
from uuid import UUID

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from ebbtide.activities.common import touched
from ebbtide.core import failures
from ebbtide.core.extension_calls import Hung
from ebbtide.core.ops import audit
from ebbtide.core.retraction import ledger_replay
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import reading
from ebbtide.errors import EbbtideError
from ebbtide.workflows.steps import HEARTBEAT_S, MAX_ATTEMPTS

log = structlog.get_logger(__name__)


class Audited(Interceptor):
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Attempt(next, self._rt)


class _Attempt(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, rt: Runtime) -> None:
        super().__init__(next)
        self._rt = rt

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info = activity.info()
        scope_id = getattr(input.args[0], "scope_id", None)
        touched.set({UUID(scope_id)} if scope_id else set())
        structlog.contextvars.bind_contextvars(
            workflow_id=info.workflow_id,
            run_id=info.workflow_run_id,
            activity=info.activity_type,
            attempt=info.attempt,
        )
        # Attempts lost to an outage do not count, so the others are handed on in the heartbeat.
        failed = int(info.heartbeat_details[0]) if info.heartbeat_details else 0
        work = asyncio.create_task(self._audited(input))
        cancelled = False
        while not work.done():
            try:
                await asyncio.wait([work], timeout=HEARTBEAT_S)
            except asyncio.CancelledError:
                # The thread cannot be stopped, so the attempt is not over until it is.
                cancelled = True
            if not work.done():
                activity.heartbeat(failed)
        failure = work.exception()
        if cancelled:
            raise asyncio.CancelledError
        if failure is not None:
            if counted := not isinstance(failure, failures.OUTAGES):
                activity.heartbeat(failed + 1)
            raise _stripped(failure, isinstance(failure, Hung) or (counted and failed + 1 >= MAX_ATTEMPTS))
        return work.result()

    async def _audited(self, input: ExecuteActivityInput) -> Any:
        started = time.monotonic()
        try:
            await asyncio.to_thread(ledger_replay.catch_up, self._rt)
            result = await self.next.execute_activity(input)
        except Exception as error:
            code = failures.code_of(error)
            log.warning("activity failed", code=code, origin=failures.origin_of(error))
            with suppress(EbbtideError):  # The next attempt to report writes this one down as lost.
                await asyncio.to_thread(self._record, started, {}, code)
            raise
        counts = getattr(result, "counts", {})
        await asyncio.to_thread(self._record, started, counts, None)
        if self._rt.settings.log_level == "debug":  # In an application's tests, structlog filters nothing.
            log.debug("activity done", **counts)
        return result

    def _record(self, started: float, counts: dict[str, int], code: str | None) -> None:
        info, scope_ids = activity.info(), sorted(touched.get())
        policy = self._rt.policies.default
        if len(scope_ids) == 1:
            with reading(self._rt, scope_ids[0]) as view:
                policy = view.policy
        attempt = audit.Attempt(
            workflow_id=info.workflow_id or "",
            run_id=info.workflow_run_id or "",
            activity_id=info.activity_id,
            activity=info.activity_type,
            attempt=info.attempt,
            scope_ids=scope_ids,
            policy_version=policy.version,
            outcome="ok" if code is None else "failed",
            error_code=code,
            duration_ms=round((time.monotonic() - started) * 1000),
            counts=counts,
        )
        audit.append(self._rt, attempt)


def _stripped(error: BaseException, final: bool) -> ApplicationError:
    """A new error with no cause attached: Temporal keeps messages in plain text, even of deleted runs."""
    origin = failures.origin_of(error)
    message = str(error) if failures.raised_by_us(error) else f"{type(error).__name__} at {origin}"
    return ApplicationError(message, type=failures.code_of(error), non_retryable=final)
