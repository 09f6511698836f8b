"""Recall with no writes between. A block is twenty recalls, each of a scope drawn at random.

`no_writes` draws from all of a store's scopes, each of which every system has searched once before.
`first` times a scope that the process has never searched. A new process warms up on a fifth of the larger
store's scopes, so that its model and connections are ready, and then searches each of the others once, as do
LangGraph's stores in that process. There are as many such processes as the number of calls needs.
`include` searches one scope, and the same with two more of its size included.
`million` has two installations take turns, each searched in ten scopes of the same size and texts.
"""

import multiprocessing
import random
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path

from benchmarks.speed import conversation, peers
from benchmarks.speed.installation import Installation
from benchmarks.speed.pgvector import Server
from benchmarks.speed.results import Results, graphs_to_beat
from benchmarks.speed.stores import Stores
from benchmarks.speed.systems import Ebbtide, Embedding, System
from benchmarks.speed.turns import Block, Figures, Sample, searches, summed_up, take_turns
from ebbtide.settings import Settings
from ebbtide.stores.embedder import open_embedder

BLOCK = 20


def no_writes(stores: Stores, results: Results) -> None:
    for size in stores.sizes:
        others, installation = stores.peers(size), stores.installation(size)
        systems = [stores.ours(installation), stores.plain(installation), *others, Embedding(stores.embedder)]
        figures = _compare(stores, systems, stores.scopes(size))
        results.figures(f"recall with no writes between, {size:,} memories", figures)
        for theirs in (*graphs_to_beat(figures), Embedding.name, *figures.keys() & {"mem0"}):
            results.ratio(f"no writes, {size:,}", figures, "Ebbtide", theirs)
        results.ratio(f"no writes, plain path, {size:,}", figures, "Ebbtide, plain path", "LangGraph default")


def include(stores: Stores, results: Results) -> None:
    installation, (*scopes, team, company) = stores.installation(stores.small), stores.scopes(stores.small)
    systems = [
        stores.ours(installation, "one scope"),
        stores.ours(installation, "three scopes", [team, company]),
    ]
    figures = _compare(stores, systems, scopes)
    results.figures("recall over included scopes", figures)
    results.ratio("recall over three scopes", figures, "three scopes", "one scope")


def million(stores: Stores, results: Results) -> None:
    sizes, scopes = (stores.options.million, stores.small), stores.scopes(stores.small)[:10]
    installations = {size: stores.installation(size) for size in sizes}
    ours = [stores.ours(each, f"no writes, {size:,}") for size, each in installations.items()]
    plain = [stores.plain(each, f"plain path, {size:,}") for size, each in installations.items()]
    figures = _compare(stores, [*ours, *plain], scopes)
    turns = conversation.script(stores, scopes)
    blocks = {
        f"conversation, {size:,}": partial(conversation.at_once, system, turns)
        for size, system in zip(sizes, ours, strict=True)
    }
    figures |= summed_up(take_turns(blocks, -(-stores.options.calls // len(scopes))))
    for size, each in installations.items():
        figures[f"conversation, {size:,}"] |= each.sizes(scopes)
    results.figures("recall as the store grows", figures)
    for way in ("conversation", "no writes", "plain path"):
        big, small = (f"{way}, {size:,}" for size in sizes)
        results.ratio(big, figures, big, small, None if way == "plain path" else 1.2)


def first(stores: Stores, results: Results) -> None:
    size, chance = stores.large, random.Random(7)
    stores.graphs(size)
    path, scopes, samples = stores.installation(size).path, stores.scopes(size), defaultdict(list)
    while len(samples["Ebbtide"]) < stores.options.calls:
        asked = [(scope, stores.query(scope)) for scope in chance.sample(scopes, len(scopes))]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for name, some in (
                process.submit(_first_recalls, path, stores.server, size, asked).result().items()
            ):
                samples[name] += some
    figures = summed_up(samples)
    results.figures(f"first recall of a scope, {size:,} memories", figures)
    for graph in graphs_to_beat(figures):
        results.ratio(f"first recall of a scope, {size:,}", figures, "Ebbtide", graph, 1.5)


def _first_recalls(
    path: Path, server: Server, size: int, asked: list[tuple[str, str]]
) -> dict[str, list[Sample]]:
    settings, rounds = Settings.load(), 4
    embedder = open_embedder(settings.embedder, None, settings)
    with ExitStack() as cleanup:
        graphs = (peers.LangGraph(server, f"of_{size}", each, embedder) for each in peers.VARIANTS)
        systems = [
            Ebbtide(cleanup.enter_context(Installation(path).client())),
            *(cleanup.enter_context(closing(each)) for each in graphs),
        ]

        def block(system: System, number: int) -> list[Sample]:
            return searches(system, asked[number :: rounds + 1])

        return take_turns({each.name: partial(block, each) for each in systems}, rounds)


def _compare(stores: Stores, systems: list[System], scopes: list[str]) -> Figures:
    """Clients that may share a server have queries of their own. The peers have the first one's."""
    chance = random.Random(7)

    @cache
    def asked(_: str, number: int) -> list[tuple[str, str]]:
        drawn = chance.choices(scopes, k=BLOCK)
        return [(scope, stores.query(scope)) for scope in (drawn if number else scopes + drawn)]

    def block(system: System) -> Block:
        whose = system.name if isinstance(system, Ebbtide) else systems[0].name
        return lambda number: searches(system, asked(whose, number))

    rounds = -(-stores.options.calls // BLOCK)
    return summed_up(take_turns({each.name: block(each) for each in systems}, rounds))
