"""What `nightly` and its steps share: paging through the scopes, and failing only at the end."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError

from ebbtide.workflows import visits
from ebbtide.workflows.messages import Done, Sweep
from ebbtide.workflows.night_messages import SCOPES_ONE_BY_ONE, Night, RunNote, ScopePage, Tally, Visited
from ebbtide.workflows.steps import announce, conclude, step
from ebbtide.workflows.tallies import added, failure_of, progress, unless_cancelled

_BY_PAGE = "an-activity-for-a-page"
_MAX_HISTORY_EVENTS = 2_000
_MAX_HISTORY_BYTES = 4_000_000
_MAX_LISTED_FAILURES = 200
# Scopes that were put off wait until every page is done, unless there are this many.
_MAX_PUT_OFF = 500
_LAST_ID = "ffffffff-ffff-ffff-ffff-ffffffffffff"

Visit = Callable[[Night], Awaitable[Tally]]


async def make_rounds(night: Night, steps: Sequence[str], visit: Visit) -> Tally:
    """Have `visit` do `steps` for each page of scopes, and keep the record of it."""
    info, only = workflow.info(), night.scope_ids[0] if len(night.scope_ids) == 1 else None
    announce(info.workflow_type, only)
    rounds = _Rounds(replace(night, now=night.now or workflow.now().isoformat()), steps, visit)
    tally = await (rounds.by_page() if only is None and workflow.patched(_BY_PAGE) else rounds.one_by_one())
    error = await _scrub(night) if "prune" in steps else None
    error = error or (failure_of(tally) if tally.failed else None)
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
        if page.by_page and workflow.patched(_BY_PAGE):
            return await visits.whole_page(name, summary, page)
        return await visits.each_scope(name, summary, page)

    if not night.part_of_nightly:
        return await make_rounds(night, [name], visit)
    announce(name, night.scope_ids[0] if len(night.scope_ids) == 1 else None)
    tally = await visit(night)
    conclude("failed" if tally.failed else "completed")
    if tally.failed:
        raise failure_of(tally)
    return tally


class _Rounds:
    def __init__(self, night: Night, steps: Sequence[str], visit: Visit) -> None:
        self._night, self._tally = replace(night, so_far=Tally()), night.so_far
        self._steps, self._visit = list(steps), visit
        self._more, self._listing = True, asyncio.Lock()

    async def by_page(self) -> Tally:
        self._night = replace(self._night, by_page=True)
        while self._more or self._tally.put_off:
            if self._more and len(self._tally.put_off) < _MAX_PUT_OFF:
                first = await self._list()
                await asyncio.gather(self._lane(first), *(self._lane() for _ in range(first.at_once - 1)))
            else:
                waiting = sorted(set(self._tally.put_off))
                self._tally = replace(self._tally, put_off=waiting[SCOPES_ONE_BY_ONE:])
                await self._do(waiting[:SCOPES_ONE_BY_ONE], by_page=False)
            if (self._more or self._tally.put_off) and _history_is_long():
                self._continue_as_new()
        return self._tally

    async def one_by_one(self) -> Tally:
        """For a single scope, and for runs that began before an activity could take a page."""
        while self._more:
            await self._do((await self._list()).scope_ids, by_page=False)
            if self._more and workflow.info().get_current_history_length() > _MAX_HISTORY_EVENTS:
                self._continue_as_new()
        return self._tally

    async def _lane(self, first: ScopePage | None = None) -> None:
        """One page after another, beside the other lanes."""
        page = first or await self._next_page()
        while page:
            await self._do(page.scope_ids, by_page=True)
            page = await self._next_page()

    async def _next_page(self) -> ScopePage | None:
        async with self._listing:
            if not self._more or _history_is_long() or len(self._tally.put_off) >= _MAX_PUT_OFF:
                return None
            return await self._list()

    async def _list(self) -> ScopePage:
        page = await step("list-scopes", self._night, ScopePage, "List the next scopes that have work")
        self._more = page.more
        after = page.scope_ids[-1] if page.more else _LAST_ID
        self._night = replace(
            self._night, after=after, page_size=self._night.page_size or len(page.scope_ids)
        )
        if self._night.by_page:
            self._tally = added(self._tally, Tally(put_off=page.locked))
        return page

    async def _do(self, scope_ids: list[str], *, by_page: bool) -> None:
        if by_page:
            scope_ids = visits.without(scope_ids, self._tally.put_off)
        if not scope_ids:
            return
        done = await self._visit(replace(self._night, scope_ids=scope_ids, after=None, by_page=by_page))
        if finished := visits.without(scope_ids, done.put_off):
            assert self._night.now is not None
            visited = Visited(finished, self._night.now, self._steps, done.failures)
            await step("rest-scopes", visited, Done, "Record failures, and when each scope is next due")
        tally = added(self._tally, replace(done, scopes=len(finished)))
        self._tally = replace(tally, failures=tally.failures[:_MAX_LISTED_FAILURES])
        workflow.set_current_details(progress(self._tally))

    def _continue_as_new(self) -> None:
        conclude("continued")
        workflow.continue_as_new(replace(self._night, so_far=self._tally))


def _history_is_long() -> bool:
    info = workflow.info()
    return (
        info.get_current_history_length() > _MAX_HISTORY_EVENTS
        or info.get_current_history_size() > _MAX_HISTORY_BYTES
    )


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
