"""One run: writers and nights go on while services are killed; then all comes to rest and is judged."""

import math
import random
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import ebbtide
from ebbtide.core.ops import audit
from tests.chaos import checker, inspection, sabotage
from tests.chaos.cluster import STORES, Cluster
from tests.chaos.workload import Workload

_LONGEST_OUTAGE_S = 1.0
_SHARE_OF_DOUBLE_KILLS = 0.25
_REST_TIMEOUT_S = 300
_OPERATIONS_PER_NIGHT = 500


def run(home, *, seed, kills, operations, writers=4, without=None, report=lambda _: None):
    """The run's figures, and its violations."""
    started, killed = time.monotonic(), Counter()
    with Cluster(home) as cluster, ebbtide.Client(home=home) as client:
        addresses, workload = cluster.stack.connection(), Workload(client, seed)
        if without:
            sabotage.remove(addresses["postgres_url"], without)
        cluster.ready_workers()
        with workload.running(writers), _nights(workload, operations) as nights:
            _kill(cluster, workload, random.Random(seed), killed, kills, operations, report)
            workload.allow(operations)
            workload.wait_for(operations)
            [settled] = inspection.column(addresses, "SELECT count(*) FROM ebbtide.retraction WHERE settled")
        report("Waiting for the work to come to rest")
        workload.conclude()
        violations = inspection.await_rest(addresses, lambda: _sweep(client), _REST_TIMEOUT_S)
        workload.read_everything()
        found, judged = checker.check(workload.history)
        violations += found + workload.surprises + inspection.leftovers(addresses, workload.history)
        if (row := audit.verify(client._session.runtime()).broken_at) is not None:
            violations.append(checker.Violation("audit chain broken", f"row {row}"))
        history = workload.history
        figures = {
            "seed": seed,
            "seconds": round(time.monotonic() - started),
            "kills": killed,
            "answered": workload.answered,
            "unanswered": workload.unanswered,
            "writes": Counter(each.outcome for each in history.writes),
            "retractions": Counter(each.outcome for each in history.retractions),
            "undos": Counter(each.undo for each in history.retractions if each.undo),
            "sagas settled while the writers ran": settled,
            "nights": nights,
            "judged": judged,
            "attempts": Counter(inspection.column(addresses, "SELECT outcome FROM ebbtide.audit")),
            "events": Counter(inspection.column(addresses, "SELECT action FROM ebbtide.event")),
            "violations": Counter(each.kind for each in violations),
        }
    return figures, violations


def _kill(cluster, workload, rng, killed, kills, operations, report):
    """Each kill has its share of the operations, and falls among them."""
    victims = ["worker", *STORES]
    deck = [
        each for _ in range(math.ceil(kills / len(victims))) for each in rng.sample(victims, len(victims))
    ]
    while (done := killed.total()) < kills:
        both = rng.random() < _SHARE_OF_DOUBLE_KILLS
        struck = list(dict.fromkeys(deck[done : min(done + 1 + both, kills)]))
        before, after = (operations * count // kills for count in (done, done + len(struck)))
        cluster.ready_workers()
        workload.allow(after)
        workload.wait_for(before + (after - before) * rng.uniform(0.1, 0.8))
        for victim in struck:
            cluster.kill(victim, rng)
            killed[victim] += 1
        time.sleep(rng.uniform(0, _LONGEST_OUTAGE_S))
        cluster.revive()
        workload.wait_for(after)
        report(f"{killed.total()} kills, {workload.answered.total()} operations (last: {', '.join(struck)})")


@contextmanager
def _nights(workload, operations):
    """Runs the night beside the writers, at every so many operations."""
    outcomes, over = Counter(), threading.Event()
    every = min(_OPERATIONS_PER_NIGHT, operations // 2)

    def maintain():
        due = every * 0.7
        while not over.wait(0.1):
            if (done := workload.answered.total()) >= due:
                due = (done // every + 1.7) * every
                try:
                    failures = workload.client.maintain().failures
                    outcomes["completed"] += 1
                    workload.surprises += [checker.Violation("night failed", repr(each)) for each in failures]
                except ebbtide.Unavailable:
                    outcomes["unanswered"] += 1
                except ebbtide.EbbtideError as error:
                    workload.surprises.append(checker.Violation("night failed", repr(error)))

    thread = threading.Thread(target=maintain, daemon=True)
    thread.start()
    try:
        yield outcomes
    finally:
        over.set()
        thread.join(_REST_TIMEOUT_S)
    if thread.is_alive():
        workload.surprises.append(checker.Violation("night stuck", ""))


def _sweep(client):
    """Run the sweep's schedule now, to spare the wait for it."""
    with suppress(ebbtide.Unavailable):
        client._session.dispatcher.call(
            lambda temporal: temporal.get_schedule_handle("ebbtide-sweep").trigger()
        )
