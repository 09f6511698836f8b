"""The life of a worker process: check, warm up, poll, and drain on SIGTERM."""

import asyncio
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import structlog

from ebbtide.core.index import spaces
from ebbtide.core.runtime import Runtime
from ebbtide.errors import EbbtideError
from ebbtide.settings import Settings
from ebbtide.stores import temporal
from ebbtide.workers import health, schedules, watch, wiring
from ebbtide.workers.metrics import Metrics

log = structlog.get_logger(__name__)


def run(settings: Settings, *, migrate: bool) -> None:
    rt, polling = Runtime(settings), threading.Event()
    metrics = Metrics(rt)
    if settings.health_address is not None:
        health.serve(settings.health_address, lambda: polling.is_set() and can_work(rt), metrics.registry)
    wiring.extend(rt, wiring.load_extensions(settings.extensions))
    if migrate:
        spaces.install(rt)
    rt.db.require_schema()
    _warm_up(rt)
    try:
        asyncio.run(_poll(rt, metrics, polling))
    finally:
        rt.close()


def can_work(rt: Runtime) -> bool:
    try:
        rt.db.require_schema()
    except EbbtideError:
        return False
    return not rt.extension_calls.exhausted()


def _warm_up(rt: Runtime) -> None:
    """Fetch and load the models now, so that a missing one stops the start and not a write."""
    with rt.db.connect() as sql:
        space = spaces.in_use(sql)[0]
    if (space.model, space.url) != (rt.settings.embedder, rt.settings.embedder_url):
        log.warning("the database's embedder stays in use; `ebbtide reindex` changes it", model=space.model)
    if space.url is None:
        rt.embedder(space).embed(["ready"])
    if rt.policies.default.detect_changes:
        rt.detector.load()
    rt.tagger.load()
    if rt.language_model:
        log.info("turns and episodes go to a language model", model=rt.language_model.name)


async def _poll(rt: Runtime, metrics: Metrics, polling: threading.Event) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(wiring.ACTIVITY_SLOTS + rt.settings.write_lanes))
    for each in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(each, stop.set)
    client = await temporal.connect(rt.settings)
    with temporal.translated():
        await schedules.register_search_attributes(client)
        await schedules.install(client, rt.settings)
    async with wiring.build(rt, client, [metrics]):
        polling.set()
        log.info("worker ready", task_queue=rt.settings.task_queue)
        watching = asyncio.create_task(watch.keep_watch(rt, client))
        await stop.wait()
        watching.cancel()
        polling.clear()
        log.info("draining")
