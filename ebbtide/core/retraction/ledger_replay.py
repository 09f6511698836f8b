"""Keeping the erasure ledger and replaying it, so that a restored backup brings back nothing erased or revoked."""

from collections import Counter
from datetime import timedelta
from uuid import UUID

from ebbtide.core.memories import states, tombstones
from ebbtide.core.retraction import crossing, holds
from ebbtide.core.retraction.progress import SagaRow
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View, across
from ebbtide.errors import Unavailable
from ebbtide.stores.ledger import Entry, Erasure, Held, Revoked, Undone
from ebbtide.stores.postgres import DATABASE_RUN

_FORERUNNERS = """
WITH RECURSIVE line (id, earlier) AS (
    SELECT id, id FROM unnest(%(ids)s::uuid[]) id
    UNION SELECT line.id, e.earlier FROM line, LATERAL (
        SELECT (detail ->> 'from')::uuid AS earlier FROM event
        WHERE memory_id = line.earlier AND action = 'regenerated' AND detail ? 'from' OFFSET 0) e
    WHERE NOT EXISTS (SELECT FROM memory WHERE id = e.earlier AND erased_at IS NULL OFFSET 0))
SELECT id, array_agg(earlier) AS forerunners FROM line WHERE earlier <> id GROUP BY id
"""

_MARK_AND_RUN = (
    f"SELECT coalesce((SELECT position FROM ledger_mark WHERE ledger_id = %(id)s), 0), {DATABASE_RUN}"
)


def note(rt: Runtime, saga: SagaRow) -> None:
    """Tell the ledger of a retraction, or of its undo, since a restore can roll either back."""
    if saga.state == "undone":
        rt.ledger.append(Undone(saga.scope_id, saga.id))
        return
    if saga.committed_at is not None:
        return
    ids, forerunners, newest = [], {}, None
    with rt.db.connect() as sql:
        if saga.cutoff is None:
            ids = sql.column("SELECT memory_id FROM hold WHERE retraction_id = %(id)s AND target", id=saga.id)
            forerunners = dict(sql.rows(_FORERUNNERS, ids=ids))
        else:
            newest = sql.value(
                "SELECT max(created_at) FROM memory WHERE scope_id = %(scope)s AND seq <= %(cutoff)s",
                scope=saga.scope_id,
                cutoff=saga.cutoff,
            )
    asked = (saga.scope_id, saga.id, saga.reason, saga.ref, saga.undo_until, saga.sinks)
    rt.ledger.append(Held(*asked, ids=ids, cutoff=saga.cutoff, newest_write=newest, forerunners=forerunners))


def applied(rt: Runtime, ledger_id: UUID) -> int:
    """The position up to which the database has seen this ledger."""
    with rt.db.connect() as sql:
        return sql.value("SELECT position FROM ledger_mark WHERE ledger_id = %(id)s", id=ledger_id) or 0


def catch_up(rt: Runtime, *, from_start: bool = False) -> Counter[str]:
    """Apply the entries that this database has not seen. Counts what changed, and unreadable lines.

    Every client call and every activity starts here. With nothing new it costs a lookup, and for a file a `stat`.
    """
    look = rt.ledger.last_look
    if look is None or from_start:
        return _apply(rt, from_start)
    ledger_id, size = look.head
    with rt.db.connect() as sql:
        seen, run = sql.row(_MARK_AND_RUN, id=ledger_id)
    # An entry tells of what the database did itself, so only a database that has gone back lacks any.
    intact = run == look.database_run and seen >= size
    if intact and not look.take_turn():
        return Counter()
    try:
        counts = _apply(rt, False)
    except Unavailable:
        if intact:
            return Counter()
        raise
    look.database_run = run
    return counts


def _apply(rt: Runtime, from_start: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    ledger_id, size = rt.ledger.head()
    if ledger_id is None:
        return counts
    seen = applied(rt, ledger_id)
    if seen > size:  # Another process has applied a later entry, or the ledger was replaced by an older copy.
        size = rt.ledger.head()[1]
    if seen == size and not from_start:
        return counts
    for entry, position in rt.ledger.read(0 if from_start or seen > size else seen):
        counts[entry.event if entry else "unreadable"] += _replay(rt, entry) if entry else 1
        size = max(size, position)
    with rt.db.connect() as sql:
        # Only from the position that was read: a restore may have set it back meanwhile.
        sql.execute(
            """INSERT INTO ledger_mark (ledger_id, position) VALUES (%(id)s, %(position)s)
               ON CONFLICT (ledger_id) DO UPDATE SET position = excluded.position
               WHERE ledger_mark.position = %(seen)s""",
            id=ledger_id,
            position=size,
            seen=seen,
        )
    return +counts


def _replay(rt: Runtime, entry: Entry) -> int:
    if isinstance(entry, Erasure):
        return _erase_again(rt, entry)
    if isinstance(entry, Revoked):
        with rt.db.connect() as sql:
            return sql.execute(
                "UPDATE token SET revoked_at = %(at)s WHERE id = %(id)s AND revoked_at IS NULL",
                at=entry.at,
                id=entry.token_id,
            ).rowcount
    with rt.db.connect() as sql:
        state = sql.value("SELECT state FROM retraction WHERE id = %(id)s", id=entry.retraction_id)
    if isinstance(entry, Held) and state is None:
        return across(rt, entry.scope_id, lambda tx: _hold_again(tx, entry))
    if isinstance(entry, Undone) and state not in (None, "undone"):
        return across(rt, entry.scope_id, lambda tx: _undo_again(tx, entry.retraction_id))
    return 0


def _undo_again(tx: View, retraction_id: UUID) -> int:
    if not _uncommitted(tx, retraction_id):
        return 0
    holds.undo(tx, retraction_id)
    return 1


def _hold_again(tx: View, entry: Held) -> int:
    """Open the retraction anew under its old id. The sweep then runs its saga, sinks and receipt included."""
    if tx.name is None or tx.value("SELECT true FROM retraction WHERE id = %(id)s", id=entry.retraction_id):
        return 0
    window = max(entry.undo_until - tx.value("SELECT now()"), timedelta(0))
    request = holds.Request(entry.reason, entry.ref, window, dry_run=False, id=entry.retraction_id)
    if entry.cutoff is None:
        if not (targets := _targets(tx, entry)):
            return 0
        holds.hold(tx, targets, request)
    else:
        # A restored scope hands out its seqs again, so a write since the restore can be below the cutoff.
        later = tx.value(
            """SELECT min(seq) FROM memory
               WHERE scope_id = %(scope)s AND created_at > coalesce(%(newest)s::timestamptz, '-infinity')""",
            newest=entry.newest_write,
        )
        holds.hold_all(tx, request, cutoff=min(entry.cutoff, tx.last_seq if later is None else later - 1))
        holds.list_all(tx, entry.retraction_id)
    tx.execute(
        "UPDATE retraction SET sinks = %(sinks)s::text[] WHERE id = %(id)s", sinks=entry.sinks, id=request.id
    )
    return 1


def _targets(tx: View, entry: Held) -> list[UUID]:
    """A target that the backup lacks may be about to be written again. Holding its forerunner stops that."""
    known = "SELECT id FROM memory WHERE id = ANY(%(ids)s) AND scope_id = %(scope)s"
    targets = tx.column(known, ids=entry.ids)
    lost = entry.forerunners.keys() - set(targets)
    return targets + tx.column(known, ids=[each for target in lost for each in entry.forerunners[target]])


def _erase_again(rt: Runtime, entry: Erasure) -> int:
    """Remove the content at once. The saga, which has the strategies, decides later what is written again."""
    unerased = "SELECT id FROM memory WHERE id = ANY(%(ids)s) AND erased_at IS NULL"
    with rt.db.connect() as sql:
        # Naming the key makes this fail while a restore is still loading rows, as it builds keys last.
        sql.execute(
            """INSERT INTO banished (id) SELECT gone FROM unnest(%(ids)s::uuid[]) gone
               WHERE NOT EXISTS (SELECT FROM memory WHERE id = gone OFFSET 0) ON CONFLICT (id) DO NOTHING""",
            ids=entry.ids,
        )
        if not sql.value(f"{unerased} LIMIT 1", ids=entry.ids):
            return 0

    def erase(tx: View) -> int:
        # Asked again under the lock: a prune or another replay may have been about to commit.
        erased = tombstones.erase(tx, tx.column(unerased, ids=entry.ids), entry.reason, entry.retraction_id)
        states.record(tx, erased, "replayed", "ledger")
        states.enqueue(tx, erased, "index")
        if entry.retraction_id and _uncommitted(tx, entry.retraction_id):
            _resume(tx, entry.retraction_id)
        return len(erased)

    return across(rt, entry.scope_id, erase)


def _uncommitted(tx: View, retraction_id: UUID) -> bool:
    return bool(tx.value("SELECT committed_at IS NULL FROM retraction WHERE id = %(id)s", id=retraction_id))


def _resume(tx: View, retraction_id: UUID) -> None:
    """It had passed its point of no return, so it waits for nobody this time."""
    holds.close_proposals(tx, retraction_id, crossing.lock_scopes(tx, retraction_id), "approved")
    tx.execute(
        """UPDATE retraction SET state = 'held', settled = false, error_code = NULL, needs_approval = false,
               undo_until = least(undo_until, now()) WHERE id = %(id)s""",
        id=retraction_id,
    )
