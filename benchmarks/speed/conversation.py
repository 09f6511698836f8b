"""Recall in a conversation: every recall follows a write to its scope.

Ten conversations run side by side, and a block is one turn of each. A turn's write is, in alternation, one
`remember`, or an `observe` of a user's message and its reply, from which the worker then draws facts. The
peers store the same texts. Only the recall is timed. It asks for five hits, in words of a text that the scope
held at the start, and no query is asked twice.

Ebbtide, with its default settings, is timed three ways. "At once" recalls the moment that the write returns,
before the new text is embedded. A block is short and a client holds back its wake-ups, so the worker runs in
only part of it. "Worker busy" is the same, but begins just after an untimed turn of writes, so that the worker
is at work on those. "After a pause" lets the worker finish first, as it would while a person reads and types.
A peer's write is finished when it returns, so one figure serves for all three. The three and the plain path
share one store and each makes writes of its own, so Ebbtide's scopes grow five times as fast as the peers'.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from benchmarks.speed.results import Results, graphs_to_beat
from benchmarks.speed.stores import Stores
from benchmarks.speed.systems import Embedding, System
from benchmarks.speed.turns import Block, Sample, searches, summed_up, take_turns, timed

CONVERSATIONS = 10
# Long enough for a wake-up to reach the worker.
_HEAD_START_S = 0.1


@dataclass(frozen=True)
class Turn:
    scope: str
    said: list[str]
    query: str

    def write(self, system: System) -> None:
        if len(self.said) == 1:
            system.write(self.scope, self.said[0])
        else:
            roles = zip(("user", "assistant"), self.said, strict=True)
            system.observe(self.scope, [{"role": role, "content": text} for role, text in roles])


# The turns of each round.
Script = Callable[[int], list[Turn]]


def script(stores: Stores, scopes: list[str]) -> Script:
    @cache
    def turns(number: int) -> list[Turn]:
        return [
            Turn(scope, stores.texts.memories(1 + (number + at) % 2), stores.query(scope))
            for at, scope in enumerate(scopes)
        ]

    return turns


def at_once(system: System, turns: Script, number: int) -> list[Sample]:
    samples = []
    for turn in turns(number):
        turn.write(system)
        samples.append(timed(system.search, turn.scope, turn.query))
    system.settle([turn.scope for turn in turns(number)])
    return samples


def worker_busy(system: System, earlier: Script, turns: Script, number: int) -> list[Sample]:
    for turn in earlier(number):
        turn.write(system)
    time.sleep(_HEAD_START_S)
    return at_once(system, turns, number)


def after_a_pause(system: System, turns: Script, number: int) -> list[Sample]:
    for turn in turns(number):
        turn.write(system)
    system.settle([turn.scope for turn in turns(number)])
    return searches(system, [(turn.scope, turn.query) for turn in turns(number)])


def run(stores: Stores, results: Results) -> None:
    for size in stores.sizes:
        peers, installation = stores.peers(size), stores.installation(size)
        scopes = stores.scopes(size)[:CONVERSATIONS]
        ours, plain, shared = stores.ours(installation), stores.plain(installation), script(stores, scopes)
        blocks: dict[str, Block] = {
            "Ebbtide, at once": partial(at_once, ours, shared),
            "Ebbtide, worker busy": partial(
                worker_busy, stores.ours(installation), script(stores, scopes), script(stores, scopes)
            ),
            "Ebbtide, after a pause": partial(after_a_pause, ours, script(stores, scopes)),
            "Ebbtide, plain path, at once": partial(at_once, plain, script(stores, scopes)),
            **{each.name: partial(at_once, each, shared) for each in (*peers, Embedding(stores.embedder))},
        }
        figures = summed_up(take_turns(blocks, -(-stores.options.calls // len(scopes))))
        figures["Ebbtide, at once"] |= installation.sizes(scopes)
        results.figures(f"recall in a conversation, {size:,} memories", figures)
        for when in ("at once", "worker busy", "after a pause"):
            ratio = partial(results.ratio, f"conversation, {when}, {size:,}", figures, f"Ebbtide, {when}")
            for graph in graphs_to_beat(figures):
                ratio(graph, 0.9)
            ratio(Embedding.name, 1.6)
            if "mem0" in figures:
                ratio("mem0")
        results.ratio(
            f"conversation, plain path, {size:,}",
            figures,
            "Ebbtide, plain path, at once",
            "LangGraph default",
        )
