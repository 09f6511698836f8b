"""Recall over three scopes against recall over one: python -m benchmarks.included_scopes."""

import argparse
import os
import statistics
import time

from benchmarks.speed.systems import Ebbtide
from benchmarks.speed.texts import Texts
from benchmarks.speed.timing import report
from benchmarks.stack import local_stack

_WARM_UP = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scope-size", type=int, default=1_000)
    parser.add_argument("--queries", type=int, default=200)
    options = parser.parse_args()
    texts = Texts()
    stored = {name: texts.memories(options.scope_size) for name in ("user", "team", "org")}
    with local_stack() as (client, _):
        Ebbtide(client).load(stored)
        scopes = {"one": client.scope("user"), "three": client.scope("user", include=["team", "org"])}
        samples: dict[str, list[tuple[float, float]]] = {name: [] for name in scopes}
        for _ in range(_WARM_UP + options.queries):
            for name, scope in scopes.items():  # In turns, so that the machine's drift falls on both alike.
                query = texts.query(stored["user"])
                wall, cpu = time.perf_counter(), time.process_time()
                hits = scope.recall(query)
                samples[name].append((time.perf_counter() - wall, time.process_time() - cpu))
                if hits.unavailable or not hits:
                    raise SystemExit("A service did not answer, so the figures would mean nothing.")
        load = os.getloadavg()[0]
    for column, measure in enumerate(("median wall time", "median CPU time of the client")):
        one, three = (
            1000 * statistics.median(row[column] for row in each[_WARM_UP:]) for each in samples.values()
        )
        report(measure, one_ms=round(one, 1), three_ms=round(three, 1), ratio=round(three / one, 2))
    report("machine", cores=os.cpu_count(), load=round(load, 1))


if __name__ == "__main__":
    main()
