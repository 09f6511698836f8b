"""Replaying the erasure ledger, so that a restored backup serves nothing that was erased since."""

from uuid import UUID

from ebbtide.core import erasure, states
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View, locked
from ebbtide.stores.ledger import Erasure


def catch_up(rt: Runtime, *, from_start: bool = False) -> int:
    """Apply the ledger's lines that this database has not seen, and count what that erased.

    Every client call and every activity starts here. With nothing new it costs a `stat` and a lookup.
    """
    ledger_id, size = rt.ledger.head()
    if ledger_id is None:
        return 0
    with rt.db.connect() as sql:
        seen = sql.value("SELECT position FROM ledger_mark WHERE ledger_id = %(id)s", id=ledger_id) or 0
    if seen == size and not from_start:
        return 0
    erased = position = 0
    for entry, position in rt.ledger.read(0 if from_start or seen > size else seen):  # noqa: B007
        erased += _replay(rt, entry) if entry else 0
    with rt.db.connect() as sql:
        sql.execute(
            """INSERT INTO ledger_mark (ledger_id, position) VALUES (%(id)s, %(position)s)
               ON CONFLICT (ledger_id) DO UPDATE SET position = excluded.position""",
            id=ledger_id,
            position=position or size,
        )
    return erased


def _replay(rt: Runtime, entry: Erasure) -> int:
    with rt.db.connect() as sql:
        known = dict(
            sql.rows("SELECT id, erased_at IS NULL FROM memory WHERE id = ANY(%(ids)s)", ids=entry.ids)
        )
        if unknown := [each for each in entry.ids if each not in known]:
            sql.execute(
                "INSERT INTO banished SELECT unnest(%(ids)s::uuid[]) ON CONFLICT DO NOTHING", ids=unknown
            )
    revived: list[UUID] = [each for each, alive in known.items() if alive]
    if not revived:
        return 0
    with locked(rt, entry.scope_id) as tx:
        erased = erasure.erase(tx, revived, entry.reason)
        states.record(tx, erased, "replayed", "ledger")
        states.enqueue(tx, erased, "index")
        _forget_name_if_empty(tx, entry)
    return len(erased)


def _forget_name_if_empty(tx: View, entry: Erasure) -> None:
    if entry.whole_scope and not tx.value(
        "SELECT true FROM memory WHERE scope_id = %(scope)s AND erased_at IS NULL LIMIT 1"
    ):
        erasure.retire(tx, None)
