import asyncio
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import psycopg
import pytest
import valkey
from temporalio.client import Client

from ebbtide.errors import ConfigurationError, InvalidInput, Unavailable
from ebbtide.local.processes import is_alive
from ebbtide.local.services import Cache
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings

STORES = ("postgres", "qdrant", "cache", "temporal")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    closed = tmp_path_factory.mktemp("stack")
    closed.chmod(0o700)
    return closed / ("long " * 30) / "it's a höme?"


@pytest.fixture(scope="module")
def stack(home):
    stack = Stack(Settings(home=home))
    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda _: Stack(Settings(home=home)).up(STORES), range(2)))
        yield stack
    finally:
        stack.down()


@pytest.fixture
def spare(tmp_path):
    stack = Stack(Settings(home=tmp_path))
    yield stack
    stack.down()


def sql(stack, query):
    with psycopg.connect(stack.connection()["postgres_url"], autocommit=True) as connection:
        cursor = connection.execute(query)
        return cursor.fetchall() if cursor.description else None


def processes(stack):
    roots = [psutil.Process(status.pid) for status in stack.status().values() if status.running]
    return roots + [child for root in roots for child in root.children(recursive=True)]


def test_a_home_that_was_never_up_has_no_connection_and_is_not_created(tmp_path):
    stack = Stack(Settings(home=tmp_path / "new"))
    stack.down()
    assert stack.connection() is None
    assert not any(status.running for status in stack.status().values())
    assert not (tmp_path / "new").exists()


def test_finding_the_stack_imports_nothing_heavy():
    heavy = "{'rattler', 'psutil', 'psycopg', 'qdrant_client', 'filelock'}"
    code = f"import sys, ebbtide.local.stack; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_up_starts_nothing_that_is_running(stack):
    before, said = stack.status(), []
    stack.up(STORES, said.append)
    assert (stack.status(), said) == (before, [])
    assert [name for name, status in before.items() if status.running] == list(STORES)


def test_every_port_is_on_loopback(stack):
    for name in ("qdrant", "cache", "temporal"):
        sockets = psutil.Process(stack.status()[name].pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert sql(stack, "SHOW listen_addresses") == [("127.0.0.1",)]


def test_credentials_are_required_and_stay_in_private_files(stack, home):
    connection = stack.connection()
    with pytest.raises(psycopg.OperationalError, match="authentication failed"):
        psycopg.connect(connection["postgres_url"], password="wrong")
    with pytest.raises(valkey.AuthenticationError):
        valkey.from_url(f"redis://{stack.status()['cache'].address}").ping()
    secrets = [
        psycopg.conninfo.conninfo_to_dict(connection["postgres_url"])["password"],
        valkey.from_url(connection["cache_url"]).get_connection_kwargs()["password"],
        connection["qdrant_api_key"],
    ]
    public = repr(stack.status())
    for process in processes(stack):
        with suppress(psutil.NoSuchProcess):
            public += " ".join(process.cmdline())
    files = [path for path in home.rglob("*") if path.is_file() and path.stat().st_mode & 0o077]
    public += "".join(path.read_text("latin-1") for path in [*files, *home.glob("logs/*")])
    assert not any(secret in public for secret in secrets)


def test_postgres_logs_no_content(stack, home):
    sql(stack, "CREATE TABLE notes (body text PRIMARY KEY); INSERT INTO notes VALUES ('marzipan')")
    for failing in ("INSERT INTO notes VALUES ('marzipan')", "SELECT 'marzipan'::uuid", "marzipan"):
        with pytest.raises(psycopg.Error, match="marzipan"):
            sql(stack, failing)
    sql(stack, "DO $$ BEGIN RAISE LOG 'control'; PERFORM 'marzipan'; END $$")
    log = (home / "logs" / "postgres.log").read_text()
    assert "control" in log
    assert "marzipan" not in log


def test_the_stores_are_set_up_for_durability_and_erasure(stack):
    names = "('fsync', 'max_connections', 'server_encoding', 'wal_recycle')"
    settings = sql(stack, f"SELECT setting FROM pg_settings WHERE name IN {names} ORDER BY name")
    assert settings == [("on",), ("200",), ("UTF8",), ("off",)]
    cache = valkey.from_url(stack.connection()["cache_url"])
    assert cache.config_get("save", "appendonly") == {"save": "", "appendonly": "no"}
    assert cache.info("memory")["maxmemory"] > 0


def test_programs_are_found_by_name(stack):
    assert "18." in subprocess.check_output([stack.program("pg_dump"), "--version"], text=True)
    with pytest.raises(InvalidInput):
        stack.program("pg_dumb")


def test_up_straight_after_killing_everything_keeps_the_data_and_the_ports(stack):
    async def temporal():
        return await Client.connect(stack.connection()["temporal_url"])

    async def start():
        await (await temporal()).start_workflow("waits", id="kept", task_queue="nobody")

    async def describe():
        return await (await temporal()).get_workflow_handle("kept").describe()

    asyncio.run(start())
    sql(stack, "CREATE TABLE kept AS SELECT 7")
    before = stack.connection()
    with psycopg.connect(before["postgres_url"], autocommit=True) as busy:
        orphan = psutil.Process(busy.info.backend_pid)
        orphan.suspend()  # like a backend deep in a query, it does not notice its parent's death
        for name in STORES:
            os.kill(stack.status()[name].pid, signal.SIGKILL)
        stack.up(STORES)

    assert not is_alive(orphan)
    assert stack.connection() == before
    assert sql(stack, "TABLE kept") == [(7,)]
    assert asyncio.run(describe()).workflow_type == "waits"


def test_down_leaves_no_process_even_with_a_client_connected(stack):
    with psycopg.connect(stack.connection()["postgres_url"], autocommit=True):
        running = processes(stack)
        stack.down()
    assert len(running) > len(STORES)
    assert not any(map(is_alive, running))
    assert not any(status.running for status in stack.status().values())


def test_a_busy_port_is_given_up_for_another(spare):
    spare.up(["cache"])
    address = spare.status()["cache"].address
    spare.down()
    with socket.create_server(("127.0.0.1", int(address.split(":")[1]))):
        spare.up(["cache"])
        assert spare.status()["cache"].address != address
        assert valkey.from_url(spare.connection()["cache_url"]).ping()


def test_a_port_lost_between_choosing_and_binding_is_replaced(spare, monkeypatch):
    start = Cache.start
    with socket.socket() as rival:

        def start_late(self):
            monkeypatch.setattr(Cache, "start", start)
            rival.bind(("127.0.0.1", self.port))
            start(self)

        monkeypatch.setattr(Cache, "start", start_late)
        spare.up(["cache"])
        assert spare.status()["cache"].address != f"127.0.0.1:{rival.getsockname()[1]}"
    assert valkey.from_url(spare.connection()["cache_url"]).ping()


def test_a_stranger_with_a_recorded_pid_is_left_alone(spare, tmp_path):
    spare.up(["cache"])
    record = tmp_path / "run" / "cache.pid"
    identity = record.read_text().splitlines()[1]
    spare.down()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        record.write_text(f"{stranger.pid}\n{identity}\n")
        assert not spare.status()["cache"].running
        spare.down()
        assert stranger.poll() is None


def test_a_failure_names_the_service_and_its_log(spare, tmp_path):
    (tmp_path / "temporal").mkdir()
    (tmp_path / "temporal" / "temporal.db").write_text("not a database" * 100)
    with pytest.raises(Unavailable, match=r"Temporal .*logs/temporal\.log"):
        spare.up(["temporal"])
    assert "not a database" in (tmp_path / "logs" / "temporal.log").read_text()


def test_unusable_folders_and_unknown_services_say_what_to_change(spare, tmp_path):
    file = tmp_path / "file"
    file.touch()
    with pytest.raises(ConfigurationError, match="EBBTIDE_HOME"):
        Stack(Settings(home=file)).up(["qdrant"])
    with pytest.raises(ConfigurationError, match="EBBTIDE_DOWNLOADS"):
        Stack(Settings(home=tmp_path, downloads=file)).up(["cache"])
    with pytest.raises(InvalidInput, match="postgres, qdrant"):
        spare.up(["mysql"])
