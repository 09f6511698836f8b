"""One step for a page of scopes: each of its chores in turn, and only in the scopes that need it.

A scope that fails, stays locked or has very much to do is put off, so that the others do not wait for it.
The caller then visits it alone.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from ebbtide.core import failures
from ebbtide.core.log import Log
from ebbtide.core.nightly.steps import CHORES
from ebbtide.core.nightly.survey import Chore, Survey
from ebbtide.core.nightly.visit import BRIEF_WAIT_MS, Visit
from ebbtide.core.runtime import Runtime

log = Log(__name__)

# The number of a chore, and the lowest id of the scopes that it has yet to be done in.
Place = tuple[int, UUID]
START: Place = (0, UUID(int=0))


@dataclass
class Slice:
    """What was done until the time ran out. `resume_at` is None once the page is finished."""

    counts: Counter[str] = field(default_factory=Counter)
    visited: set[UUID] = field(default_factory=set)
    put_off: set[UUID] = field(default_factory=set)
    resume_at: Place | None = None


def run(
    rt: Runtime,
    step: str,
    scope_ids: Sequence[UUID],
    now: datetime,
    time_left: Iterator[None],
    *,
    allow_large_prune: bool = False,
    start: Place = START,
) -> Slice:
    """Work for as long as `time_left` yields. However soon that ends, one scope is finished or put off."""
    survey, done = Survey(rt, scope_ids, now), Slice()
    for number, chore in list(enumerate(CHORES[step]))[start[0] :]:
        # Asked only now, since the chores before it may have made work for it.
        for scope_id in sorted(chore.needed_in(survey) - done.put_off):
            if (number, scope_id) < start:
                continue
            first = not done.visited
            done.visited.add(scope_id)
            visit = Visit(rt, scope_id, now, allow_large_prune, wait_ms=BRIEF_WAIT_MS)
            if not _in_time(chore, visit, scope_id, time_left, done):
                if first:
                    done.put_off.add(scope_id)
                done.resume_at = (number, scope_id)
                return done
    return done


def _in_time(chore: Chore, visit: Visit, scope_id: UUID, time_left: Iterator[None], done: Slice) -> bool:
    pages = chore.run(visit)
    for _ in time_left:
        try:
            counts = next(pages, None)
        except Exception as error:  # Its visit alone waits out an outage, tries again and reports.
            code, origin = failures.code_of(error), failures.origin_of(error)
            log.warning("scope put off", scope_id=str(scope_id), code=code, origin=origin)
            done.put_off.add(scope_id)
            return True
        if counts is None:
            return True
        if "withheld" in counts:
            done.put_off.add(scope_id)
            return True
        done.counts.update(counts)
    return False
