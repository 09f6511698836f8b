"""Recalls a second, from 32 callers in one event loop, each of which asks again as soon as it has its answer.

Each caller keeps to one scope of the larger store. `AsyncClient` has its default settings. LangGraph's
`AsyncPostgresStore` has a pool of the same size, and embeds the queries of a batch on as many threads, so that
it too can use every core. A block is five recalls from each caller, and the systems take turns.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import cache, partial

import ebbtide
from benchmarks.speed import peers
from benchmarks.speed.results import Results, graphs_to_beat, labelled
from benchmarks.speed.stores import Stores
from benchmarks.speed.systems import K, counted
from benchmarks.speed.turns import Sample, summed_up, take_turns

CALLERS = 32
_RECALLS_EACH = 5

Search = Callable[[str, str], Awaitable[int]]


def run(stores: Stores, results: Results) -> None:
    size, pool_size = stores.large, stores.settings.postgres_pool_size
    graphs, installation, scopes = stores.graphs(size), stores.installation(size), stores.scopes(size)
    client, elapsed = ebbtide.AsyncClient(home=installation.path), {}

    @cache
    def asked(_: int) -> list[list[tuple[str, str]]]:
        own = [scopes[at % len(scopes)] for at in range(CALLERS)]
        return [[(scope, stores.query(scope)) for _ in range(_RECALLS_EACH)] for scope in own]

    async def embed(texts: list[str]) -> list[list[float]]:
        rows = await asyncio.gather(
            *(asyncio.to_thread(peers.floats, stores.embedder, [each]) for each in texts)
        )
        return [row for [row] in rows]

    async def connect(cleanup: AsyncExitStack) -> dict[str, Search]:
        from langgraph.store.postgres import AsyncPostgresStore

        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(pool_size))
        await cleanup.enter_async_context(client)
        systems = {"Ebbtide": partial(_recall, client)}
        for graph in graphs:
            options = {"pool_config": {"max_size": pool_size}, "index": graph.index | {"embed": embed}}
            store = await cleanup.enter_async_context(
                AsyncPostgresStore.from_conn_string(graph.url, **options)
            )
            systems[graph.name] = partial(_search, store)
        return systems

    def block(name: str, search: Search, number: int) -> list[Sample]:
        queries, started = asked(number), time.perf_counter()
        samples = loop.run(_all_at_once(search, queries))
        elapsed[name] = elapsed[name] + time.perf_counter() - started if number else 0
        loop.run(client.scope(scopes[0]).settle())
        return samples

    with asyncio.Runner() as loop:
        cleanup = AsyncExitStack()
        try:
            blocks = {name: partial(block, name, each) for name, each in loop.run(connect(cleanup)).items()}
            figures = summed_up(take_turns(blocks, -(-stores.options.calls // 50)))
        finally:
            loop.run(cleanup.aclose())
    for name, each in figures.items():
        each["per_second"] = round(each["n"] / elapsed[name], 1)
    measure = f"{CALLERS} async callers, {size:,}"
    results.figures(f"{measure} memories", figures)
    for graph in graphs_to_beat(figures):
        rate = figures["Ebbtide"]["per_second"] / figures[graph]["per_second"]
        results.row(measure, labelled(figures, graph), {"recalls a second": rate}, at_least=1)


async def _recall(client: ebbtide.AsyncClient, scope: str, query: str) -> int:
    return counted(await client.scope(scope).recall(query, k=K))


async def _search(store, scope: str, query: str) -> int:
    return len(await store.asearch((scope,), query=query, limit=K))


async def _all_at_once(search: Search, asked: list[list[tuple[str, str]]]) -> list[Sample]:
    samples = []

    async def caller(own: list[tuple[str, str]]) -> None:
        for scope, query in own:
            started = time.perf_counter()
            hits = await search(scope, query)
            samples.append(Sample(time.perf_counter() - started, hits))

    await asyncio.gather(*map(caller, asked))
    return samples
