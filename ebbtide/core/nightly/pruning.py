"""Erasing what is past its recovery window, and the cache entries that have expired."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from ebbtide.core.index import mirror
from ebbtide.core.memories import states, tombstones
from ebbtide.core.nightly import trimming
from ebbtide.core.nightly.survey import chore
from ebbtide.core.nightly.visit import PAGE, Pages, Visit
from ebbtide.core.scopes import View
from ebbtide.domain.shelves import DELETED
from ebbtide.stores.ledger import Erasure

_DELETED = f"FROM visible m WHERE m.scope_id = %(scope)s AND m.shelf = {DELETED}"
_PAST_WINDOW = f"{_DELETED} AND m.deleted_at + %(window)s <= %(now)s"
# No one decided on these one by one, so a wrong policy, lifetime or clock could have taken any number.
_RIPE = f"""
SELECT m.id, r.reason,
    r.reason IN ('noise', 'max-age') OR (r.reason = 'expired' AND m.kind <> 'working') AS automatic
FROM (SELECT m.id, m.kind {_PAST_WINDOW}) m, LATERAL (
    SELECT coalesce((SELECT reason FROM event WHERE memory_id = m.id AND action = 'deleted'
                     ORDER BY id DESC LIMIT 1), 'forgotten') AS reason OFFSET 0) r
"""
_ENTRIES = "FROM visible m WHERE m.scope_id = %(scope)s AND m.kind = 'cache'"
_EXPIRED_ENTRIES = f"{_ENTRIES} AND m.expires_at <= %(now)s"
_OWED = """FROM outbox o WHERE o.scope_id = %(scope)s AND NOT o.set_aside AND o.task = 'index'
    AND (SELECT erased_at IS NOT NULL FROM memory WHERE id = o.memory_id)"""

NEXT_DUE = f"""least(
    (SELECT min(m.deleted_at) + %(window)s {_DELETED}), (SELECT min(m.expires_at) {_ENTRIES}), {trimming.NEXT_DUE})"""


def _prune(visit: Visit) -> Pages:
    _evict(visit)
    with visit.reading() as view:
        held_back = 0 if visit.allow_large_prune else withheld(view)
    # What the guard judges goes first. Erasing the rest shrinks the scope, and would change its verdict.
    for automatic in [False] if held_back else [True, False]:
        while True:
            with visit.locked() as tx:
                rows = tx.rows(
                    f"SELECT * FROM ({_RIPE}) r WHERE automatic = %(automatic)s LIMIT {PAGE}",
                    automatic=automatic,
                    window=tx.policy.recovery_window,
                )
                if not rows:
                    break
                _erase(visit, tx, rows)
            _evict(visit)
            yield {"pruned": len(rows)}


def _report_withheld(visit: Visit) -> Pages:
    with visit.reading() as view:
        held_back = 0 if visit.allow_large_prune else withheld(view)
    if held_back:
        yield {"withheld": held_back}


def withheld(view: View) -> int:
    """How many memories wait for someone's yes: all that rules deleted, if those are an unusual share."""
    count: int = view.value(
        f"SELECT count(*) FROM ({_RIPE}) r WHERE automatic", window=view.policy.recovery_window
    )
    if count <= view.policy.prune_guard_count:
        return 0
    total = view.value("SELECT count(*) FROM memory WHERE scope_id = %(scope)s AND shelf IS NOT NULL")
    return count if count > view.policy.prune_guard_share * total else 0


def _erase(visit: Visit, tx: View, rows: list[Any]) -> None:
    by_reason: dict[str, list[UUID]] = defaultdict(list)
    for row in rows:
        by_reason[row.reason].append(row.id)
    for reason, ids in by_reason.items():
        states.enqueue(tx, tombstones.erase(tx, ids, reason), "index")
        if not visit.rehearsal:
            # Before the commit: after a crash between the two, the ledger's replay finishes the erasure.
            visit.rt.ledger.append(Erasure(tx.id, reason, ids))


def _clear_cache(visit: Visit) -> Pages:
    while True:
        with visit.locked() as tx:
            expired = tx.column(f"SELECT m.id {_EXPIRED_ENTRIES} LIMIT {PAGE}")
            if not expired:
                return
            states.enqueue(tx, tombstones.erase(tx, expired, "cache-expired"), "index")
        _evict(visit)
        yield {"pruned": len(expired)}


def _evict(visit: Visit) -> None:
    """Take the erased out of the other stores, ahead of the scrub. The outbox records that debt."""
    while not visit.rehearsal:
        with visit.reading() as view:
            owed = dict(view.rows(f"SELECT o.id, o.memory_id {_OWED} LIMIT {PAGE}"))
        if not owed:
            return
        mirror.everywhere(visit.rt, list(set(owed.values())))
        with visit.reading() as view:
            view.execute("DELETE FROM outbox WHERE id = ANY(%(ids)s::bigint[])", ids=list(owed))


CHORES = [
    chore(_prune, _OWED, _PAST_WINDOW),
    chore(_clear_cache, _EXPIRED_ENTRIES),
    *trimming.CHORES,
    chore(_report_withheld, _PAST_WINDOW),
]
