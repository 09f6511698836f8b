"""The activities of the night."""

import math
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from uuid import UUID

from temporalio import activity

from ebbtide.activities.common import touch, while_time_remains
from ebbtide.core.nightly import agenda, paging, runs
from ebbtide.core.nightly.steps import STEPS
from ebbtide.core.nightly.visit import Pages, Visit
from ebbtide.core.runtime import Runtime
from ebbtide.domain.checks import Ids, Instant, checked
from ebbtide.domain.report import Failure
from ebbtide.workflows.messages import Done
from ebbtide.workflows.night_messages import (
    SCOPES_ONE_BY_ONE,
    Night,
    PageDone,
    PageStep,
    Place,
    RunNote,
    ScopePage,
    ScopeStep,
    Visited,
)

SCOPES_PER_PAGE = 500
# With few scopes due, pages are made smaller so that all lanes have one. Not below this: a page costs workflows.
_MIN_SCOPES_PER_PAGE = 20
_MAX_LOCKED_SCOPES = 500


def list_scopes(rt: Runtime, night: Night) -> ScopePage:
    now, after = _time(night.now), UUID(night.after) if night.after else None
    at_once, locked = rt.settings.nightly_concurrency, []
    size = min(night.page_size or 0, SCOPES_PER_PAGE) if night.by_page else SCOPES_ONE_BY_ONE
    most = size or SCOPES_PER_PAGE * at_once
    if night.scope_ids:
        named = sorted(set(checked("scope_ids", Ids, night.scope_ids)))
        ids = [each for each in named if after is None or each > after][: most + 1]
    else:
        if after is None:
            info = activity.info()
            runs.begin(rt, info.workflow_run_id or "", info.workflow_type or "", info.workflow_id or "")
            if not night.only_failed:
                locked = [str(each) for each in agenda.mark_due(rt, now)[:_MAX_LOCKED_SCOPES]]
        ids = agenda.page(rt, after, most + 1, failed=night.only_failed)
    size = size or min(SCOPES_PER_PAGE, max(_MIN_SCOPES_PER_PAGE, math.ceil(len(ids) / at_once)))
    return ScopePage([str(each) for each in ids[:size]], len(ids) > size, at_once, locked)


def rest_scopes(rt: Runtime, visited: Visited) -> Done:
    ids = [UUID(each) for each in visited.scope_ids]
    touch(ids)
    runs.note(rt, ids, visited.steps, [Failure(**vars(each)) for each in visited.failures])
    failed = {UUID(each.scope_id) for each in visited.failures}
    rested = agenda.schedule_page(rt, set(ids) - failed, _time(visited.now))
    return Done({"rested": rested, "failed": len(failed)})


def record_run(rt: Runtime, note: RunNote) -> Done:
    runs.finish(rt, note.run_id, note.outcome, note.tally.scopes, note.tally.counts)
    return Done({"scopes": note.tally.scopes, "failed": note.tally.failed})


def _sliced(run: Callable[[Visit], Pages]) -> Callable[[Runtime, ScopeStep], Done]:
    def work(rt: Runtime, scope: ScopeStep) -> Done:
        pages = run(Visit(rt, UUID(scope.scope_id), _time(scope.now), scope.allow_large_prune))
        counts: Counter[str] = Counter()
        for _ in while_time_remains():
            page = next(pages, None)
            counts.update(page)
            # `withheld` comes last and is no progress, so a new slice would only end there again.
            if page is None or "withheld" in page:
                return Done(dict(+counts))
        return Done(dict(+counts), cursor=0)

    return work


def _paged(name: str) -> Callable[[Runtime, PageStep], PageDone]:
    def work(rt: Runtime, page: PageStep) -> PageDone:
        done = paging.run(
            rt,
            name,
            [UUID(each) for each in page.scope_ids],
            _time(page.now),
            while_time_remains(),
            allow_large_prune=page.allow_large_prune,
            start=(page.start.chore, UUID(page.start.scope)) if page.start else paging.START,
        )
        touch(done.visited)
        done.counts["put_off"] = len(done.put_off)
        place = Place(done.resume_at[0], str(done.resume_at[1])) if done.resume_at else None
        return PageDone(dict(+done.counts), sorted(map(str, done.put_off)), place)

    return work


def _time(text: str | None) -> datetime:
    moment: datetime = checked("now", Instant, text)
    return moment


ACTIVITIES = {
    "list-scopes": list_scopes,
    "rest-scopes": rest_scopes,
    "record-run": record_run,
    **{name: _sliced(run) for name, run in STEPS.items()},
    **{f"{name}-page": _paged(name) for name in STEPS},
}
