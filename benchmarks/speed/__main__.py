"""Ebbtide beside mem0 and LangGraph's store, in one run: make bench. It prints a line of JSON a measure."""

import argparse
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import ebbtide
from benchmarks.speed import alone, beside_peers, pgvector
from benchmarks.speed.bench import Bench
from benchmarks.speed.systems import LangGraph, Mem0
from benchmarks.speed.timing import ratios, report
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from ebbtide.stores.embedder import open_embedder


def beside(bench: Bench, settings: Settings, cleanup: ExitStack, size: int) -> None:
    embedder = open_embedder(settings.embedder, None, settings)
    graph = LangGraph(cleanup.enter_context(pgvector.server(settings.downloads)), embedder)
    peers = [graph, Mem0(Path(cleanup.enter_context(tempfile.TemporaryDirectory())), embedder)]
    scopes = [f"user-{number:03}" for number in range(100)]

    beside_peers.bulk_import(bench, peers, embedder, scopes[:10], size)
    bench.tidy()
    graph.tidy()
    small = beside_peers.recall(bench, peers, scopes[:10], f"{size * 10} memories", 200)
    beside_peers.remember(bench, peers, scopes[:10], f"{size * 10} memories")
    report(f"memory in MB, {size * 10} memories", **bench.memory_mb(scopes[:10]))

    bench.ours.load(bench.plan(dict.fromkeys(scopes[10:], size)))
    graph.fill(beside_peers.vectors_of(bench, scopes[10:]))
    bench.tidy()
    large = beside_peers.recall(bench, [graph], scopes, f"{size * 100} memories", 600)
    report("recall as the store grows tenfold", **{name: ratios(large[name], small[name]) for name in large})
    beside_peers.remember(bench, [graph], scopes[:10], f"{size * 100} memories")
    report(f"memory in MB, {size * 100} memories", **bench.memory_mb(scopes))
    with bench.sql() as sql:
        [postgres] = sql.execute(
            "SELECT pg_database_size(current_database()) / count(*) FROM memory"
        ).fetchone()
    report("bytes a memory", postgres=postgres)


def by_itself(bench: Bench, _: Settings, __: ExitStack, size: int) -> None:
    scopes = [f"user-{number:03}" for number in range(10)]
    bench.ours.load(bench.plan(dict.fromkeys(scopes, size)))
    bench.tidy()
    alone.retract_returns(bench, scopes[0])
    alone.during_the_night(bench, scopes)
    alone.retract_to_receipt(bench, size)
    alone.archive(bench, size)
    alone.idle_scopes(bench, scopes, size * 10)
    alone.sustained(bench, size, 20)
    alone.fairness(bench, size * 3)


def main() -> None:
    parts = {"peers": beside, "alone": by_itself}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scope-size", type=int, default=1_000, help="memories a scope; every size scales with it"
    )
    parser.add_argument("--part", choices=parts, help="run just this one")
    options = parser.parse_args()
    for name in [options.part] if options.part else parts:
        with ExitStack() as cleanup:
            home = cleanup.enter_context(tempfile.TemporaryDirectory())
            # Beside the peers it gets one write lane, so that it too embeds on one thread.
            os.environ.update(EBBTIDE_HOME=home, EBBTIDE_WRITE_LANES="1" if name == "peers" else "")
            settings = Settings.load()
            stack = Stack(settings)
            cleanup.callback(stack.down)
            stack.up()
            parts[name](
                Bench(stack, cleanup.enter_context(ebbtide.Client())), settings, cleanup, options.scope_size
            )


if __name__ == "__main__":
    main()
