"""Which scopes have work. A scope's `due_at` is the epoch while it has some, so the idle ones are never read."""

from datetime import UTC, datetime
from uuid import UUID

from ebbtide.core.memories import write
from ebbtide.core.nightly import extracting, pressure, pruning, retention, tasks
from ebbtide.core.nightly.visit import too_old
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View, locked
from ebbtide.stores.postgres import Sql

_AT_ONCE = datetime.fromtimestamp(0, UTC)
_PAGE = 1_000

_COME_DUE = """
SELECT id FROM scope WHERE due_at > 'epoch' AND due_at <= %(now)s
UNION SELECT scope_id FROM wanted UNION SELECT scope_id FROM nightly_failure
"""


def mark_due(rt: Runtime, now: datetime) -> None:
    """Mark the scopes whose time has come, and all of them if the policy file has changed."""
    with rt.db.connect() as sql:
        version = _new_policy_version(rt, sql)
        ids = sql.column("SELECT id FROM scope WHERE NOT retired" if version else _COME_DUE, now=now)
        for start in range(0, len(ids), _PAGE):
            # In the order in which indexing locks scopes, so that the two cannot deadlock.
            sql.execute(
                """UPDATE scope SET due_at = 'epoch' WHERE id = ANY(ARRAY(
                       SELECT id FROM scope WHERE id = ANY(%(ids)s) ORDER BY id FOR NO KEY UPDATE))""",
                ids=ids[start : start + _PAGE],
            )
        if version:
            sql.execute("UPDATE installation SET policy_version = %(version)s", version=version)


def page(rt: Runtime, after: UUID | None, size: int, *, failed: bool) -> list[UUID]:
    """The next of the marked scopes, or of those with a failure on record."""
    query = (
        "SELECT DISTINCT scope_id FROM nightly_failure WHERE scope_id > %(after)s ORDER BY 1"
        if failed
        else "SELECT id FROM scope WHERE due_at = 'epoch' AND id > %(after)s ORDER BY id"
    )
    with rt.db.connect() as sql:
        return sql.column(f"{query} LIMIT %(size)s", after=after or UUID(int=0), size=size)


def forecast(rt: Runtime, now: datetime, *, failed: bool) -> list[UUID]:
    """The scopes that a run would visit, without marking any."""
    with rt.db.connect() as sql:
        if failed:
            return sql.column("SELECT DISTINCT scope_id FROM nightly_failure")
        if _new_policy_version(rt, sql):
            return sql.column("SELECT id FROM scope WHERE NOT retired OR due_at = 'epoch'")
        return sql.column(f"{_COME_DUE} UNION SELECT id FROM scope WHERE due_at = 'epoch'", now=now)


def schedule_next(rt: Runtime, scope_id: UUID, now: datetime) -> None:
    """Set when the scope next has work.

    It is read off the scope's state under the lock, so a change made during the night is seen here,
    and one made later sets the epoch again.
    """
    with locked(rt, scope_id, now) as tx:
        waits = _work_waits(tx) or (rt.language_model is not None and extracting.waits(tx))
        times = [now] if waits else [retention.next_due(tx), pruning.next_due(tx)]
        due = min((each for each in times if each is not None), default=None)
        tx.execute(
            "UPDATE scope SET due_at = %(due)s WHERE id = %(scope)s",
            due=_AT_ONCE if due is not None and due <= now else due,
        )


def _work_waits(view: View) -> bool:
    # What a hold hides is passed over. Releasing it takes the lock, which makes the scope due.
    unread = view.value(
        f"""SELECT least(summarized_upto, grouped_upto) < last_seq AND EXISTS (
                SELECT FROM memory WHERE scope_id = %(scope)s AND strategy IS NULL AND kind <> 'cache'
                  AND seq > least(summarized_upto, grouped_upto)) OR EXISTS (SELECT {tasks.FINISHED})
            FROM scope WHERE id = %(scope)s""",
        too_old=too_old(view),
    )
    return bool(unread or pressure.excess(view, "hot") or pressure.excess(view, "warm"))


def _new_policy_version(rt: Runtime, sql: Sql) -> str | None:
    version = rt.policies.fingerprint(write.mac_key(sql))
    return None if version == sql.value("SELECT policy_version FROM installation") else version
