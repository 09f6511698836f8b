"""Bulk import, recall and writes, beside the peers."""

import numpy as np

from benchmarks.speed.bench import Bench
from benchmarks.speed.timing import in_turns, ratios, report, seconds
from ebbtide.stores.embedder import Embedder


def bulk_import(bench: Bench, peers, embedder: Embedder, scopes: list[str], size: int) -> None:
    texts = bench.plan(dict.fromkeys(scopes, size))
    embedder.embed(["warm up"])
    times = {"bare embedding": seconds(lambda: [embedder.embed(some) for some in texts.values()])}
    for system in (bench.ours, *peers):
        times[system.name] = seconds(lambda system=system: system.load(texts))
    against = {name: round(times["Ebbtide"] / each, 2) for name, each in times.items() if name != "Ebbtide"}
    report(
        "bulk import",
        memories=size * len(scopes),
        seconds={k: round(v, 1) for k, v in times.items()},
        ratio_to=against,
    )


def recall(bench: Bench, peers, scopes: list[str], label: str, count: int) -> dict[str, dict[str, float]]:
    found = {system.name: [] for system in (bench.ours, *peers)}
    times = in_turns(
        {each.name: bench.searches(each, scopes, found[each.name]) for each in (bench.ours, *peers)}, count
    )
    report(
        f"recall, {label}",
        **times,
        mean_hits={name: round(float(np.mean(each)), 2) for name, each in found.items()},
        ratio_to={peer.name: ratios(times["Ebbtide"], times[peer.name]) for peer in peers},
    )
    return times


def remember(bench: Bench, peers, scopes: list[str], label: str) -> None:
    """Ebbtide's worker indexes while its block is timed, and has finished before a peer's block starts."""

    def writes(system):
        def make():
            scope, [text] = bench.chance.choice(scopes), bench.texts.memories(1)
            return lambda: system.write(scope, text)

        return make

    def settle() -> None:
        for scope in scopes:
            bench.client.scope(scope).settle()

    times = in_turns({each.name: writes(each) for each in (bench.ours, *peers)}, 200, settle)
    report(
        f"remember, {label}",
        **times,
        ratio_to={each.name: ratios(times["Ebbtide"], times[each.name]) for each in peers},
    )


def vectors_of(bench: Bench, scopes: list[str]):
    """Ebbtide's stored vectors, which spare LangGraph's untimed filling a second round of embedding."""
    with bench.sql() as sql:
        for scope in scopes:
            rows = sql.execute(
                "SELECT text, vector FROM content JOIN embedding USING (scope_id, seq) WHERE scope_id = %s",
                [bench.client.scope(scope).id],
            )
            yield (
                scope,
                {text: np.frombuffer(vector, np.int8).astype(float).tolist() for text, vector in rows},
            )
