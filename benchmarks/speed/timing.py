"""Timing calls, and printing figures as they are measured."""

import json
import time
from collections.abc import Callable, Mapping

import numpy as np

_BLOCK = 20


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def spread(samples_s: list[float]) -> dict[str, float]:
    median, p95 = np.percentile(samples_s, [50, 95]) * 1000
    return {"median_ms": round(median, 2), "p95_ms": round(p95, 2), "n": len(samples_s)}


def in_turns(
    calls: Mapping[str, Callable[[], Callable[[], object]]],
    count: int,
    after_block: Callable[[], object] = lambda: None,
) -> dict[str, dict[str, float]]:
    """Time each maker's calls in alternating blocks, so that the machine's drift falls on all alike.

    One block of each warms up and is not counted.
    """
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(count // _BLOCK + 1):
        for name, make in calls.items():
            samples[name] += [seconds(make()) for _ in range(_BLOCK)]
            after_block()
    return {name: spread(each[_BLOCK:]) for name, each in samples.items()}


def report(measure: str, **figures: object) -> None:
    print(json.dumps({"measure": measure, **figures}), flush=True)


def ratios(ours: Mapping[str, float], theirs: Mapping[str, float]) -> dict[str, float]:
    return {name.removesuffix("_ms"): round(ours[name] / theirs[name], 3) for name in ("median_ms", "p95_ms")}
