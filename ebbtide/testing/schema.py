"""What a throwaway database has beyond Ebbtide's tables: a clock that moves, and a way to empty it."""

import psycopg

# Before the migrations, so that the columns' defaults call the new function too.
CLOCK = """
CREATE SCHEMA testing;
CREATE TABLE testing.clock AS SELECT interval '0' AS shift;
ALTER FUNCTION pg_catalog.now() RENAME TO real_now;
CREATE FUNCTION pg_catalog.now() RETURNS timestamptz LANGUAGE plpgsql STABLE
    AS 'BEGIN RETURN pg_catalog.real_now() + (SELECT shift FROM testing.clock); END';
"""

_TABLES = """SELECT relname FROM pg_class
    WHERE relnamespace = 'ebbtide'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition"""
_SEQUENCES = """SELECT sequencename, coalesce(last_value, start_value), last_value IS NOT NULL
    FROM pg_sequences WHERE schemaname = 'ebbtide'"""


def add_reset(connection: psycopg.Connection) -> None:
    """Define `testing.reset()`, which brings every table and sequence back to what it is now.

    A copy of the database, or TRUNCATE, would take far longer, and every connection would have to plan anew.
    It must run as a replica, for which no trigger fires: not a foreign key's, nor the audit trail's guard.
    """
    steps = ["UPDATE testing.clock SET shift = '0'"]
    for (table,) in connection.execute(_TABLES).fetchall():
        steps.append(f'DELETE FROM ebbtide."{table}"')
        if connection.execute(f'SELECT FROM ebbtide."{table}" LIMIT 1').rowcount:
            connection.execute(f'CREATE TABLE testing."{table}" AS TABLE ebbtide."{table}"')
            steps.append(f'INSERT INTO ebbtide."{table}" OVERRIDING SYSTEM VALUE TABLE testing."{table}"')
    for name, value, used in connection.execute(_SEQUENCES).fetchall():
        steps.append(f"PERFORM setval('ebbtide.{name}', {value}, {used})")
    connection.execute(
        f"CREATE FUNCTION testing.reset() RETURNS void LANGUAGE plpgsql AS $$ BEGIN {'; '.join(steps)}; END $$"
    )
