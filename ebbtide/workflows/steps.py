"""How workflows call activities and show themselves. Every timeout and retry policy is here."""

from datetime import timedelta
from typing import TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy, SearchAttributeKey
from temporalio.exceptions import ApplicationError, FailureError

STEP = SearchAttributeKey.for_keyword("EbbtideStep")
SCOPE_ID = SearchAttributeKey.for_keyword("EbbtideScopeId")
OUTCOME = SearchAttributeKey.for_keyword("EbbtideOutcome")

# An activity with pages to do returns a cursor after this long, which keeps histories short.
SLICE_S = 15.0
# An outage is retried without end. The worker makes other errors final when there have been this many.
MAX_ATTEMPTS = 3
HEARTBEAT_S = 2.0
_HEARTBEAT_TIMEOUT = timedelta(seconds=10)
_ATTEMPT_TIMEOUT = timedelta(minutes=30)
_RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=10))

R = TypeVar("R")


async def step(
    name: str, argument: object, result: type[R], summary: str, *, give_up_after: timedelta | None = None
) -> R:
    """Run an activity to its end.

    A cancelled workflow waits for the activity, or a compensation could run before the write that it undoes.
    """
    outcome: R = await workflow.execute_activity(
        name,
        argument,
        result_type=result,
        summary=summary,
        start_to_close_timeout=_ATTEMPT_TIMEOUT,
        schedule_to_close_timeout=give_up_after,
        heartbeat_timeout=_HEARTBEAT_TIMEOUT,
        retry_policy=_RETRY,
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return outcome


def announce(name: str, scope_id: str | None = None) -> None:
    """Make the run findable in the UI by step and scope id."""
    scope = [SCOPE_ID.value_set(scope_id)] if scope_id else []
    workflow.upsert_search_attributes([STEP.value_set(name), *scope])


def conclude(outcome: str) -> None:
    workflow.upsert_search_attributes([OUTCOME.value_set(outcome)])


def error_code(error: BaseException) -> str:
    """The stable code under a failed activity or child workflow."""
    while isinstance(error, FailureError) and not isinstance(error, ApplicationError) and error.cause:
        error = error.cause
    return (error.type if isinstance(error, ApplicationError) else None) or type(error).__name__
