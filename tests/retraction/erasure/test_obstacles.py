"""A scrub that cannot finish says so in the receipt, and a later one finishes if it can."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import valkey
from psycopg.conninfo import make_conninfo

import ebbtide
from ebbtide.core.retraction.scrubbing import horizon, tables, wal
from tests.retraction.erasure.marks import in_files, new_mark
from tests.support.installation import WAIT_S, eventually

pytestmark = pytest.mark.slow

_FILES = (
    "SELECT relname, relfilenode FROM pg_class WHERE relkind = 'r' AND relnamespace = 'ebbtide'::regnamespace"
)


class Case:
    def __init__(self, own):
        self._own, self.mark, self.scope = own, new_mark(), own.client.scope(new_mark())
        self._memory = self.scope.remember(self.mark, kind="episodic")
        [(self.table,)] = own.run("SELECT tableoid::regclass::text FROM content WHERE text = %s", self.mark)

    def retract(self):
        self.retraction = self.scope.retract(self._memory)
        self.retraction.wait(WAIT_S)
        return self

    def said(self, store="postgres"):
        report = self.retraction.receipt.stores[store]
        return report.scrubbed, report.note

    def places(self):
        """The parts of the data folder that hold the mark."""
        files = in_files(self._own.home / "postgres", {"mark": self.mark}).get("mark", [])
        return {path.partition("/")[0] for path in files}

    def finishes_later(self):
        assert self._own.client.scrub().pending == 0
        return (self.said(), self.places()) == ((True, wal.CLEARED), set())


@pytest.fixture
def case(own):
    own.client.scrub()
    return Case(own)


def scrub_as(own, **connection):
    addresses = own.stack.connection()
    addresses["postgres_url"] = make_conninfo(addresses["postgres_url"], **connection)
    with ebbtide.Client(home=own.home, **addresses) as client:
        return client.scrub()


def test_it_rewrites_just_the_partitions_concerned_and_then_has_nothing_to_do(own, case):
    case.retract()
    before = set(own.run(_FILES))

    assert own.client.scrub().tables_rewritten == 3

    after, part = set(own.run(_FILES)), case.table.rpartition("_")[2]
    assert {name for name, _ in after - before} == {f"content_{part}", f"keyword_{part}", f"embedding_{part}"}
    checkpoint, receipt = own.run("SELECT redo_lsn FROM pg_control_checkpoint()"), case.retraction.receipt
    assert own.client.scrub().stores == {}
    assert own.run("SELECT redo_lsn FROM pg_control_checkpoint()") == checkpoint
    assert (set(own.run(_FILES)), case.retraction.receipt) == (after, receipt)


@pytest.mark.parametrize("foreseen", [True, False])
def test_with_an_old_snapshot_open_nothing_is_called_scrubbed(own, case, monkeypatch, command, foreseen):
    with own.connect() as dump, monkeypatch.context() as patch:
        dump.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        case.retract()
        patch.setattr(horizon, "PATIENCE_S", 0)
        if not foreseen:  # As when a replica connects between the check and the rewrite.
            patch.setattr(horizon, "_HORIZON", "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint")

        ran = command({"home": own.home}, "scrub")

        assert (ran.code, "Unfinished in 1 scope" in ran.err) == (1, True)
        assert case.said() == (False, horizon.OLD_SNAPSHOT)
        assert dump.execute("SELECT FROM content WHERE text = %s", [case.mark]).rowcount == 1
    assert case.finishes_later()


def test_it_gives_way_to_a_lock_and_lets_readers_pass(own, case, monkeypatch):
    case.retract()
    monkeypatch.setattr(tables, "LOCK_ATTEMPTS", 4)
    waiting = "SELECT FROM pg_locks WHERE NOT granted AND mode = 'AccessExclusiveLock'"
    with own.connect() as holder, own.connect() as reader, ThreadPoolExecutor(1) as pool:
        holder.execute(f"BEGIN; LOCK {case.table} IN ACCESS SHARE MODE")
        scrub = pool.submit(own.client.scrub)
        eventually(lambda: scrub.done() or reader.execute(waiting).rowcount)

        # Behind a rewrite that kept its place in the queue, this would wait for as long as the holder.
        reader.execute(f"SET statement_timeout = {WAIT_S * 1000}; SELECT FROM {case.table}")

        assert scrub.result(WAIT_S).pending == 1
        assert case.said() == (False, tables.BUSY)
    assert case.finishes_later()


def test_it_gets_past_a_slow_autovacuum(own, case):
    case.retract()
    crawl = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1, autovacuum_vacuum_threshold = 0"
    own.run(f"ALTER TABLE {case.table} SET ({crawl})")
    own.run(
        """INSERT INTO content (scope_id, seq, text, digest, at, meta)
           SELECT %s, -n, repeat('x', 1000), '', now(), '{}' FROM generate_series(1, 3000) n""",
        case.scope.id,
    )
    own.run("DELETE FROM content WHERE seq < 0")
    own.run("ALTER SYSTEM SET autovacuum_naptime = 1")
    own.run("SELECT pg_reload_conf()")
    try:
        eventually(
            lambda: own.run("SELECT 1 FROM pg_stat_progress_vacuum WHERE relid = %s::regclass", case.table)
        )
        assert case.finishes_later()
    finally:
        own.run("ALTER SYSTEM RESET autovacuum_naptime")
        own.run("SELECT pg_reload_conf()")
        own.run(
            f"ALTER TABLE {case.table} RESET ({', '.join(each.split()[0] for each in crawl.split(', '))})"
        )


def test_residue_that_a_dump_brought_from_another_cluster_is_not_waited_for(own, case):
    case.retract()

    own.run("UPDATE residue SET xid = xid + 1000000")

    assert case.finishes_later()


def test_wal_that_a_replication_slot_keeps_is_not_called_scrubbed(own):
    own.run("SELECT pg_create_physical_replication_slot('standby', true)")
    try:
        case = Case(own).retract()
        own.client.scrub()
        assert (case.said(), case.places()) == ((False, wal.RETAINED), {"pg_wal"})
    finally:
        own.run("SELECT pg_drop_replication_slot('standby')")
    assert case.finishes_later()


def test_a_role_is_told_each_privilege_that_it_lacks(own, case):
    case.retract()
    role = {"user": "humble", "password": new_mark()}
    own.run(
        f"CREATE ROLE humble LOGIN PASSWORD '{role['password']}'; GRANT USAGE ON SCHEMA ebbtide TO humble"
    )
    own.run("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ebbtide TO humble")

    assert scrub_as(own, **role).tables_rewritten == 0
    assert (case.said(), case.said("qdrant")[0]) == ((False, tables.NOT_OWNER), True)

    own.run("GRANT MAINTAIN ON ALL TABLES IN SCHEMA ebbtide TO humble")
    assert scrub_as(own, **role).tables_rewritten == 3
    assert (case.said(), case.places()) == ((False, wal.UNPRIVILEGED), {"pg_wal"})

    own.run("GRANT pg_checkpoint, pg_monitor TO humble; GRANT EXECUTE ON FUNCTION pg_switch_wal TO humble")
    assert scrub_as(own, **role).tables_rewritten == 0
    assert (case.said(), case.places()) == ((True, wal.CLEARED), set())


@pytest.fixture
def without_a_scrub_route():
    """Answers as a Qdrant server does to a route that it does not have."""

    class NoSuchRoute(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_error(404)

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"result": {"collections": []}, "status": "ok"}')

    with HTTPServer(("127.0.0.1", 0), NoSuchRoute) as server, ThreadPoolExecutor(1) as pool:
        pool.submit(server.serve_forever, 0.01)
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_recycled_wal_a_qdrant_server_and_a_persisting_valkey_are_out_of_reach(
    own, case, without_a_scrub_route
):
    case.retract()
    case.scope.settle(WAIT_S)
    addresses = own.stack.connection() | {"qdrant_url": without_a_scrub_route}
    addresses["postgres_url"] = make_conninfo(addresses["postgres_url"], options="-c wal_recycle=on")
    with (
        valkey.from_url(addresses["cache_url"]) as cache,
        ebbtide.Client(home=own.home, **addresses) as client,
    ):
        cache.config_set("save", "86400 1000000")
        try:
            assert client.scrub().pending == 0
        finally:
            cache.config_set("save", "")

    assert case.said() == (False, wal.RECYCLED)
    for store, cause in {"qdrant": "a Qdrant server keeps", "cache": "Valkey writes to disk"}.items():
        scrubbed, note = case.said(store)
        assert (scrubbed, note.startswith(cause)) == (False, True)


def test_a_server_that_hides_its_wal_has_its_tables_rewritten_and_no_more_is_claimed(own, case):
    case.retract()
    own.run(
        """ALTER FUNCTION pg_current_wal_insert_lsn RENAME TO put_away;
           CREATE FUNCTION pg_catalog.pg_current_wal_insert_lsn() RETURNS pg_lsn LANGUAGE plpgsql AS
           $$ BEGIN RAISE object_not_in_prerequisite_state; END $$"""
    )
    try:
        report = own.client.scrub()
    finally:
        own.run(
            "DROP FUNCTION pg_current_wal_insert_lsn; ALTER FUNCTION put_away RENAME TO pg_current_wal_insert_lsn"
        )

    assert (report.tables_rewritten, report.pending) == (3, 0)
    assert (case.said(), case.places()) == ((False, wal.HIDDEN), {"pg_wal"})


def restart_postgres(own):
    os.kill(own.stack.status()["postgres"].pid, signal.SIGINT)
    eventually(lambda: not own.stack.status()["postgres"].running)
    own.stack.up(["postgres"])


def test_archived_wal_is_out_of_reach(own, case):
    case.retract()
    own.run("ALTER SYSTEM SET archive_mode = on")
    own.run("ALTER SYSTEM SET archive_command = 'true'")
    try:
        restart_postgres(own)
        assert own.client.scrub().pending == 0
        assert case.said() == (False, wal.ARCHIVED)
    finally:
        own.run("ALTER SYSTEM RESET ALL")
        restart_postgres(own)
