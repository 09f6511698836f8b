"""The retrospective: what deserves a person's look, and where the scope is heading."""

import math
from collections import defaultdict
from datetime import timedelta
from typing import Any

from ebbtide.core.memories import read
from ebbtide.core.memories.read import LIVE
from ebbtide.core.nightly.rules import salience
from ebbtide.core.nightly.rules.decay import freshness
from ebbtide.core.scopes import View
from ebbtide.domain.report import Finding, Growth, Review
from ebbtide.domain.shelves import CLOSED, DELETED

_MAX_FINDINGS = 50
_OFTEN = 3
_DORMANT_AFTER = timedelta(days=90)
_COSTLY_IMPORTANCE = 0.7
_RECENT = timedelta(days=30)

# Never confirmed, never said to have helped, and resting on one statement at most.
_UNSUPPORTED = f"""u.recalls >= {_OFTEN} AND m.kind IN ('semantic', 'preference', 'procedural')
    AND m.helped = 0 AND m.confirmed_at <= m.valid_from AND (
        SELECT count(DISTINCT coalesce(r.group_id, r.id)) FROM memory r
        WHERE r.scope_id = %(scope)s AND r.seq = ANY(m.roots) AND r.erased_at IS NULL) < 2
    AND NOT EXISTS (SELECT FROM event WHERE memory_id = m.id AND action = 'confirmed' OFFSET 0)
    ORDER BY u.recalls DESC"""
_DORMANT = f"""m.kind <> 'constraint' AND greatest(m.confirmed_at, u.recalled_at) <= %(now)s - %(dormant)s
    AND (m.pinned OR m.importance >= least({_COSTLY_IMPORTANCE}, %(protected)s) OR m.helped > m.misled OR (
        SELECT lower(left(text, 500)) ~ %(asked)s FROM content WHERE scope_id = %(scope)s AND seq = m.seq
           AND m.strategy IS NULL))
    ORDER BY m.pinned DESC, m.importance DESC"""
_DUE = "m.kind = 'preference' AND m.confirmed_at + %(review)s <= %(now)s ORDER BY m.confirmed_at"


def review(view: View) -> Review:
    census: dict[str, dict[str, int]] = defaultdict(dict, hot={}, warm={}, cold={})
    for row in view.rows(
        f"""SELECT tier, kind, count(*) AS many FROM visible m
            WHERE m.scope_id = %(scope)s AND m.shelf < {DELETED} AND {LIVE} GROUP BY 1, 2 ORDER BY 2"""
    ):
        census[row.tier][row.kind] = row.many
    return Review(
        census=dict(census),
        unsupported=_findings(view, _UNSUPPORTED),
        dormant=_findings(
            view,
            _DORMANT,
            dormant=_DORMANT_AFTER,
            protected=view.policy.protected_importance,
            asked=salience.ASKS_TO_BE_KEPT,
        ),
        due_for_review=_findings(view, _DUE, review=view.policy.preference_review),
        growth=_growth(view, {tier: sum(kinds.values()) for tier, kinds in census.items()}),
    )


def _findings(view: View, condition: str, **params: Any) -> list[Finding]:
    rows = view.rows(
        f"""SELECT m.id, coalesce(u.recalls, 0) AS recalls FROM visible m LEFT JOIN LATERAL (
                SELECT * FROM usage WHERE memory_id = m.id OFFSET 0) u ON true
            WHERE m.scope_id = %(scope)s AND m.shelf < {CLOSED} AND m.status = 'active' AND {LIVE}
              AND {condition}, m.seq LIMIT {_MAX_FINDINGS}""",
        **params,
    )
    found = read.by_ids(view, [row.id for row in rows])
    return [
        Finding(
            memory,
            row.recalls,
            freshness(
                memory.kind,
                view.now - memory.confirmed_at,
                helped=memory.helped,
                misled=memory.misled,
                protected=memory.pinned or memory.importance >= view.policy.protected_importance,
            ),
        )
        for row in rows
        if (memory := found.get(row.id))
    ]


def _growth(view: View, by_tier: dict[str, int]) -> Growth:
    row = view.row(
        """SELECT min(created_at) AS began, count(*) FILTER (WHERE created_at > %(since)s) AS written,
               count(*) FILTER (
                   WHERE least(expires_at, deleted_at, erased_at) BETWEEN %(since)s AND %(now)s) AS removed
           FROM memory WHERE scope_id = %(scope)s AND kind <> 'cache'""",
        since=view.now - _RECENT,
    )
    days = max(1.0, min(view.now - (row.began or view.now), _RECENT) / timedelta(days=1))
    live, net = sum(by_tier.values()), (row.written - row.removed) / days
    room = view.policy.hot_cap - by_tier["hot"]
    return Growth(
        live=live,
        written_per_day=round(row.written / days, 2),
        removed_per_day=round(row.removed / days, 2),
        projected_in_a_year=max(0, round(live + 365 * net)),
        days_until_hot_cap=0 if room <= 0 else math.ceil(room / net) if net > 0 else None,
    )
