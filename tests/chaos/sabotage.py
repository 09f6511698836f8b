"""Safeguards taken out of a run's own database, to show that the checker can fail. The product has no such switch."""

import psycopg


def _skip(event, table, when="true"):
    return f"""CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
               CREATE TRIGGER skip BEFORE {event} ON {table} FOR EACH ROW WHEN ({when}) EXECUTE FUNCTION skip()"""


SAFEGUARDS = {
    # Reads no longer consult the holds, so a memory stays readable until it is erased.
    "holds": "CREATE OR REPLACE VIEW visible AS SELECT m.* FROM memory m WHERE m.erased_at IS NULL",
    # Sources are not recorded, so descendants outlive them.
    "lineage": _skip("INSERT", "edge"),
    "far-lineage": _skip("INSERT", "far_edge"),
    # An undo releases nothing.
    "release": _skip("UPDATE", "hold", "OLD.active AND NOT NEW.active AND NEW.fate IS NULL"),
}


def remove(postgres_url, safeguard):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"SET search_path = ebbtide; {SAFEGUARDS[safeguard]}")
