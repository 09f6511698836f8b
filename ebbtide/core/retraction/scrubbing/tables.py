"""Rewriting the tables that held erased content, with their TOAST and indexes, one partition at a time."""

import time
from contextlib import suppress
from functools import cache

from psycopg.errors import DeadlockDetected, InsufficientPrivilege, LockNotAvailable

from ebbtide.core.memories.tombstones import CONTENT_TABLES
from ebbtide.core.retraction.scrubbing import horizon
from ebbtide.core.scopes import PARTITIONS
from ebbtide.stores.postgres import Sql

NOT_OWNER = "the role may not rewrite the tables: scrub as their owner, or grant it MAINTAIN"
BUSY = "a table stayed locked by another transaction, so the rows stay until a later scrub"

# Readers queue behind a waiting rewrite, so it waits this long at most, and then lets them pass.
LOCK_TIMEOUT_MS = 100
LOCK_ATTEMPTS = 10
_PAUSE_S = 0.1
# Past deadlock_timeout, which is when Postgres cancels an autovacuum that is in the way.
_AUTOVACUUM_TIMEOUT_MS = 3_000

_DUE = "wal_position IS NULL AND xid < %(horizon)s"
_IN_PART = f"satisfies_hash_partition('content'::regclass, {PARTITIONS}, %(part)s::int, scope_id)"


def rewrite(sql: Sql, oldest_xid: int, wal_position: str) -> tuple[int, str]:
    """Move the residue below the horizon to its WAL stage. Gives a count of tables, and any obstacle."""
    obstacles: dict[str, str | None] = {}
    newest = sql.value(f"SELECT max(xid) FROM residue WHERE {_DUE}", horizon=oldest_xid)

    @cache
    def done(table: str) -> bool:
        obstacles[table] = _rewrite_one(sql, table, newest)
        return obstacles[table] is None

    for part in range(PARTITIONS):
        due = sql.row(
            f"""SELECT count(*), bool_or((SELECT retired FROM scope WHERE id = r.scope_id)) AS names,
                       bool_or(EXISTS (SELECT FROM proposal WHERE scope_id = r.scope_id)
                               OR (SELECT hidden_upto > 0 FROM scope WHERE id = r.scope_id)) AS notes
                FROM (SELECT DISTINCT scope_id FROM residue WHERE {_DUE} AND {_IN_PART}) r""",
            horizon=oldest_xid,
            part=part,
        )
        if not due[0]:
            continue
        names = [f"{table}_{part}" for table in CONTENT_TABLES]
        names += ["scope_name"] * due.names + ["proposal_note"] * due.notes
        if all(map(done, names)):
            sql.execute(
                f"UPDATE residue SET wal_position = {wal_position} WHERE {_DUE} AND {_IN_PART}",
                horizon=oldest_xid,
                part=part,
            )
    found = [each for each in obstacles.values() if each is not None]
    return len(obstacles) - len(found), found[0] if found else BUSY


def _rewrite_one(sql: Sql, table: str, newest_xid: int) -> str | None:
    """None once the table is in a new file that has no row deleted up to `newest_xid`."""
    state = f"""SELECT relfilenode, {horizon.widened("relfrozenxid")} AS horizon
                FROM pg_class WHERE oid = %(table)s::text::regclass"""
    before = sql.row(state, table=table)
    for _ in range(LOCK_ATTEMPTS):
        try:
            (_cluster if sql.connection.pooled else _vacuum)(sql, table)
        except InsufficientPrivilege:
            return NOT_OWNER
        except (LockNotAvailable, DeadlockDetected):
            _dislodge_autovacuum(sql, table)
            time.sleep(_PAUSE_S)
            continue
        # VACUUM merely warns a role that may not run it, and never tells what it kept. The catalog
        # shows both: a rewrite gets a new file, and records the horizon that it went by.
        after = sql.row(state, table=table)
        if after.relfilenode == before.relfilenode:
            return NOT_OWNER
        return None if after.horizon > newest_xid else horizon.OLD_SNAPSHOT
    return BUSY


def _vacuum(sql: Sql, table: str) -> None:
    sql.execute(f"SET lock_timeout = {LOCK_TIMEOUT_MS}")
    try:
        sql.execute(f"VACUUM FULL {table}")
    finally:
        if not sql.connection.closed:
            sql.execute("RESET lock_timeout")


def _cluster(sql: Sql, table: str) -> None:
    """The same rewrite, in the order of the key. It may run in a transaction, so the timeout ends with it."""
    key = sql.value(
        "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = %(table)s::text::regclass AND indisprimary",
        table=table,
    )
    with sql.connection.transaction():
        sql.execute(f"SET LOCAL lock_timeout = {LOCK_TIMEOUT_MS}")
        sql.execute(f"CLUSTER {table} USING {key}")


def _dislodge_autovacuum(sql: Sql, table: str) -> None:
    """Wait for a lock that conflicts with vacuums, and with no reader or writer."""
    with suppress(LockNotAvailable, DeadlockDetected), sql.connection.transaction():
        sql.execute(f"SET LOCAL lock_timeout = {_AUTOVACUUM_TIMEOUT_MS}")
        sql.execute(f"LOCK {table} IN SHARE UPDATE EXCLUSIVE MODE")
