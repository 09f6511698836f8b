"""The pool and its deadline, on a Postgres of these tests' own."""

from contextlib import closing, contextmanager

import psutil
import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from ebbtide.errors import Absent, BadCredentials, ConfigurationError, RefusedItem, Unavailable
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from ebbtide.stores import postgres, postgres_deadline
from ebbtide.stores.postgres import Database


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    stack = Stack(Settings(home=tmp_path_factory.mktemp("postgres")))
    try:
        stack.up(["postgres"])
        yield stack.connection()["postgres_url"]
    finally:
        stack.down()


@pytest.fixture
def database(url, monkeypatch):
    monkeypatch.setattr(postgres_deadline, "SILENCE_S", 0.2)
    with closing(Database(url, 2)) as database:
        yield database


def backend_of(database):
    with database.connect() as sql:
        return sql.value("SELECT pg_backend_pid()")


@contextmanager
def frozen(backend):
    server = psutil.Process(backend).parent()
    processes = [server, *server.children()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(postgres_deadline, "CONNECT_TIMEOUT_S", 2)
        try:
            for each in processes:
                each.suspend()
            yield
        finally:
            for each in processes:
                each.resume()


def test_a_frozen_server_is_unavailable_until_it_thaws(database):
    with frozen(backend_of(database)), pytest.raises(Unavailable, match="stopped replying"):
        backend_of(database)

    assert backend_of(database)


def test_a_server_that_freezes_in_the_middle_of_long_work_is_unavailable(database):
    with (
        pytest.raises(Unavailable, match="stopped replying"),
        database.apart() as sql,
        frozen(sql.connection.info.backend_pid),
    ):
        sql.execute("VACUUM FULL pg_description")


def test_a_long_statement_finishes_on_a_server_that_answers(database):
    for borrow in (database.transaction, database.apart):
        with borrow() as sql:
            assert sql.value("SELECT 7 FROM pg_sleep(0.6)") == 7


def test_a_long_statement_finishes_on_a_server_that_takes_no_more_connections(database, url):
    with database.connect() as sql:
        sql.execute("CREATE ROLE lonely LOGIN PASSWORD 'lonely' CONNECTION LIMIT 1")

    with (
        closing(Database(make_conninfo(url, user="lonely", password="lonely"), 1)) as one,
        one.connect() as sql,
    ):
        assert sql.value("SELECT 7 FROM pg_sleep(0.6)") == 7


def test_a_connection_that_the_server_ended_is_replaced_without_an_error(database, url):
    ended = backend_of(database)
    with psycopg.connect(url) as admin:
        admin.execute("SELECT pg_terminate_backend(%s, 10000)", [ended])

    assert backend_of(database) != ended


def test_a_full_pool_says_so_and_a_failure_to_connect_takes_no_place_in_it(url, monkeypatch):
    monkeypatch.setattr(postgres, "_POOL_WAIT_S", 0.05)
    with closing(Database(url, 1)) as one, one.connect(), pytest.raises(Unavailable, match="POOL_SIZE"):
        backend_of(one)

    refused = Database(make_conninfo(url, password="wrong"), 1)
    for _ in range(2):
        with pytest.raises(BadCredentials):
            backend_of(refused)


def test_a_transaction_that_was_left_open_is_not_inherited(database):
    with database.connect() as sql:
        sql.execute("BEGIN")
        sql.execute("CREATE TABLE public.abandoned ()")

    with database.connect() as sql:
        assert sql.value("SELECT to_regclass('public.abandoned')::text") is None


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"password": "wrong"}, BadCredentials),
        ({"user": "nobody"}, BadCredentials),
        ({"dbname": "missing"}, Absent),
        ({"sslmode": "require"}, Unavailable),
    ],
)
def test_a_failure_to_connect_has_its_kind_and_names_its_setting(url, change, kind):
    with pytest.raises(Unavailable, match="EBBTIDE_POSTGRES_URL") as caught:
        backend_of(Database(make_conninfo(url, **change), 1))

    assert type(caught.value) is kind


def test_a_url_that_is_none_is_not_quoted():
    with pytest.raises(ConfigurationError, match="EBBTIDE_POSTGRES_URL must look like") as caught:
        backend_of(Database("hunter2", 1))

    assert "hunter2" not in str(caught.value)


def test_a_value_that_does_not_fit_is_refused_and_not_quoted(database):
    with pytest.raises(RefusedItem) as caught, database.connect() as sql:
        sql.value("SELECT %(word)s::text::int", word="marzipan")

    assert (caught.value.code, "marzipan" in str(caught.value)) == ("postgres-refused-item", False)


def test_a_server_that_has_become_read_only_is_an_outage_and_is_left(database):
    with pytest.raises(Unavailable, match="primary"), database.connect() as sql:
        sql.execute("SET default_transaction_read_only = on")
        sql.execute("CREATE TABLE public.after_failover ()")

    with database.connect() as sql:
        assert sql.value("SHOW transaction_read_only") == "off"


def test_a_direct_connection_prepares_its_statements(database):
    with database.connect() as sql:
        for _ in range(3):
            sql.value("SELECT 7")
        assert "SELECT 7" in sql.column("SELECT statement FROM pg_prepared_statements")


def test_a_role_needs_only_its_schema_and_is_told_so(url):
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE ROLE tenant LOGIN PASSWORD 'tenant'")
        with closing(Database(make_conninfo(url, user="tenant", password="tenant"), 1)) as database:
            with pytest.raises(ConfigurationError, match="CREATE SCHEMA ebbtide AUTHORIZATION"):
                database.migrate()
            admin.execute("CREATE SCHEMA ebbtide AUTHORIZATION tenant")

            database.migrate()

            database.require_schema()
            with pytest.raises(BadCredentials, match="pg_authid"), database.connect() as sql:
                sql.execute("SELECT FROM pg_authid")
