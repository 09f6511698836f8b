"""Adding up what the night has done, and reporting what it could not do."""

from collections import Counter

from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

from ebbtide.domain.report import PRUNE_NEEDS_APPROVAL
from ebbtide.workflows.night_messages import Tally
from ebbtide.workflows.steps import error_code

_FAILURES_IN_MESSAGE = 10


def added(one: Tally, other: Tally) -> Tally:
    counts = dict(Counter(one.counts) + Counter(other.counts))
    failures, put_off = one.failures + other.failures, one.put_off + other.put_off
    return Tally(one.scopes + other.scopes, counts, one.failed + other.failed, failures, put_off)


def progress(tally: Tally) -> str:
    figures = {"scopes": tally.scopes, **tally.counts, "failed": tally.failed}
    return ", ".join(f"{name}: {count}" for name, count in figures.items())


def unless_cancelled(error: ActivityError) -> str:
    if isinstance(error.cause, CancelledError):
        raise error
    return error_code(error)


def failure_of(tally: Tally) -> ApplicationError:
    """Its type is the failures' code where they share one."""
    codes = {each.code for each in tally.failures}
    listed = "; ".join(
        f"{each.step} in scope {each.scope_id}: {each.code}" for each in tally.failures[:_FAILURES_IN_MESSAGE]
    )
    advice = "Mend the cause, then run `ebbtide maintain --failed`."
    if PRUNE_NEEDS_APPROVAL in codes:
        advice += " To let a large prune go ahead, add `--allow-large-prune`."
    code = codes.pop() if len(codes) == 1 else "scopes-failed"
    return ApplicationError(
        f"{tally.failed} failed ({listed}). {advice}", tally, type=code, non_retryable=True
    )
