"""Getting Postgres to delete the WAL segments that hold erased content, and checking that it has."""

from dataclasses import dataclass

from psycopg.errors import (
    FeatureNotSupported,
    InsufficientPrivilege,
    ObjectNotInPrerequisiteState,
    UndefinedFunction,
)

from ebbtide.domain.receipt import Outcome
from ebbtide.stores.postgres import Sql

CLEARED = "its tables were rewritten, and its old WAL is deleted"
_BUT = "its tables were rewritten, but "
ARCHIVED = _BUT + "its WAL is archived (archive_mode), and the archive is out of reach"
RECYCLED = _BUT + "it reuses WAL files (wal_recycle), which keep old bytes until they are overwritten"
RETAINED = _BUT + "a replication slot, wal_keep_size or a backup keeps the old WAL until a later scrub"
UNPRIVILEGED = (
    _BUT + "the role may not clear the WAL: grant it pg_checkpoint, pg_monitor and EXECUTE on pg_switch_wal"
)
HIDDEN = _BUT + "the server does not let its WAL be looked at, as on Aurora, so the WAL is out of reach"
_ALL = 2**63 - 1

# SQL for how far the WAL has come, and for a position that no cleared WAL covers.
POSITION = "(SELECT pg_current_wal_insert_lsn() - '0/0')"
UNKNOWN = str(_ALL)

FACTS = """
SELECT current_setting('archive_mode') <> 'off' AS archived,
       current_setting('wal_recycle')::bool AS recycled,
       has_function_privilege('pg_ls_waldir()', 'EXECUTE') AS may_list,
       has_function_privilege('pg_switch_wal()', 'EXECUTE')
           AND pg_has_role('pg_checkpoint', 'USAGE') AS may_clear
"""
# A file's name is its timeline, the high half of its first position, and its number within that half.
_SEGMENTS = """
SELECT min(start) AS oldest, count(*) FILTER (WHERE start > pg_current_wal_insert_lsn() - '0/0') AS spare
FROM (
    SELECT (('x' || substr(name, 9, 8))::bit(32)::bigint << 32)
           + ('x' || substr(name, 17, 8))::bit(32)::bigint
             * pg_size_bytes(current_setting('wal_segment_size')) AS start
    FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}([.]partial)?$') segments
"""


@dataclass(frozen=True)
class State:
    """Positions up to `gone_upto` are in no file. For those up to `settled_upto`, no scrub can do more."""

    obstacle: str
    gone_upto: int = -1
    settled_upto: int = -1

    def outcome(self, position: int) -> Outcome:
        return Outcome(True, CLEARED) if position <= self.gone_upto else Outcome(False, self.obstacle)


UNSEEN = State(HIDDEN, settled_upto=_ALL)


def is_shown(sql: Sql) -> bool:
    try:
        sql.execute(f"SELECT {POSITION}")
    except (FeatureNotSupported, InsufficientPrivilege, ObjectNotInPrerequisiteState, UndefinedFunction):
        return False
    return True


def adopt_foreign_positions(sql: Sql) -> None:
    """An unknown position, or one that a dump brought from another cluster, is at most the present one."""
    sql.execute(f"UPDATE residue SET wal_position = {POSITION} WHERE wal_position > {POSITION}")


def clear(sql: Sql, position: int | None) -> State:
    """Try to rid the data folder of the WAL up to `position`."""
    if position is None:
        return State(RETAINED)
    facts = sql.row(FACTS)
    if facts.recycled:
        return State(ARCHIVED if facts.archived else RECYCLED, settled_upto=_ALL)
    if facts.may_clear and not (facts.may_list and sql.row(_SEGMENTS).oldest >= position):
        sql.execute("SELECT pg_switch_wal()::text")
        sql.execute("CHECKPOINT")
    if facts.archived:
        return State(ARCHIVED, settled_upto=_ALL)
    if not facts.may_list:
        return State(UNPRIVILEGED)
    segments = sql.row(_SEGMENTS)
    # Postgres makes one file ahead. More were recycled before the setting was turned off.
    if segments.spare > 1:
        return State(RECYCLED)
    return State(RETAINED if facts.may_clear else UNPRIVILEGED, segments.oldest, segments.oldest)
