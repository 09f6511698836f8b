"""Every column says what retraction does to it, and is held to its word."""

import psycopg
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from ebbtide.models import metadata
from ebbtide.stores.postgres import SCHEMA_REVISION
from tests.retraction.erasure.marks import STORED, new_marks, write_everything
from tests.support.installation import WAIT_S, eventually

_TABLES = """SELECT oid, relname FROM pg_class
             WHERE relnamespace = current_schema()::regnamespace AND relkind IN ('r', 'p')
               AND NOT relispartition AND relname <> 'alembic_version'"""
_SCHEMA = f"""
WITH t AS ({_TABLES})
SELECT concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attcollation::regcollation,
                 attnotnull, attidentity, attgenerated, pg_get_expr(adbin, adrelid))
FROM t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
UNION ALL SELECT pg_get_indexdef(indexrelid, 0, true) FROM t JOIN pg_index ON indrelid = t.oid
UNION ALL SELECT concat_ws(' ', relname, pg_get_constraintdef(c.oid))
          FROM t JOIN pg_constraint c ON conrelid = t.oid
UNION ALL SELECT concat_ws(' ', relname, pg_get_partkeydef(oid)) FROM t
"""
_FILES = """SELECT coalesce(pg_partition_root(oid), oid)::regclass::text AS name, relfilenode FROM pg_class
            WHERE relkind = 'r' AND relnamespace = 'ebbtide'::regnamespace"""
# Statistics of these say nothing of content, and the planner needs them.
_OPAQUE = {"scope_id", "seq", "shelf", "space_id", "proposal_id"}


def declared(treatment, tables=metadata):
    """The (table, column) pairs with this treatment. None stands for those that declare none."""
    return {
        (table.name, column.name)
        for table in tables.sorted_tables
        for column in table.columns
        if column.info.get("retraction") == treatment
    }


def holding(site, columns, marks):
    """The (table, column, mark's name) of each mark that these columns hold, as text or as bytes."""
    found = set()
    for table, column in columns:
        [(values,)] = site.rows(
            f'SELECT lower(coalesce(array_agg("{column}"::text)::text, \'\')) FROM "{table}"'
        )
        found |= {
            (table, column, name)
            for name, mark in marks.items()
            if mark in values or mark.encode().hex() in values
        }
    return found


def filled(site, columns):
    return {
        (table, name) for table, name in columns if site.rows(f'SELECT FROM {table} WHERE "{name}" NOTNULL')
    }


def test_every_column_is_declared_kept_or_erased():
    assert declared(None) == set(), "Declare each with `kept` or `erased`, from ebbtide.models.columns."


def test_a_column_without_a_declaration_is_noticed():
    tables = sa.MetaData()
    metadata.tables["content"].to_metadata(tables).append_column(sa.Column("title", sa.Text))

    assert declared(None, tables) == {("content", "title")}


def test_the_migrations_produce_the_models_schema(shared):
    with psycopg.connect(shared.options["postgres_url"], options="-c search_path=ebbtide") as connection:
        migrated = set(connection.execute(_SCHEMA))
        assert connection.execute("SELECT * FROM alembic_version").fetchall() == [(SCHEMA_REVISION,)]
        connection.execute("CREATE SCHEMA modelled; SET search_path = modelled")
        for table in metadata.sorted_tables:
            for statement in (sa.schema.CreateTable(table), *map(sa.schema.CreateIndex, table.indexes)):
                connection.execute(str(statement.compile(dialect=postgresql.dialect())))
        modelled = set(connection.execute(_SCHEMA))
        connection.rollback()

    assert len(modelled) > len(declared("kept"))
    assert migrated == modelled


def test_analyze_samples_no_erased_column(shared):
    sampled = shared.rows(
        """SELECT coalesce(pg_partition_root(c.oid), c.oid)::regclass::text AS name, attname::text
           FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
           WHERE relnamespace = 'ebbtide'::regnamespace AND attstattarget IS DISTINCT FROM 0"""
    )

    assert {name for _, name in set(map(tuple, sampled)) & declared("erased")} == _OPAQUE


@pytest.fixture
def site(install):
    site = install()
    site.start_worker()
    return site


def test_erased_columns_are_emptied_and_rewritten_and_kept_ones_never_hold_content(site):
    erased, kept, marks = declared("erased"), declared("kept"), new_marks()
    memory, roots = write_everything(site.client, marks)
    memory.maintain()
    assert filled(site, erased) == erased, "Make `write_everything` fill the new column."
    assert {name for *_, name in holding(site, erased, marks)} == set(STORED) - {
        "earlier_metadata",
        "earlier_cached",
    }
    assert holding(site, kept, marks) == set()

    retraction = memory.retract(roots)
    memory.approve(next(each for each in memory.proposals() if each.action == "retract"))
    retraction.wait(WAIT_S)

    assert {name for *_, name in holding(site, erased, marks)} == {"scope", "decider"}
    files = set(site.rows(_FILES))

    memory.retract_all().wait(WAIT_S)
    eventually(lambda: not site.client.scrub().pending)

    assert filled(site, erased) == set()
    assert {row.name for row in set(site.rows(_FILES)) - files} == {table for table, _ in erased}
    assert holding(site, kept, marks) == set()
    assert not [mark for mark in marks.values() if mark in site.rt.ledger.path.read_text()]
