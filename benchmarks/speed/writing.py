"""Writes, and a bulk import. Ebbtide has one write lane here, so that it too embeds on one thread.

A write is timed until it is acknowledged, in blocks of twenty over ten scopes. Ebbtide acknowledges before it
embeds, and its worker indexes during its block. The peers acknowledge after.

The import is timed until all of it is indexed: ten scopes, by `remember_many` in batches of 500. It takes turns
with the bare embedding of the same texts, two scopes at a time. What it writes is the seed of the other stores.
"""

import random
from functools import cache, partial

from benchmarks.speed.results import Results
from benchmarks.speed.stores import Stores
from benchmarks.speed.systems import Ebbtide, System
from benchmarks.speed.timing import seconds
from benchmarks.speed.turns import Sample, summed_up, take_turns, timed

_BLOCK = 20


def writes(stores: Stores, results: Results) -> None:
    for size in stores.sizes:
        _writes(stores, results, size)


def _writes(stores: Stores, results: Results, size: int) -> None:
    others, scopes, chance = stores.peers(size), stores.scopes(size)[-10:], random.Random(7)
    systems = [stores.ours(stores.installation(size), write_lanes=1), *others]

    @cache
    def written(_: int) -> list[tuple[str, str]]:
        return [(chance.choice(scopes), text) for text in stores.texts.memories(_BLOCK)]

    def block(system: System, number: int) -> list[Sample]:
        samples = [timed(system.write, scope, text) for scope, text in written(number)]
        system.settle(scopes)
        return samples

    blocks = {each.name: partial(block, each) for each in systems}
    figures = summed_up(take_turns(blocks, -(-stores.options.calls // _BLOCK)))
    results.figures(f"a write until acknowledged, {size:,} memories", figures)
    for each in others:
        target = 0.4 if each.name == "LangGraph default" else None
        results.ratio(f"a write, {size:,}", figures, "Ebbtide", each.name, target)


def bulk_import(stores: Stores, results: Results) -> None:
    scopes, times = list(stores.seed_texts), {"Ebbtide": 0.0, "bare embedding": 0.0}

    def embed(texts: dict[str, list[str]]) -> None:
        for some in texts.values():
            stores.embedder.embed(some)

    def load(ours: Ebbtide) -> None:
        stores.embedder.embed(["warm up"])
        for start in range(0, len(scopes), 2):
            texts = {scope: stores.seed_texts[scope] for scope in scopes[start : start + 2]}
            times["bare embedding"] += seconds(partial(embed, texts))
            times["Ebbtide"] += seconds(partial(ours.load, texts))
            stores.seed.wait_until_idle()

    stores.make_seed(load)
    measure = f"bulk import, {len(scopes) * stores.options.scope_size:,}"
    results.figures(
        f"{measure} memories", {name: {"seconds": round(each, 1)} for name, each in times.items()}
    )
    results.row(measure, "bare embedding", {"time": times["Ebbtide"] / times["bare embedding"]}, at_most=1.3)
