"""Soft-deleting what has expired, is too old or is noise, and asking where the system may not decide."""

from functools import partial

from ebbtide.core.memories import copies, edit, proposals
from ebbtide.core.memories.far_edges import EVERY_EDGE
from ebbtide.core.memories.read import LIVE, made_by
from ebbtide.core.nightly.survey import chore, finds
from ebbtide.core.nightly.visit import PAGE, Pages, Visit, figures
from ebbtide.domain.shelves import CLOSED, COLD, DELETED
from ebbtide.domain.strategies import DECISIONS, EXTRACTION, SUMMARY

# A queue that no one could read would protect nothing. More follow as these are decided.
_MAX_OPEN_NOISE_PROPOSALS = 100

_UNUSED = """{0}.tier = 'cold' AND NOT {0}.pinned AND {0}.helped = 0
    AND {0}.importance <= %(noise_importance)s AND {0}.importance < %(protected)s
    AND NOT EXISTS (SELECT FROM usage WHERE memory_id = {0}.id OFFSET 0)"""
# Retention starts no earlier than the write, or old history would be noise on the night of its import.
_RIPE_AT = "greatest(m.created_at, m.confirmed_at, m.valid_to) + %(retention)s"
# A source of a live memory is not noise. The night names whole days of episodes as sources, so its memories
# protect only the episodes that they quote. Otherwise no summarized episode could ever be removed.
_DEPENDED_ON = f"""EXISTS (
    SELECT FROM {EVERY_EDGE} e, LATERAL (SELECT * FROM memory WHERE id = e.memory_id OFFSET 0) d
    WHERE e.source_id = m.id AND e.position <> {copies.POSITION} AND d.erased_at IS NULL AND d.deleted_at IS NULL
      AND (d.expires_at IS NULL OR d.expires_at > %(now)s)
      AND (NOT {made_by("d", SUMMARY, DECISIONS, EXTRACTION)}
           OR (d.status = 'active' AND (
          SELECT coalesce(meta -> 'sentences' @> jsonb_build_array(
              jsonb_build_object('sources', jsonb_build_array(m.id))), true)
          FROM content WHERE scope_id = %(scope)s AND seq = d.seq))) OFFSET 0)"""
_COLD = f"m.shelf IN ({COLD}, {CLOSED}) AND m.tier = 'cold' AND {LIVE}"
_NOISE = f"{_COLD} AND {_RIPE_AT} <= %(now)s AND {_UNUSED.format('m')} AND NOT {_DEPENDED_ON}"

_OF_SCOPE = "FROM visible m WHERE m.scope_id = %(scope)s AND"
_EXPIRING = f"{_OF_SCOPE} m.expires_at IS NOT NULL AND m.deleted_at IS NULL AND m.kind <> 'cache'"
_AGEING = (
    f"{_OF_SCOPE} %(too_old)s::timestamptz IS NOT NULL AND m.shelf < {DELETED} AND m.kind <> 'constraint'"
)
_RULES = {
    "expired": f"{_EXPIRING} AND m.expires_at <= %(now)s",
    "max-age": f"{_AGEING} AND m.valid_from <= %(too_old)s",
    "noise": f"{_OF_SCOPE} m.kind IN ('episodic', 'task', 'working') AND {_NOISE}",
}

_BASIS = "extract(epoch FROM m.confirmed_at)::text"
_UNASKED = f"""NOT EXISTS (SELECT FROM proposal WHERE memory_id = m.id AND action = '{{0}}'
    AND (state = 'open' OR (state <> 'withdrawn' AND basis = {_BASIS})) OFFSET 0)"""
_OPEN_NOISE = "scope_id = %(scope)s AND state = 'open' AND reason = 'noise'"
_PREFERENCES = f"{_OF_SCOPE} m.kind = 'preference' AND m.status = 'active' AND {LIVE}"
# Approving takes a whole group, so one proposal stands for it, and only if every member is unused.
_QUESTIONS = {
    ("forget", "noise"): f"""{_OF_SCOPE} m.kind IN ('semantic', 'procedural', 'preference') AND {_NOISE}
        AND NOT EXISTS (SELECT FROM memory o WHERE o.group_id = m.group_id AND o.shelf < {DELETED}
                          AND (o.seq > m.seq OR NOT ({_UNUSED.format("o")})) OFFSET 0)
        AND {_UNASKED.format("forget")} ORDER BY m.seq
        LIMIT greatest(0, {_MAX_OPEN_NOISE_PROPOSALS} - (
            SELECT count(*) FROM proposal WHERE {_OPEN_NOISE}))""",
    ("review", "due-for-review"): f"""{_PREFERENCES} AND m.confirmed_at + %(review)s <= %(now)s
        AND NOT EXISTS (SELECT FROM memory o WHERE o.group_id = m.group_id AND o.shelf < {DELETED}
                          AND (o.confirmed_at, o.seq) > (m.confirmed_at, m.seq) OFFSET 0)
        AND {_UNASKED.format("review")} ORDER BY m.seq LIMIT {PAGE}""",
}
_USED_SINCE = f"""FROM memory m WHERE NOT ({_UNUSED.format("m")})
    AND m.id = ANY(ARRAY(SELECT memory_id FROM proposal WHERE {_OPEN_NOISE}))"""

# The earliest time at which a chore could find something, if nothing changes meanwhile.
NEXT_DUE = f"""least(
    CASE WHEN {finds(_RULES["noise"], *_QUESTIONS.values())} THEN %(now)s END,
    (SELECT min(m.expires_at) {_EXPIRING}),
    (SELECT min(m.valid_from) + (%(now)s - %(too_old)s::timestamptz) {_AGEING}),
    (SELECT min({_RIPE_AT}) FROM memory m WHERE m.scope_id = %(scope)s AND {_COLD} AND {_RIPE_AT} > %(now)s),
    (SELECT min(m.confirmed_at) + %(review)s {_PREFERENCES} AND m.confirmed_at + %(review)s > %(now)s))"""


def _delete(reason: str, visit: Visit) -> Pages:
    """Until the rule finds nothing, since deleting one memory can leave its sources unneeded."""
    while True:
        with visit.locked() as tx:
            ids = tx.column(f"SELECT m.id {_RULES[reason]} LIMIT {PAGE}", **figures(tx.policy, tx.now))
            if not ids:
                return
            edit.soft_delete(tx, ids, reason)
        yield {"deleted": len(ids)}


def _withdraw(visit: Visit) -> Pages:
    with visit.locked() as tx:
        if used := tx.column(f"SELECT m.id {_USED_SINCE}", **figures(tx.policy, tx.now)):
            proposals.withdraw(tx, used, only=["forget"])
    if used:
        yield {}


def _ask(action: str, reason: str, visit: Visit) -> Pages:
    query = f"SELECT m.id, {_BASIS} AS basis {_QUESTIONS[action, reason]}"
    while True:
        with visit.locked() as tx:
            rows = tx.rows(query, **figures(tx.policy, tx.now))
            made = [row for row in rows if proposals.propose(tx, action, row.id, reason, basis=row.basis)]
        if not made:
            return
        yield {"proposed": len(made)}


CHORES = [
    *(chore(partial(_delete, reason), rule) for reason, rule in _RULES.items()),
    chore(_withdraw, _USED_SINCE),
    *(chore(partial(_ask, *asked), question) for asked, question in _QUESTIONS.items()),
]
