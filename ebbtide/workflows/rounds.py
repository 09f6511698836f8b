"""What `nightly` and its steps share: paging through the scopes, and failing only at the end."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

from ebbtide.domain.report import PRUNE_NEEDS_APPROVAL
from ebbtide.workflows.messages import Done, Sweep
from ebbtide.workflows.night_messages import (
    Failed,
    Night,
    RunNote,
    ScopePage,
    ScopeStep,
    Tally,
    Visited,
)
from ebbtide.workflows.steps import announce, conclude, error_code, step

# Few enough to leave a worker's connections and cores to writes and retractions.
SCOPES_AT_ONCE = 3
_MAX_HISTORY_EVENTS = 2_000
_MAX_LISTED_FAILURES = 200
_FAILURES_IN_MESSAGE = 10

Visit = Callable[[Night], Awaitable[Tally]]


async def make_rounds(night: Night, steps: Sequence[str], visit: Visit) -> Tally:
    """Have `visit` do `steps` for each page of scopes, and keep the record of it."""
    info = workflow.info()
    announce(info.workflow_type, night.scope_ids[0] if len(night.scope_ids) == 1 else None)
    now = night.now or workflow.now().isoformat()
    night, tally = replace(night, now=now), night.so_far
    while True:
        page = await step("list-scopes", night, ScopePage, "List the next scopes that have work")
        if page.scope_ids:
            done = await visit(replace(night, scope_ids=page.scope_ids, after=None, so_far=Tally()))
            visited = Visited(page.scope_ids, now, list(steps), done.failures)
            await step("rest-scopes", visited, Done, "Record failures, and when each scope is next due")
            tally = added(tally, replace(done, scopes=len(page.scope_ids)))
            tally = replace(tally, failures=tally.failures[:_MAX_LISTED_FAILURES])
            workflow.set_current_details(progress(tally))
        if not page.more:
            break
        night = replace(night, after=page.scope_ids[-1])
        if workflow.info().get_current_history_length() > _MAX_HISTORY_EVENTS:
            conclude("continued")
            workflow.continue_as_new(replace(night, so_far=tally))
    error = await _scrub(night) if "prune" in steps else None
    error = error or (_failure(tally) if tally.failed else None)
    outcome = "failed" if error else "completed"
    if not night.scope_ids:
        await step("record-run", RunNote(info.first_execution_run_id, outcome, tally), Done, "Record the run")
    conclude(outcome)
    if error:
        raise error
    return tally


async def run_step(name: str, summary: str, night: Night) -> Tally:
    """The body of a step's workflow. Under `nightly` it does one page, and leaves the rest to its parent."""

    async def visit(page: Night) -> Tally:
        return await _each_scope(name, summary, page)

    if not night.part_of_nightly:
        return await make_rounds(night, [name], visit)
    announce(name, night.scope_ids[0] if len(night.scope_ids) == 1 else None)
    tally = await visit(night)
    conclude("failed" if tally.failed else "completed")
    if tally.failed:
        raise _failure(tally)
    return tally


def added(one: Tally, other: Tally) -> Tally:
    counts = dict(Counter(one.counts) + Counter(other.counts))
    return Tally(one.scopes + other.scopes, counts, one.failed + other.failed, one.failures + other.failures)


def progress(tally: Tally) -> str:
    figures = {"scopes": tally.scopes, **tally.counts, "failed": tally.failed}
    return ", ".join(f"{name}: {count}" for name, count in figures.items())


def unless_cancelled(error: ActivityError) -> str:
    if isinstance(error.cause, CancelledError):
        raise error
    return error_code(error)


async def _each_scope(name: str, summary: str, night: Night) -> Tally:
    assert night.now is not None
    now, waiting, tally = night.now, iter(night.scope_ids), Tally()

    async def work() -> None:
        nonlocal tally
        for scope_id in waiting:
            done = await _one_scope(name, summary, ScopeStep(scope_id, now, night.allow_large_prune), night)
            tally = added(tally, done)
            workflow.set_current_details(f"Of {len(night.scope_ids)} {progress(tally)}")

    await asyncio.gather(*(work() for _ in range(SCOPES_AT_ONCE)))
    return tally


async def _one_scope(name: str, summary: str, scope: ScopeStep, night: Night) -> Tally:
    counts: Counter[str] = Counter()
    patience, code = timedelta(seconds=night.patience_s), None
    try:
        while True:
            done = await step(name, scope, Done, f"{summary} in {scope.scope_id}", give_up_after=patience)
            counts.update(done.counts)
            if done.cursor is None:
                break
    except ActivityError as error:
        code = unless_cancelled(error)
    if counts.pop("withheld", 0):
        code = code or PRUNE_NEEDS_APPROVAL
    failures = [Failed(scope.scope_id, name, code)] if code else []
    return Tally(1, dict(counts), len(failures), failures)


async def _scrub(night: Night) -> ApplicationError | None:
    patience = timedelta(seconds=night.patience_s)
    try:
        await step(
            "scrub", Sweep(), Done, "Remove erased bytes from the stores' files", give_up_after=patience
        )
    except ActivityError as error:
        advice = "The scrub failed. Mend the cause, then run `ebbtide scrub`."
        return ApplicationError(advice, type=unless_cancelled(error), non_retryable=True)
    return None


def _failure(tally: Tally) -> ApplicationError:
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
