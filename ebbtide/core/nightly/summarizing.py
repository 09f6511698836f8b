"""Summarizing the episodes that are new since the last night, by session, day and topic."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any
from uuid import UUID

from ebbtide.core.memories import read, states, write
from ebbtide.core.nightly import composing
from ebbtide.core.nightly.rules import topics
from ebbtide.core.nightly.survey import Chore, finds
from ebbtide.core.nightly.visit import PAGE, Pages, Visit, too_old
from ebbtide.core.scopes import View
from ebbtide.domain import zones
from ebbtide.domain.checks import validated
from ebbtide.domain.draft import Draft
from ebbtide.domain.records import Memory
from ebbtide.domain.strategies import SUMMARY
from ebbtide.errors import Unavailable

_NEIGHBOURS = 200
# This many late episodes get a summary of their own. Fewer join an earlier one.
_STAND_ALONE = 10
_MAX_TRIES = 5

# What was derived, or has a lifetime that a summary would outlast, is no input. An episode is covered
# by a summary in any state, a tombstone included, so that a retracted one is never written again.
_EPISODES = f"""
SELECT m.id, m.seq, coalesce(m.group_id, m.id) AS said, s.covered, s.current
FROM visible m, LATERAL (
    SELECT count(*) > 0 AS covered, (array_agg(s.id) FILTER (
        WHERE s.status = 'active' AND NOT s.stale AND s.deleted_at IS NULL
          AND EXISTS (SELECT FROM visible WHERE id = s.id)))[1] AS current
    FROM edge e, LATERAL (SELECT * FROM memory WHERE id = e.memory_id OFFSET 0) s
    WHERE e.source_id = m.id AND {read.made_by("s", SUMMARY)}) s
WHERE m.id = ANY(%(ids)s) AND m.turn IS NOT NULL AND m.roots = ARRAY[m.seq] AND m.status = 'active'
  AND m.deleted_at IS NULL AND m.expires_at IS NULL
  AND (m.valid_from > %(too_old)s OR %(too_old)s::timestamptz IS NULL)
ORDER BY m.seq
"""
_TURNS = f"""
SELECT id, thread, valid_from, {read.OFFSET_MINUTES} AS offset_minutes FROM memory m
WHERE scope_id = %(scope)s AND turn IS NOT NULL"""
# On to the next episode, which skips the summaries that were just written.
_ADVANCE = """
UPDATE scope SET summarized_upto = greatest(summarized_upto, coalesce((
    SELECT seq - 1 FROM memory WHERE scope_id = %(scope)s AND seq > %(upto)s AND turn IS NOT NULL
    ORDER BY seq LIMIT 1), last_seq))
WHERE id = %(scope)s RETURNING summarized_upto
"""
# A summary takes two episodes of one session and day. Two offsets can put the ends of a day three days apart.
_NEAR = """FROM memory o WHERE o.scope_id = %(scope)s AND o.thread = m.thread AND o.turn IS NOT NULL
    AND o.valid_from BETWEEN m.valid_from - interval '3 days' AND m.valid_from + interval '3 days' AND o.seq <> m.seq"""
_IN_COMPANY = finds(
    f"FROM memory m WHERE m.scope_id = %(scope)s AND m.seq > summarized_upto AND m.turn IS NOT NULL AND {finds(_NEAR)}"
)
_VECTORS = """
SELECT (SELECT vector FROM embedding WHERE scope_id = %(scope)s AND seq = s.seq
          AND space_id = (SELECT id FROM space WHERE state = 'active')) AS vector,
       (SELECT speaker FROM keyword WHERE scope_id = %(scope)s AND seq = s.seq) AS speaker
FROM unnest(%(seqs)s::bigint[]) WITH ORDINALITY s (seq, place) ORDER BY place
"""


@dataclass(frozen=True)
class _Plan:
    """One summary to write: its inputs as they were read, and the summary that it takes over from."""

    rows: list[Any]
    episodes: list[Memory]
    replaces: UUID | None


@dataclass
class _Day:
    """A session's new episodes of one local day. They may differ in offset, and so in when the day began."""

    thread: int
    date: date
    ids: list[UUID] = field(default_factory=list)
    midnights: set[datetime] = field(default_factory=set)


def run(visit: Visit) -> Pages:
    with visit.reading() as view:
        after, newest = view.row("SELECT summarized_upto, last_seq FROM scope WHERE id = %(scope)s") or (0, 0)
    while after < newest:
        upto = min(after + PAGE, newest)
        with visit.reading() as view:
            days = _days(view, after, upto)
        for day in days:
            yield from _summarize(visit, day)
        with visit.locked() as tx:
            after = tx.value(_ADVANCE, upto=upto)
        yield {}


CHORE = Chore(
    run, lambda survey: survey.unless_passed_over("summarized_upto", lambda new: new.where(_IN_COMPANY))
)


def _days(view: View, after: int, upto: int) -> list[_Day]:
    days: dict[tuple[int, date], _Day] = {}
    for row in view.rows(
        f"{_TURNS} AND seq > %(after)s AND seq <= %(upto)s ORDER BY seq", after=after, upto=upto
    ):
        at = _local(view, row)
        day = days.setdefault((row.thread, at.date()), _Day(row.thread, at.date()))
        day.ids.append(row.id)
        day.midnights.add(datetime.combine(day.date, time(), at.tzinfo))
    return list(days.values())


def _local(view: View, turn: Any) -> datetime:
    return zones.local(turn.valid_from, view.policy.zone, turn.offset_minutes)


def _summarize(visit: Visit, day: _Day) -> Pages:
    for _ in range(_MAX_TRIES):
        with visit.reading() as view:
            plans = _plan(view, _bucket(view, day))
        for plan in plans:
            if visit.rt.language_model and not visit.rehearsal:
                # The model must not be shown what was retracted while it worked on the last plan.
                with visit.reading() as view:
                    if _episodes(view, [row.id for row in plan.rows]) != plan.rows:
                        break
            arguments = (
                composing.quoted_summary(plan.episodes)
                if visit.rehearsal
                else composing.summary(visit.rt, plan.episodes)
            )
            if arguments is None:
                continue
            with visit.locked() as tx:
                # A retraction, or another run, may have come between the reading and now.
                if _episodes(tx, [row.id for row in plan.rows]) != plan.rows:
                    break
                _publish(tx, plan, day.date, arguments)
            yield {"summarized": 1}
        else:
            return
    raise Unavailable("A source", "The episodes kept changing while they were being summarized.")


def _episodes(view: View, ids: Sequence[UUID]) -> list[Any]:
    return view.rows(_EPISODES, ids=list(ids), too_old=too_old(view))


def _bucket(view: View, day: _Day) -> list[Any]:
    """The new episodes, the latest others of their session and day, and the inputs of their summaries."""
    near = view.rows(
        f"""{_TURNS} AND thread = %(thread)s AND valid_from >= %(first)s AND valid_from < %(last)s + interval '1 day'
            ORDER BY valid_from DESC, seq DESC LIMIT {_NEIGHBOURS}""",
        thread=day.thread,
        first=min(day.midnights),
        last=max(day.midnights),
    )
    rows = _episodes(view, [*day.ids, *(row.id for row in near if _local(view, row).date() == day.date)])
    if all(row.covered for row in rows):
        return []
    inputs = view.column(
        "SELECT source_id FROM edge WHERE memory_id = ANY(%(ids)s)",
        ids=list({row.current for row in rows if row.current}),
    )
    return _episodes(view, [*(row.id for row in rows), *inputs]) if inputs else rows


def _plan(view: View, rows: list[Any]) -> list[_Plan]:
    fresh = [place for place, row in enumerate(rows) if not row.covered]
    if not fresh:
        return []
    vectors = topics.prepare(*zip(*view.rows(_VECTORS, seqs=[row.seq for row in rows]), strict=True))
    earlier: dict[UUID, list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        if row.current:
            earlier[row.current].append(place)
    plans = []
    for part in topics.divide(vectors, fresh):
        home = topics.home_of(vectors, part, list(earlier.values())) if len(part) < _STAND_ALONE else None
        replaces = None if home is None else list(earlier)[home]
        inputs = [rows[place] for place in sorted(part + (earlier.pop(replaces) if replaces else []))]
        if len({row.said for row in inputs}) > 1:
            found = read.by_ids(view, [row.id for row in inputs])
            plans.append(_Plan(inputs, [found[row.id] for row in inputs if row.id in found], replaces))
    return plans


def _publish(tx: View, plan: _Plan, day: date, arguments: dict[str, Any]) -> None:
    inputs = hashlib.sha256(b"".join(row.id.bytes for row in plan.rows)).hexdigest()
    session = plan.episodes[0].session
    fixed = {
        "kind": "episodic",
        "sources": [row.id for row in plan.rows],
        "strategy": SUMMARY,
        "supersedes": plan.replaces,
        "session": session,
        "at": max(each.valid_from for each in plan.episodes),
        "idempotency_key": f"{SUMMARY}/{day}/{inputs}",
    }
    written = write.write(tx, [validated(Draft, arguments | fixed)], authority="late-episodes")[0]
    reason = "late-episodes" if plan.replaces else "session" if session else "day"
    states.record(tx, [written.id], "summarized", reason, {"sources": len(plan.rows)})
