"""One step in some scopes: with an activity for the whole page, or with one for each scope."""

import asyncio
from collections import Counter
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError

from ebbtide.domain.report import PRUNE_NEEDS_APPROVAL
from ebbtide.workflows.messages import Done
from ebbtide.workflows.night_messages import Failed, Night, PageDone, PageStep, ScopeStep, Tally
from ebbtide.workflows.steps import step
from ebbtide.workflows.tallies import added, progress, unless_cancelled

# Few enough to leave a worker's connections and cores to writes and retractions.
SCOPES_AT_ONCE = 3
# Each slice adds the page's ids to the history, which Temporal ends at 50 MB.
_MAX_PAGE_HISTORY_BYTES = 20_000_000


async def whole_page(name: str, summary: str, night: Night) -> Tally:
    """No scope fails here. One that is not finished is put off, and all are if the activity itself fails."""
    assert night.now is not None
    page, tally = PageStep(night.scope_ids, night.now, night.allow_large_prune), Tally()
    patience = timedelta(seconds=night.patience_s)
    while workflow.info().get_current_history_size() < _MAX_PAGE_HISTORY_BYTES:
        try:
            done = await step(f"{name}-page", page, PageDone, summary, give_up_after=patience)
        except ActivityError as error:
            unless_cancelled(error)
            break
        done.counts.pop("put_off", None)
        tally = added(tally, Tally(counts=done.counts, put_off=done.put_off))
        if done.resume_at is None:
            return tally
        page = replace(page, scope_ids=without(page.scope_ids, done.put_off), start=done.resume_at)
    return added(tally, Tally(put_off=page.scope_ids))


def without(scope_ids: list[str], others: list[str]) -> list[str]:
    return sorted(set(scope_ids).difference(others))


async def each_scope(name: str, summary: str, night: Night) -> Tally:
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
