"""Which scopes have work. A scope's `due_at` is the epoch while it has some, so the idle ones are never read."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from ebbtide.core import failures
from ebbtide.core.log import Log
from ebbtide.core.memories import write
from ebbtide.core.nightly import extracting, pressure, pruning, retention, tasks
from ebbtide.core.nightly.survey import Survey, finds
from ebbtide.core.nightly.visit import BRIEF_WAIT_MS, figures
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import locked
from ebbtide.errors import Unavailable
from ebbtide.stores.postgres import Sql

log = Log(__name__)

_PAGE = 1_000

_COME_DUE = """
SELECT id FROM scope WHERE due_at > 'epoch' AND due_at <= %(now)s
UNION SELECT scope_id FROM wanted UNION SELECT scope_id FROM nightly_failure
"""
_MARK = """
UPDATE scope SET due_at = 'epoch'
WHERE id = ANY(ARRAY(SELECT id FROM scope WHERE id = ANY(%(ids)s) FOR NO KEY UPDATE SKIP LOCKED)) RETURNING id
"""
_UNREAD = """FROM memory WHERE scope_id = %(scope)s AND strategy IS NULL AND kind <> 'cache'
    AND seq > least(summarized_upto, grouped_upto)"""
# What a hold hides is passed over. Releasing it takes the lock, which makes the scope due.
_WORK_WAITS = f"""CASE WHEN least(summarized_upto, grouped_upto) < last_seq THEN {finds(_UNREAD)} END
    OR {finds(tasks.FINISHED)} OR {pressure.OVER_A_CAP}"""


def mark_due(rt: Runtime, now: datetime) -> list[UUID]:
    """Mark the scopes whose time has come, and all of them if the policy file has changed.

    It gives those that stayed locked, and so could not be marked.
    """
    with rt.db.connect() as sql:
        version = _new_policy_version(rt, sql)
        ids = sql.column("SELECT id FROM scope WHERE NOT retired" if version else _COME_DUE, now=now)
        busy: set[UUID] = set()
        for start in range(0, len(ids), _PAGE):
            some = ids[start : start + _PAGE]
            busy |= set(some).difference(sql.column(_MARK, ids=some))
    unmarked = [each for each in sorted(busy) if not _mark(rt, each, now)]
    if version and not unmarked:
        with rt.db.connect() as sql:
            sql.execute("UPDATE installation SET policy_version = %(version)s", version=version)
    return unmarked


def _mark(rt: Runtime, scope_id: UUID, now: datetime) -> bool:
    try:
        with locked(rt, scope_id, now, wait_ms=BRIEF_WAIT_MS):
            return True
    except Unavailable:
        return False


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


def schedule_next(rt: Runtime, scope_id: UUID, now: datetime, wait_ms: int | None = None) -> None:
    """Set when the scope next has work.

    It is read off the scope's state under the lock, so a change made during the night is seen here,
    and one made later sets the epoch again.
    """
    with locked(rt, scope_id, now, wait_ms=wait_ms) as tx:
        tx.execute(
            f"UPDATE scope SET due_at = ({_next_due(rt)}) WHERE id = %(scope)s", **figures(tx.policy, now)
        )


def schedule_page(rt: Runtime, scope_ids: Collection[UUID], now: datetime) -> int:
    """`schedule_next` for many, and for how many it was done. The others stay due, which is safe."""
    try:
        survey = Survey(rt, scope_ids, now)
        scheduled = survey.set_due(dict(survey.rows(_next_due(rt))))
    except failures.OUTAGES:
        raise
    except Exception:  # One scope's fault, which shows below.
        scheduled = set()
    for scope_id in set(scope_ids) - scheduled:
        try:
            schedule_next(rt, scope_id, now, BRIEF_WAIT_MS)
            scheduled.add(scope_id)
        except Exception as error:
            log.warning("scope stays due", scope_id=str(scope_id), code=failures.code_of(error))
    return len(scheduled)


def _next_due(rt: Runtime) -> str:
    """A query of a scope's row. Its LIMIT has the time worked out once, and not for each mention."""
    waits = f"{_WORK_WAITS} OR {extracting.WAITS}" if rt.language_model else _WORK_WAITS
    return f"""SELECT CASE WHEN due <= %(now)s THEN 'epoch' ELSE due END AS due FROM (
        SELECT CASE WHEN {waits} THEN %(now)s ELSE least({retention.NEXT_DUE}, {pruning.NEXT_DUE}) END AS due
        LIMIT 1) earliest"""


def _new_policy_version(rt: Runtime, sql: Sql) -> str | None:
    version = rt.policies.fingerprint(write.mac_key(sql))
    return None if version == sql.value("SELECT policy_version FROM installation") else version
