"""The demo's own database, task queue and worker, on the local stack's servers.

The stack's worker lacks the demo's strategy, and its sweep would take up any work in its own database.
"""

import asyncio
import shutil
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import filelock
from psycopg.conninfo import make_conninfo

import ebbtide
from ebbtide.cli.demo import application
from ebbtide.core.index import spaces
from ebbtide.core.runtime import Runtime
from ebbtide.settings import Settings
from ebbtide.stores import temporal
from ebbtide.stores.postgres import Database
from ebbtide.workers import wiring

DATABASE = "ebbtide_demo"
# Always the same, so that a run can clear away the one before, however that ended.
COLLECTION = "ebbtide_demo"


@contextmanager
def staged(home: Path, servers: Mapping[str, str]) -> Iterator[ebbtide.Client]:
    """A client of an empty installation. The user's policy, ledger and models play no part in it."""
    options: dict[str, Any] = {name: field.default for name, field in Settings.model_fields.items()}
    for name in ("downloads", "detector_base", "model_threads"):
        del options[name]
    options |= servers
    options |= {"home": home / "demo", "task_queue": "ebbtide-demo"}
    options["postgres_url"] = make_conninfo(servers["postgres_url"], dbname=DATABASE)
    with _alone(home), closing(Runtime(Settings.load(**options))) as rt:
        _clear(rt, servers["postgres_url"])
        wiring.extend(rt, application.extensions)
        _load_models(rt)
        with _working(rt), ebbtide.Client(**options) as client:
            yield client


@contextmanager
def _alone(home: Path) -> Iterator[None]:
    lock = filelock.FileLock(home / "run" / "demo.lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ebbtide.Refused("Another demo is running on this stack. Let it finish.") from None
    try:
        yield
    finally:
        lock.release()


def _clear(rt: Runtime, admin_url: str) -> None:
    with closing(Database(admin_url, 1)) as admin, admin.connect() as sql:
        sql.execute(f"DROP DATABASE IF EXISTS {DATABASE} (FORCE)")
        sql.execute(f"CREATE DATABASE {DATABASE}")
    shutil.rmtree(rt.settings.home, ignore_errors=True)
    rt.vectors.drop(COLLECTION)
    spaces.install(rt)
    with rt.db.connect() as sql:
        sql.execute("UPDATE space SET collection = %(name)s", name=COLLECTION)


def _load_models(rt: Runtime) -> None:
    """A first download may take longer than an activity is given."""
    with rt.db.connect() as sql:
        space = spaces.in_use(sql)[0]
    rt.embedder(space).embed(["ready"])
    rt.detector.load()
    rt.tagger.load()


@contextmanager
def _working(rt: Runtime) -> Iterator[None]:
    """A worker on a thread. It installs no schedules, which would outlive it."""
    ready, stop = Future[None](), threading.Event()

    async def work() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(wiring.ACTIVITY_SLOTS))
        async with wiring.build(rt, await temporal.connect(rt.settings)):
            ready.set_result(None)
            await asyncio.to_thread(stop.wait)

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(asyncio.run, work())
        try:
            next(as_completed([ready, running])).result()
            yield
        finally:
            stop.set()
