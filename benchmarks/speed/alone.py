"""The measures that compare Ebbtide with itself, on really written scopes. Each prints a line of JSON."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from uuid import UUID

from benchmarks.speed.bench import Bench
from benchmarks.speed.installation import Installation
from benchmarks.speed.results import Results
from benchmarks.speed.stores import Stores
from benchmarks.speed.timing import in_turns, ratios, report, seconds, spread
from ebbtide.core.index.outbox import lane_of
from ebbtide.settings import Settings


def run(stores: Stores, _: Results) -> None:
    installation, size = Installation(stores.home / "alone"), stores.options.scope_size
    scopes = [f"user-{number:03}" for number in range(10)]
    try:
        installation.remove()
        installation.up()
        with installation.client() as client:
            bench = Bench(installation.stack, client)
            bench.ours.load(bench.plan(dict.fromkeys(scopes, size)))
            bench.tidy()
            retract_returns(bench, scopes[0])
            during_the_night(bench, scopes)
            retract_to_receipt(bench, size)
            archive(bench, size)
            idle_scopes(bench, scopes, size * 10)
            sustained(bench, size, 20)
            fairness(bench, size * 3)
    finally:
        installation.remove()


def _family(bench: Bench, scope: str, descendants: int):
    memory = bench.client.scope(scope)
    root, *children = bench.texts.memories(descendants + 1)
    said = memory.remember(root, kind="episodic")
    for start in range(0, descendants, 500):
        memory.remember_many(
            {"text": text, "kind": "episodic", "sources": [said]} for text in children[start : start + 500]
        )
    return memory, said


def retract_returns(bench: Bench, scope: str) -> None:
    writes, retractions = [], []
    for _ in range(30):
        memory, said = _family(bench, scope, 10)
        memory.settle()
        retractions.append(seconds(lambda memory=memory, said=said: memory.retract(said)))
        memory.settle()
        writes.append(seconds(lambda: bench.ours.write(scope, bench.texts.memories(1)[0])))
    times = {"retract": spread(retractions), "remember": spread(writes)}
    report("retract with ten descendants", **times, ratio=ratios(*times.values()))


def retract_to_receipt(bench: Bench, size: int) -> None:
    times = {}
    for descendants in (size, size * 10):
        memory, said = _family(bench, f"family-{descendants}", descendants)
        memory.settle()
        times[descendants] = round(seconds(lambda memory=memory, said=said: memory.retract(said).wait()), 2)
    report("retraction until the receipt", seconds=times, ratio=round(times[size * 10] / times[size], 2))


def archive(bench: Bench, size: int) -> None:
    """Two scopes with the same hot and warm tiers, and a cold one ten times larger in the second."""
    sizes = {"archive-small": size * 5 // 2, "archive-large": size * 23 // 2}
    for scope in sizes:
        bench.client.scope(scope).set_policy(hot_cap=size, warm_cap=size // 2)
    bench.ours.load(bench.plan(sizes))
    for scope in sizes:
        memory = bench.client.scope(scope)
        memory.maintain()
        memory.settle()
        bench.stored[scope] = [each.text for each in memory.list(tier="hot")]
    bench.tidy()
    times = in_turns({scope: bench.searches(bench.ours, [scope]) for scope in sizes}, 300)
    cold = {scope: sum(1 for _ in bench.client.scope(scope).list(tier="cold")) for scope in sizes}
    report(
        "recall as the archive grows",
        **times,
        cold=cold,
        ratio=ratios(times["archive-large"], times["archive-small"]),
    )


def _leave_work(bench: Bench, scopes: list[str]) -> None:
    bench.ours.load({scope: bench.texts.memories(50) for scope in scopes})


def during_the_night(bench: Bench, scopes: list[str]) -> None:
    """The night summarizes every scope so far, and its scrub rewrites the partitions of all of them."""
    idle = in_turns({"idle": bench.searches(bench.ours, scopes)}, 300)["idle"]
    for scope in scopes:
        memory, said = _family(bench, scope, 1)
        memory.retract(said).wait()
    make, samples = bench.searches(bench.ours, scopes), []
    with ThreadPoolExecutor(1) as pool:
        night = pool.submit(seconds, bench.client.maintain)
        while not night.done():
            samples.append(seconds(make()))
    with bench.sql() as sql:
        assert sql.execute("SELECT count(*) FROM residue").fetchone() == (0,), "the night did not scrub"
    busy = spread(samples) | {"max_ms": round(max(samples) * 1000)}
    report(
        "recall during a night and a scrub",
        idle=idle,
        busy=busy,
        night_s=round(night.result(), 1),
        ratio=ratios(busy, idle),
    )


def idle_scopes(bench: Bench, scopes: list[str], count: int) -> None:
    def nights() -> list[float]:
        bench.client.maintain()
        bench.client.maintain()
        bench.tidy()
        times = []
        for _ in range(5):
            _leave_work(bench, scopes)
            times.append(round(seconds(bench.client.maintain), 2))
        return times

    before = nights()
    bench.ours.load({f"idle-{number}": bench.texts.memories(1) for number in range(count)})
    after = nights()
    report(
        "a night with idle scopes added",
        idle=count,
        before_s=before,
        after_s=after,
        ratio=round(median(after) / median(before), 2),
    )


def sustained(bench: Bench, count: int, duration_s: float) -> None:
    """One client writes flat out to many scopes. The lag is the age of the oldest row in the outbox."""
    lags, written, started = [], 0, time.monotonic()
    with bench.sql() as sql:
        while time.monotonic() - started < duration_s:
            for text in bench.texts.memories(100):
                bench.ours.write(f"idle-{bench.chance.randrange(count)}", text)
            written += 100
            lags += sql.execute(
                "SELECT coalesce(extract(epoch FROM now() - min(enqueued_at)), 0)::float FROM outbox"
            ).fetchone()
        elapsed = time.monotonic() - started
        while sql.execute("SELECT FROM outbox LIMIT 1").rowcount:
            time.sleep(0.1)
    lag = {"median": round(median(lags), 1), "max": round(max(lags), 1)}
    rates = {
        "acknowledged": round(written / elapsed),
        "indexed": round(written / (time.monotonic() - started)),
    }
    report("sustained writes", scopes=count, seconds=duration_s, per_second=rates, lag_s=lag)


def fairness(bench: Bench, backlog: int) -> None:
    """The hard case: the quiet scope shares the busy one's write lane."""

    def lane(scope: str) -> int:
        bench.client.scope(scope).set_policy()
        return lane_of(UUID(bench.client.scope(scope).id), Settings.load().write_lanes)

    quiet = next(name for number in range(1_000) if lane(name := f"quiet-{number}") == lane("busy"))

    def sample() -> dict[str, float]:
        indexed, erased = [], []
        for _ in range(3):
            memory, said = _family(bench, quiet, 0)
            indexed.append(seconds(memory.settle))
            erased.append(seconds(lambda memory=memory, said=said: memory.retract(said).wait()))
        return {"indexed_s": round(median(indexed), 2), "receipt_s": round(median(erased), 2)}

    idle = sample()
    bench.client.scope("busy").remember_many(
        {"text": text, "kind": "episodic"} for text in bench.texts.memories(backlog)
    )
    busy = sample()
    with bench.sql() as sql:
        [left] = sql.execute("SELECT count(*) FROM outbox").fetchone()
    bench.client.scope("busy").settle()
    report("a quiet scope beside a busy one", idle=idle, busy=busy, backlog_left=left)
