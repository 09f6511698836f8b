"""The queue of work that writes leave behind: claiming it fairly, and setting aside what keeps failing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from ebbtide.core import failures
from ebbtide.core.extension_calls import Busy, Hung
from ebbtide.core.log import Log
from ebbtide.core.runtime import Runtime
from ebbtide.stores.postgres import Sql

log = Log(__name__)

BATCH = 128
MAX_ATTEMPTS = 4
_SCOPES_PER_BATCH = 64
_MAX_DELAY_S = 30

# A conclusion cannot be written again while a retraction holds the present version of a source, or names
# the conclusion's own tombstone. That can last for days, and these are the cases in which `regenerate` refuses.
_AWAITS_A_RETRACTION = """EXISTS (
    WITH RECURSIVE walk AS (
        SELECT source_id AS id FROM edge WHERE memory_id = o.memory_id
        UNION SELECT source_id FROM far_edge WHERE memory_id = o.memory_id AND NOT imported
        UNION SELECT s.superseded_by FROM walk JOIN memory s ON s.id = walk.id
              WHERE s.superseded_by <> o.memory_id AND s.erased_at IS NULL AND s.scope_id = o.scope_id)
    SELECT FROM walk JOIN memory s ON s.id = walk.id
    WHERE s.erased_at IS NULL AND s.kind <> 'cache' AND s.deleted_at IS NULL AND NOT s.stale
      AND (s.status = 'active' OR (s.status = 'closed' AND s.kind = 'task' AND s.superseded_by IS NULL))
      AND NOT EXISTS (SELECT FROM visible WHERE id = s.id))
    OR EXISTS (SELECT FROM hold WHERE memory_id = m.id AND active AND target)
    OR m.seq <= (SELECT hidden_upto FROM scope WHERE id = m.scope_id)"""
# Work on a held memory waits: an undo lets it go on, and an erasure deletes it.
_WORKABLE = f"""NOT o.set_aside AND (
    SELECT (m.erased_at IS NOT NULL OR EXISTS (SELECT FROM visible WHERE id = m.id))
       AND CASE o.task WHEN 'regenerate' THEN NOT ({_AWAITS_A_RETRACTION}) ELSE true END
    FROM memory m WHERE m.id = o.memory_id)"""
# Steps through the index from one scope to the next, so its cost does not follow the backlog.
_WAITING_SCOPES = """WITH RECURSIVE waiting(scope_id) AS (
    (SELECT scope_id FROM outbox WHERE NOT set_aside ORDER BY scope_id LIMIT 1)
    UNION ALL SELECT (
        SELECT scope_id FROM outbox WHERE NOT set_aside AND scope_id > w.scope_id ORDER BY scope_id LIMIT 1)
    FROM waiting w WHERE w.scope_id IS NOT NULL)"""
_LANE = "get_byte(uuid_send(w.scope_id), 15) %% %(lanes)s"
_DUE = f"FROM outbox o WHERE o.scope_id = w.scope_id AND o.not_before <= now() AND {_WORKABLE} ORDER BY o.id"


@dataclass(frozen=True)
class Entry:
    id: int
    scope_id: UUID
    memory_id: UUID
    task: str


def lane_of(scope_id: UUID, lanes: int) -> int:
    return scope_id.bytes[15] % lanes


def busy_lanes(sql: Sql, lanes: int) -> list[int]:
    return sql.column(
        f"{_WAITING_SCOPES} SELECT DISTINCT {_LANE} FROM waiting w, LATERAL (SELECT {_DUE} LIMIT 1) o",
        lanes=lanes,
    )


def waiting_scopes(sql: Sql, lane: int, lanes: int) -> list[UUID]:
    """The lane's scopes that have work due, those that have waited longest first."""
    return sql.column(
        f"""{_WAITING_SCOPES} SELECT w.scope_id FROM waiting w, LATERAL (SELECT o.id {_DUE} LIMIT 1) o
            WHERE {_LANE} = %(lane)s ORDER BY o.id LIMIT {_SCOPES_PER_BATCH}""",
        lane=lane,
        lanes=lanes,
    )


def claim(sql: Sql, scope_ids: Sequence[UUID]) -> tuple[list[Entry], list[Entry]]:
    """A batch, and the one after it. Each scope has an equal share, so that a busy one starves no other."""
    if not scope_ids:
        return [], []
    share = BATCH // len(scope_ids)
    # With a parameter for the limit or a list of known length, this would be planned anew each time.
    rows = sql.rows(
        f"""SELECT o.* FROM unnest((SELECT %(scopes)s::uuid[])) w (scope_id), LATERAL (
                SELECT *, row_number() OVER (ORDER BY id) AS place FROM (
                    SELECT o.id, o.scope_id, o.memory_id, o.task {_DUE} LIMIT {2 * share}) o) o""",
        scopes=list(scope_ids),
    )
    now = [Entry(*row[:-1]) for row in rows if row.place <= share]
    return now, [Entry(*row[:-1]) for row in rows if row.place > share]


def pending(sql: Sql, scope_id: UUID) -> bool:
    return bool(
        sql.value(f"SELECT true FROM outbox o WHERE o.scope_id = %(id)s AND {_WORKABLE} LIMIT 1", id=scope_id)
    )


def scopes_waiting_upto(sql: Sql, entry_id: int | None) -> list[UUID]:
    """Some of the scopes that still have untried work from this entry or before."""
    return sql.column(
        f"""SELECT DISTINCT scope_id FROM (
                SELECT o.scope_id FROM outbox o
                WHERE o.id <= %(id)s AND o.error_code IS NULL AND {_WORKABLE} LIMIT {BATCH}) o""",
        id=entry_id,
    )


def backlog(sql: Sql) -> tuple[int, float, int, list[str]]:
    """The rows that wait, the age of the oldest in seconds, the rows set aside, and their error codes."""
    waiting, age_s = sql.row(
        f"""SELECT count(*), coalesce(extract(epoch FROM now() - min(enqueued_at)), 0)::float AS age_s
            FROM outbox o WHERE {_WORKABLE}"""
    )
    failed = dict(sql.rows("SELECT error_code, count(*) FROM outbox WHERE set_aside GROUP BY 1"))
    return waiting, age_s, sum(failed.values()), sorted(failed)


def finish(sql: Sql, entries: Sequence[Entry]) -> None:
    sql.execute("DELETE FROM outbox WHERE id = ANY(%(ids)s::bigint[])", ids=[entry.id for entry in entries])


def attempt(rt: Runtime, entry: Entry, work: Callable[[Runtime, UUID, UUID], None]) -> bool:
    """Do one entry's work and finish it. A failure postpones that entry and stops nothing else."""
    run = partial(work, rt, entry.scope_id, entry.memory_id)
    try:
        if entry.task == "regenerate":
            rt.extension_calls.run("strategy", _strategy_of(rt, entry), entry.scope_id, run)
        else:
            run()
    except Exception as error:
        postpone(rt, entry, error)
        return False
    with rt.db.connect() as sql:
        finish(sql, [entry])
    return True


def _strategy_of(rt: Runtime, entry: Entry) -> str:
    with rt.db.connect() as sql:
        recorded = sql.value("SELECT strategy FROM memory WHERE id = %(id)s", id=entry.memory_id)
    registered = rt.extensions.strategy_for(recorded)
    return registered[0] if registered else "that is not registered"


def lease(sql: Sql, entry: Entry, seconds: float) -> None:
    """Keep an entry that is still being worked on out of later batches, unless it was just postponed."""
    sql.execute(
        """UPDATE outbox SET not_before = now() + make_interval(secs => %(seconds)s)
           WHERE id = %(id)s AND not_before <= now()""",
        id=entry.id,
        seconds=float(seconds),
    )


def postpone(rt: Runtime, entry: Entry, error: Exception) -> None:
    """Try again later. An outage is waited out for as long as it lasts; other failures are counted."""
    code, origin = failures.code_of(error), failures.origin_of(error)
    if not isinstance(error, Busy):
        log.warning("postponed", task=entry.task, memory_id=str(entry.memory_id), code=code, origin=origin)
    with rt.db.connect() as sql:
        sql.execute(
            """UPDATE outbox SET error_code = %(code)s, attempts = attempts + %(counted)s::int,
                   set_aside = attempts + %(counted)s::int >= %(most)s,
                   not_before = now() + least(
                       greatest((now() - enqueued_at) / 4, '1 s'), make_interval(secs => %(longest)s))
               WHERE id = %(id)s""",
            id=entry.id,
            code=code,
            counted=not isinstance(error, failures.OUTAGES),
            most=1 if isinstance(error, Hung) else MAX_ATTEMPTS,
            longest=_MAX_DELAY_S,
        )


def retry_set_aside(sql: Sql) -> int:
    return sql.execute(
        """UPDATE outbox SET set_aside = false, attempts = 0, error_code = NULL, enqueued_at = now(),
               not_before = now() WHERE set_aside"""
    ).rowcount
