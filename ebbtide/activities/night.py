"""The activities of the night."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from uuid import UUID

import structlog
from temporalio import activity

from ebbtide.activities.common import touch, while_time_remains
from ebbtide.core import failures
from ebbtide.core.nightly import agenda, runs
from ebbtide.core.nightly.steps import STEPS
from ebbtide.core.nightly.visit import Pages, Visit
from ebbtide.core.runtime import Runtime
from ebbtide.domain.checks import Ids, Instant, checked
from ebbtide.domain.report import Failure
from ebbtide.workflows.messages import Done
from ebbtide.workflows.night_messages import Night, RunNote, ScopePage, ScopeStep, Visited

log = structlog.get_logger(__name__)

SCOPES_PER_PAGE = 50


def list_scopes(rt: Runtime, night: Night) -> ScopePage:
    now, after = _time(night.now), UUID(night.after) if night.after else None
    if night.scope_ids:
        named = sorted(checked("scope_ids", Ids, night.scope_ids))
        ids = [each for each in named if after is None or each > after][: SCOPES_PER_PAGE + 1]
    else:
        if after is None:
            info = activity.info()
            runs.begin(rt, info.workflow_run_id or "", info.workflow_type or "", info.workflow_id or "")
            if not night.only_failed:
                agenda.mark_due(rt, now)
        ids = agenda.page(rt, after, SCOPES_PER_PAGE + 1, failed=night.only_failed)
    return ScopePage([str(each) for each in ids[:SCOPES_PER_PAGE]], more=len(ids) > SCOPES_PER_PAGE)


def rest_scopes(rt: Runtime, visited: Visited) -> Done:
    ids = [UUID(each) for each in visited.scope_ids]
    touch(ids)
    runs.note(rt, ids, visited.steps, [Failure(**vars(each)) for each in visited.failures])
    failed, rested = {UUID(each.scope_id) for each in visited.failures}, 0
    for scope_id in set(ids) - failed:
        try:
            agenda.schedule_next(rt, scope_id, _time(visited.now))
            rested += 1
        except failures.OUTAGES:
            raise
        except Exception as error:  # The scope stays due, which is safe.
            log.warning("scope stays due", scope_id=str(scope_id), code=failures.code_of(error))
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


def _time(text: str | None) -> datetime:
    moment: datetime = checked("now", Instant, text)
    return moment


ACTIVITIES = {
    "list-scopes": list_scopes,
    "rest-scopes": rest_scopes,
    "record-run": record_run,
    **{name: _sliced(run) for name, run in STEPS.items()},
}
