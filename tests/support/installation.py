"""An installation for tests: its own database, task queue and ledger on the shared servers."""

import asyncio
import hashlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import psycopg
from psycopg.conninfo import make_conninfo

import ebbtide
from ebbtide.core.index import spaces
from ebbtide.core.runtime import Runtime
from ebbtide.settings import Settings
from ebbtide.stores import temporal
from ebbtide.stores.postgres import Database
from ebbtide.workers import wiring

WAIT_S = 180
_MIGRATIONS = sorted(Path(ebbtide.__file__).parent.glob("models/migrations/versions/*.py"))
_TEMPLATE = "template_" + hashlib.sha256(b"".join(map(Path.read_bytes, _MIGRATIONS))).hexdigest()[:12]
_models = {"embedders": {}}


def eventually(condition, timeout_s=WAIT_S):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def _share_models(rt):
    """Loading them takes seconds, so every runtime of a test run uses the same ones."""
    rt._embedders = _models["embedders"]
    rt.detector = _models.setdefault("detector", rt.detector)
    rt.tagger = _models.setdefault("tagger", rt.tagger)
    return rt


def create_database(servers, name, template="template0"):
    with psycopg.connect(servers["postgres_url"], autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return make_conninfo(servers["postgres_url"], dbname=name)


def create_template(servers):
    """A migrated database to clone, named after the migrations that made it."""
    with psycopg.connect(servers["postgres_url"], autocommit=True) as admin:
        admin.execute("SELECT pg_advisory_lock(1)")
        if not admin.execute("SELECT FROM pg_database WHERE datname = %s", [_TEMPLATE]).rowcount:
            database = Database(create_database(servers, _TEMPLATE), 2)
            database.migrate()
            database.close()


class Installation:
    """`options` are its settings, `client` a client of it, and `rt` its stores, for looking behind the API."""

    def __init__(self, servers, home, **settings):
        name = f"test_{uuid4().hex[:12]}"
        database = create_database(servers, name, _TEMPLATE)
        self.options = servers | {"postgres_url": database, "task_queue": name, "home": home} | settings
        self.settings = Settings.load(**self.options)
        self.rt = _share_models(Runtime(self.settings))
        with self.rt.db.connect() as sql:
            spaces.add(sql, self.settings.embedder, self.settings.embedder_url, "active")
        self._admin_url, self._database_name = servers["postgres_url"], name
        self._clients, self._workers = [], []
        self.client = self.new_client()

    def new_client(self, **options):
        client = ebbtide.Client(**self.options | options)
        _share_models(client._session._rt)
        self._clients.append(client)
        return client

    def scope(self):
        return self.client.scope(f"scope-{uuid4().hex[:8]}")

    def environment(self):
        """For a subprocess."""
        return os.environ | {f"EBBTIDE_{name.upper()}": str(value) for name, value in self.options.items()}

    def rows(self, query, **params):
        with self.rt.db.connect() as sql:
            cursor = sql.execute(query, **params)
            return [] if cursor.description is None else cursor.fetchall()

    def start_worker(self, extensions=None, interceptors=()):
        """A worker on a thread of this process. It installs no schedules, so nothing sweeps unasked."""
        rt = _share_models(Runtime(self.settings))
        wiring.extend(rt, extensions or ebbtide.Extensions())
        self._workers.append(_WorkerThread(rt, interceptors))
        return rt

    def stop_workers(self):
        while self._workers:
            self._workers.pop().stop()

    def temporal(self, action):
        """The result of `await action(temporal_client)`."""
        return self.client._session.dispatcher.call(action)

    def run_workflow(self, name, argument, result_type=None):
        queue = self.settings.task_queue
        options = {"id": f"{queue}-{name}-{uuid4().hex[:8]}", "task_queue": queue, "result_type": result_type}
        return self.temporal(lambda client: client.execute_workflow(name, argument, **options))

    def close(self):
        for client in self._clients:
            client.close()
        self.stop_workers()
        for row in self.rows("SELECT collection FROM space"):
            self.rt.vectors.drop(row.collection)
        self.rt.close()
        with psycopg.connect(self._admin_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {self._database_name} WITH (FORCE)")


class _WorkerThread:
    def __init__(self, rt, interceptors):
        self._rt, self._started = rt, threading.Event()
        self._pool = ThreadPoolExecutor(1)
        self._running = self._pool.submit(asyncio.run, self._run(interceptors))
        eventually(lambda: self._started.is_set() or (self._running.done() and self._running.result()))

    async def _run(self, interceptors):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        self._loop.set_default_executor(ThreadPoolExecutor(wiring.ACTIVITY_SLOTS))
        async with wiring.build(self._rt, await temporal.connect(self._rt.settings), interceptors):
            self._started.set()
            await self._stop.wait()

    def stop(self):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._running.result()
        self._pool.shutdown()
        self._rt.close()
