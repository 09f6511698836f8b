"""Postgres through PgBouncer in transaction mode."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from ebbtide.core.retraction.scrubbing import tables
from ebbtide.errors import Absent, BadCredentials, RefusedItem, Unavailable
from ebbtide.stores import postgres_deadline
from ebbtide.stores.postgres import Database
from tests.stores.test_postgres import backend_of, frozen

pytestmark = pytest.mark.production

_SETTINGS = """SELECT current_setting('search_path') AS path, current_setting('enable_seqscan') AS scans,
                      current_setting('transaction_isolation') AS isolation, now()"""
# PgBouncer sets the first of those two for each client, and Postgres the second for each transaction.
_LEFT_BEHIND = """
SELECT name FROM pg_settings WHERE source = 'session' AND setting <> reset_val
                               AND name NOT IN ('application_name', 'transaction_isolation')
UNION ALL SELECT name FROM pg_prepared_statements
UNION ALL SELECT 'a lock' FROM pg_locks WHERE locktype = 'advisory'
"""


@pytest.fixture(scope="module")
def url(postgres):
    url = postgres.url(postgres.new_database())
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Database.migrate, [Database(url, 1) for _ in range(3)]))
    return url


@pytest.fixture
def database(url):
    """Afterwards, the pooler's other clients must find nothing of it on any server."""
    with closing(Database(url, 2)) as database:
        yield database
    with ExitStack() as held:
        # Each holds its server in a transaction, so together they are lent all of them.
        others = [held.enter_context(psycopg.connect(url)) for _ in range(8)]
        assert [other.execute(_LEFT_BEHIND).fetchall() for other in others] == [[]] * 8


def test_every_statement_has_its_settings_whichever_server_runs_it(database):
    servers = set()
    for borrow in (database.connect, database.transaction, database.apart) * 2:
        with borrow() as sql:
            for _ in range(3):
                *settings, now = sql.row(_SETTINGS)
                assert (settings, now.utcoffset()) == (["ebbtide", "off", "read committed"], timedelta(0))
                servers.add(sql.value("SELECT pg_backend_pid() FROM installation"))

    assert len(servers) > 1


def test_a_statement_commits_by_itself_and_a_failed_one_spoils_no_other(database):
    with database.connect() as sql:
        sql.execute("UPDATE installation SET cache_used = true")
        with pytest.raises(psycopg.DataError):
            sql.execute("UPDATE installation SET cache_used = 1 / 0 > 0")
        assert sql.value("SELECT cache_used FROM installation")
    with pytest.raises(RefusedItem), database.transaction() as sql:
        sql.execute("UPDATE installation SET cache_used = false")
        sql.execute("SELECT 1 / 0")

    with database.connect() as sql:
        assert sql.value("SELECT cache_used FROM installation")


def test_a_transaction_may_still_ask_for_one_snapshot(database):
    with database.transaction() as sql:
        sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        assert sql.row(_SETTINGS).isolation == "repeatable read"


def test_a_lock_has_one_holder_who_holds_no_snapshot(database):
    with database.try_lock(7) as first, database.try_lock(7) as second, database.connect() as sql:
        holder = "SELECT backend_xmin::text FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE objid = 7"
        assert (first, second, sql.column(holder)) == (True, False, [None])
    with database.try_lock(7) as again:
        assert again


def test_a_rewrite_gives_way_to_a_lock(database, url, monkeypatch):
    monkeypatch.setattr(tables, "LOCK_ATTEMPTS", 2)
    with database.apart() as sql:
        with psycopg.connect(url) as reader:
            reader.execute("SELECT FROM ebbtide.content_0")
            assert tables._rewrite_one(sql, "content_0", 0) == tables.BUSY
        assert tables._rewrite_one(sql, "content_0", 0) is None


def test_a_frozen_server_behind_a_pooler_that_answers_is_unavailable(database, monkeypatch):
    backend = backend_of(database)
    with (
        monkeypatch.context() as patch,
        frozen(backend),
        pytest.raises(Unavailable, match="stopped replying"),
    ):
        patch.setattr(postgres_deadline, "SILENCE_S", 0.2)
        backend_of(database)

    assert backend_of(database)


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"password": "wrong"}, BadCredentials),
        ({"user": "nobody"}, BadCredentials),
        ({"sslmode": "disable"}, BadCredentials),
        ({"sslrootcert": "system"}, Unavailable),
        ({"dbname": "missing"}, Absent),
    ],
)
def test_the_poolers_refusals_have_their_kinds(url, change, kind):
    with pytest.raises(Unavailable, match="EBBTIDE_POSTGRES_URL") as caught:
        Database(make_conninfo(url, **change), 1).require_schema()

    assert type(caught.value) is kind
