"""Removing the bytes of erased content from the stores' files, and saying so in the receipts.

The `residue` table is the list of work. A row goes through two stages, its tables and then the WAL,
and is deleted once no later scrub could do more for it.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ebbtide.core.retraction import receipts
from ebbtide.core.retraction.scrubbing import horizon, mirrors, tables, wal
from ebbtide.core.runtime import Runtime
from ebbtide.domain.receipt import Outcome, ScrubReport
from ebbtide.errors import Unavailable
from ebbtide.stores.postgres import Sql

_SCRUB_LOCK = 0xEBB2
_TURN_POLLS = 120
_TURN_POLL_S = 0.5
_PAGE = 1_000

# Residue that was committed when this scrub began. Later rows belong to the next one.
_OURS = "pg_visible_in_snapshot(xid::text::xid8, %(began)s::text::pg_snapshot)"
_STAGE = """bool_or(wal_position IS NULL AND xid >= %(horizon)s) AS visible,
            bool_or(wal_position IS NULL) AS in_tables, max(wal_position) AS wal_position"""


def scrub(rt: Runtime) -> ScrubReport:
    """Scrub all that was erased before this call. With nothing erased it costs one query."""
    with rt.db.connect() as sql:
        if not sql.value("SELECT true FROM residue LIMIT 1"):
            return ScrubReport({})
    with _turn(rt), rt.db.apart() as own:
        key = receipts.signing_key(rt, own)
        shows_wal = wal.is_shown(own)
        if shows_wal:
            wal.adopt_foreign_positions(own)
        began, oldest_xid = horizon.wait(own)
        sql = Sql(own.connection, began=began, horizon=oldest_xid)
        if not sql.value(f"SELECT true FROM residue WHERE {_OURS} LIMIT 1"):
            return ScrubReport({})
        rewritten, obstacle = tables.rewrite(sql, oldest_xid, wal.POSITION if shows_wal else wal.UNKNOWN)
        log = wal.clear(sql, sql.value("SELECT max(wal_position) FROM residue")) if shows_wal else wal.UNSEEN
        others = mirrors.scrub(rt)

        def outcomes(stage: Any) -> dict[str, Outcome]:
            if stage.in_tables:
                why = horizon.OLD_SNAPSHOT if stage.visible else obstacle
                return {"postgres": Outcome(False, why), **others}
            return {"postgres": log.outcome(stage.wal_position), **others}

        overall = outcomes(sql.row(f"SELECT {_STAGE} FROM residue WHERE {_OURS}"))
        amended, foreign, after = 0, [], None
        while page := _receipts_due(sql, after):
            for stage in page:
                if receipts.amend(sql, key, stage.id, outcomes(stage)):
                    amended += 1
                else:
                    foreign.append(stage.id)
            after = page[-1].id
        _discharge(sql, log.settled_upto, foreign)
        pending = sql.value(f"SELECT count(DISTINCT scope_id) FROM residue WHERE {_OURS}")
    if foreign:
        overall["receipts"] = Outcome(
            False, f"{len(foreign)} were not updated: they were altered, or signed with another key"
        )
    return ScrubReport(overall, rewritten, amended, pending)


@contextmanager
def _turn(rt: Runtime) -> Iterator[None]:
    # By polling: a statement that waited for the lock would hold back the running scrub's horizon.
    for _ in range(_TURN_POLLS):
        with rt.db.try_lock(_SCRUB_LOCK) as ours:
            if ours:
                yield
                return
        time.sleep(_TURN_POLL_S)
    raise Unavailable("Postgres", "Another scrub is at work in it. Try again when that has finished.")


def _receipts_due(sql: Sql, after: object) -> list[Any]:
    """Issuing a receipt leaves residue, so these were all issued before this scrub began."""
    return sql.rows(
        f"""SELECT retraction_id AS id, {_STAGE} FROM residue
            WHERE (%(after)s::uuid IS NULL OR retraction_id > %(after)s)
              AND (SELECT receipt IS NOT NULL FROM retraction WHERE id = retraction_id)
            GROUP BY retraction_id HAVING bool_and({_OURS}) ORDER BY retraction_id LIMIT {_PAGE}""",
        after=after,
    )


def _discharge(sql: Sql, settled_upto: int, foreign: list[Any]) -> None:
    """Delete the finished residue, and of the rest all but the latest, so that the table stays small."""
    sql.execute(
        """DELETE FROM residue WHERE wal_position <= %(settled)s
           AND (retraction_id IS NULL OR retraction_id <> ALL(%(foreign)s::uuid[]))""",
        settled=settled_upto,
        foreign=foreign,
    )
    sql.execute(
        """DELETE FROM residue WHERE id IN (
               SELECT id FROM (SELECT id, row_number() OVER (
                   PARTITION BY scope_id, retraction_id, wal_position IS NULL
                   ORDER BY wal_position DESC, xid DESC) AS place FROM residue WHERE xid < %(horizon)s) ranked
               WHERE place > 1)"""
    )
