"""Large retractions on a stack of their own: python -m benchmarks.retraction_scale

SQL copies one real write to fill a scope, so each memory has its content, keywords, stored vector and
Qdrant point, but the model embeds just one text.
"""

import argparse
import json
import signal
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch
from uuid import UUID

import psutil

import ebbtide
from ebbtide.core import scopes
from ebbtide.core.index import mirror, spaces
from ebbtide.core.runtime import Runtime
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from ebbtide.workflows.starting import retraction_workflow_id

SIZES = {"scope": 100_000, "chain": 10_000, "fan-out": 50_000, "containing": 100_000}
# The seq of each copy's source.
SOURCE = {"chain": "m.seq - 1", "fan-out": "1"}
# No demotion and no detector, so that nothing but the saga runs while it is measured.
POLICY = "hot_cap = 1000000\ndetect_changes = false\n"
_PAGE = 1_000
_SAMPLE_S = 0.1
_TIMEOUT_S = 3_600

_COPY = """INSERT INTO {table} ({names}) SELECT {values} FROM {table}, generate_series(2, %(size)s::int) n
           WHERE scope_id = %(scope)s AND seq = 1"""
_DIFFERENT = {"id": "gen_random_uuid()", "seq": "n", "text": "text || n", "digest": "sha256(int4send(n))"}


def fill(rt: Runtime, scope_id: UUID, shape: str, size: int) -> None:
    indexed = shape != "containing"  # A scan reads no index.
    with scopes.locked(rt, scope_id) as tx:
        for table in ("memory", "content", *(("keyword", "embedding") if indexed else ())):
            names = tx.column(
                """SELECT column_name::text FROM information_schema.columns
                   WHERE table_schema = 'ebbtide' AND table_name = %(table)s AND is_generated = 'NEVER'""",
                table=table,
            )
            values = ", ".join(_DIFFERENT.get(name, name) for name in names)
            tx.execute(_COPY.format(table=table, names=", ".join(names), values=values), size=size)
        tx.execute("UPDATE scope SET last_seq = %(size)s WHERE id = %(scope)s", size=size)
        if shape in SOURCE:
            tx.execute(
                f"""INSERT INTO edge (memory_id, source_id, position)
                    SELECT id, (SELECT id FROM memory WHERE scope_id = %(scope)s AND seq = {SOURCE[shape]}), 1
                    FROM memory m WHERE scope_id = %(scope)s AND seq > 1"""
            )
        ids = tx.column("SELECT id FROM memory WHERE scope_id = %(scope)s") if indexed else []
    for start in range(0, len(ids), _PAGE):
        mirror.vectors(rt, ids[start : start + _PAGE])


@contextmanager
def watching(worker: psutil.Process, figures: dict[str, Any]) -> Iterator[None]:
    """Note the worker's resident memory before, and at its highest."""
    samples, over = [worker.memory_info().rss], threading.Event()

    def sample() -> None:
        while not over.wait(_SAMPLE_S):
            samples.append(worker.memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield
    finally:
        over.set()
    figures |= {"worker_before_mb": samples[0] // 10**6, "worker_peak_mb": max(samples) // 10**6}


def cpu_s(services: dict[str, psutil.Process]) -> float:
    """Unlike the time on the clock, this says little about what else the machine is doing."""
    return sum(
        sum(process.cpu_times()[:4])
        for name, service in services.items()
        for process in (service, *(service.children() if name == "postgres" else ()))
    )


def measure_scan(memory: ebbtide.Scope, postgres: psutil.Process, size: int) -> dict[str, Any]:
    """Find the scope's last memory by its text. Tracing slows Python down, so a dry run gives the memory."""
    containing, figures = f"tide as number {size}", {}
    tracemalloc.start()
    memory.retract(containing=containing, dry_run=True)
    figures["client_peak_mb"] = round(tracemalloc.get_traced_memory()[1] / 10**6, 1)
    tracemalloc.stop()
    locked = scopes.locked

    @contextmanager
    def timed(*arguments: Any) -> Iterator[scopes.View]:
        began = time.monotonic()
        with locked(*arguments) as tx:
            yield tx
        figures["locked_s"] = round(time.monotonic() - began, 3)

    with patch.object(scopes, "locked", timed):
        own_s, postgres_s, started = time.thread_time(), cpu_s({"postgres": postgres}), time.monotonic()
        retraction = memory.retract(containing=containing)
        figures["hidden_s"] = round(time.monotonic() - started, 2)
        figures["client_cpu_s"] = round(time.thread_time() - own_s, 2)
        figures["postgres_cpu_s"] = round(cpu_s({"postgres": postgres}) - postgres_s, 2)
    if retraction.wait(_TIMEOUT_S).counts["erased"] != 1:
        raise SystemExit("The scan did not find just the last memory, so the figures would mean nothing.")
    return figures


def measure(client: ebbtide.Client, services: dict[str, psutil.Process], shape: str, size: int) -> Any:
    memory, rt = client.scope(f"{shape}-{size}"), client._session.runtime()
    root = memory.remember("The harbour master logged the evening tide as number ")
    memory.settle(_TIMEOUT_S)
    scope_id = UUID(memory.id)
    fill(rt, scope_id, shape, size)
    if shape == "containing":
        return {"shape": shape, "memories": size} | measure_scan(memory, services["postgres"], size)
    with rt.db.connect() as sql:
        collection = spaces.in_use(sql)[0].collection
    points = rt.vectors.count(collection, scope_id)

    figures: dict[str, Any] = {"shape": shape, "memories": size}
    with watching(services["worker"], figures):
        cpu_before_s, started = cpu_s(services), time.monotonic()
        retraction = memory.retract_all() if shape == "scope" else memory.retract(root)
        figures["hidden_s"] = round(time.monotonic() - started, 2)
        receipt = retraction.wait(_TIMEOUT_S)
        figures["receipt_s"] = round(time.monotonic() - started, 1)
        figures["cpu_s"] = round(cpu_s(services) - cpu_before_s, 1)
    if (points, receipt.counts["erased"], rt.vectors.count(collection, scope_id)) != (size, size, 0):
        raise SystemExit("Not everything was indexed and then erased, so the figures would mean nothing.")

    async def history(temporal: Any) -> dict[str, int]:
        run = temporal.get_workflow_handle(retraction_workflow_id(rt.settings.task_queue, retraction.id))
        await run.result()
        events = (await run.fetch_history()).events
        sizes = [event.ByteSize() for event in events]
        return {"events": len(events), "history_bytes": sum(sizes), "largest_event_bytes": max(sizes)}

    return figures | client._session.dispatcher.call(history)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--shares", nargs="+", type=float, default=[0.1, 1], help="of each shape's full size")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the stack is taken down.
    with tempfile.TemporaryDirectory(prefix="ebbtide-scale-") as folder:
        home = Path(folder)
        (home / "policy.toml").write_text(POLICY)
        stack = Stack(Settings.load(home=home))
        try:
            stack.up()
            services = {name: psutil.Process(status.pid) for name, status in stack.status().items()}
            addresses: dict[str, Any] = stack.connection() or {}
            with ebbtide.Client(home=home, **addresses) as client:
                measure(client, services, "chain", 10)  # Loads what the worker imports late.
                for share in options.shares:
                    for shape in options.shapes:
                        size = max(2, round(SIZES[shape] * share))
                        print(json.dumps(measure(client, services, shape, size)), flush=True)
        finally:
            stack.down()


if __name__ == "__main__":
    main()
