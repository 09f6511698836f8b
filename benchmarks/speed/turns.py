"""How systems take turns, so that the machine's drift falls on all alike.

A round gives each system one block of calls, in an order that is shuffled for every round. The first round
warms up and is not counted. Ebbtide's worker runs during Ebbtide's blocks and competes for the cores, as it
does in use. No other system pays for it: a block ends only when the outbox is empty and, after writes, the
worker and servers are idle. That wait is not timed, and neither is the tally of recalls that it flushes, which
a client otherwise writes once a second on another thread. The peers finish their work within each call.
The schedules of the night and of the ten-minute sweep are paused, since they would fall on any block.
"""

import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from benchmarks.speed.systems import System
from benchmarks.speed.timing import spread

Figures = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Sample:
    seconds: float
    hits: int | None = None


# Makes one block of calls in the round of that number.
Block = Callable[[int], list[Sample]]


def timed(call: Callable[..., int | None], *arguments: str) -> Sample:
    started = time.perf_counter()
    hits = call(*arguments)
    return Sample(time.perf_counter() - started, hits)


def searches(system: System, asked: list[tuple[str, str]]) -> list[Sample]:
    samples = [timed(system.search, scope, query) for scope, query in asked]
    system.settle([asked[0][0]])
    return samples


def take_turns(blocks: Mapping[str, Block], rounds: int) -> dict[str, list[Sample]]:
    samples: dict[str, list[Sample]] = {name: [] for name in blocks}
    chance = random.Random(7)
    for number in range(rounds + 1):
        for name in chance.sample(list(blocks), len(blocks)):
            made = blocks[name](number)
            samples[name] += made if number else []
    return samples


def summed_up(samples: Mapping[str, list[Sample]]) -> Figures:
    figures = {name: spread([each.seconds for each in some]) for name, some in samples.items()}
    for name, some in samples.items():
        if some[0].hits is not None:
            figures[name]["hits"] = round(sum(each.hits for each in some) / len(some), 2)
    return figures
