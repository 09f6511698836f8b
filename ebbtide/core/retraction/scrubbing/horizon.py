"""Which deletions no snapshot can see past. A rewrite copies every other deleted row into its new file."""

import time

from ebbtide.stores.postgres import Sql

OLD_SNAPSHOT = (
    "an older transaction, a dump or a replica can still read the rows, so they stay until a later scrub"
)
PATIENCE_S = 3.0
_POLL_S = 0.02

# Postgres shows these as 32-bit ids, and `age` is how they compare with its 64-bit ones.
# A plain VACUUM's own snapshot holds nothing back.
_HORIZON = """
SELECT least(pg_snapshot_xmin(pg_current_snapshot())::text::bigint, min({widened})) FROM (
    SELECT backend_xmin AS xid FROM pg_stat_activity
    WHERE (datname = current_database() OR datid IS NULL)
      AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL SELECT xmin FROM pg_replication_slots) holders
"""


def widened(xid: str) -> str:
    """SQL for the 64-bit form of a recent 32-bit transaction id."""
    latest = "pg_snapshot_xmax(pg_current_snapshot())"
    return f"({latest}::text::bigint + age({latest}::xid) - age({xid}))"


def wait(sql: Sql) -> tuple[str, int]:
    """A snapshot of now, and the horizon, after a moment for running transactions to end."""
    # A dump brings along another cluster's transaction ids, and none of its deleted rows.
    sql.execute(
        "UPDATE residue SET xid = 0 WHERE xid >= pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
    )
    began, newest = sql.row(
        "SELECT pg_current_snapshot()::text, coalesce(max(xid), 0) FROM residue WHERE wal_position IS NULL"
    )
    ceiling = sql.value("SELECT pg_snapshot_xmax(%(began)s::text::pg_snapshot)::text::bigint", began=began)
    deadline = time.monotonic() + PATIENCE_S
    while (horizon := sql.value(_HORIZON.format(widened=widened("xid")))) <= newest:
        if time.monotonic() > deadline:
            break
        time.sleep(_POLL_S)
    return began, min(horizon, ceiling)
