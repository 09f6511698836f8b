"""Fills a new stack with due scopes, and times one night. It uses only what the released code has too.

Every scope has 30 memories and two summaries that an earlier night has seen, and then one of the `DAYS` below.
"""

import asyncio
import json
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import psycopg

import ebbtide
from benchmarks.speed.night_clones import clone
from benchmarks.speed.texts import Texts
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from ebbtide.stores import temporal

_texts = Texts()


def _say(memory, count: int, **arguments) -> list:
    return memory.remember_many({"text": text, **arguments} for text in _texts.memories(count))


def _history(memory) -> None:
    for session in ("first", "second"):
        _say(memory, 8, kind="episodic", session=session)
    _say(memory, 9, kind="semantic")
    _say(memory, 2, kind="preference")
    _say(memory, 1, kind="constraint")
    _say(memory, 1, kind="task")
    _say(memory, 1, key="home")


def _restate(memory) -> None:
    for text in ("Likes green tea", "The user really likes green tea."):
        memory.remember(text)


# Of a hundred scopes, how many have each day. Twenty leave the night something to change.
DAYS = {
    "new facts": (45, lambda memory: (_say(memory, 2), _say(memory, 1, kind="preference"))),
    "a changed fact": (20, lambda memory: _say(memory, 1, key="home")),
    "one remark": (15, lambda memory: _say(memory, 1, kind="episodic", session="third")),
    "a conversation": (10, lambda memory: _say(memory, 8, kind="episodic", session="third")),
    "notes that expire": (5, lambda memory: _say(memory, 2, kind="working")),
    "something to prune": (3, lambda memory: _say(memory, 1)),
    "a finished task": (1, lambda memory: memory.close(memory.remember("We chose SQS.", kind="task"))),
    "a duplicate": (1, _restate),
}


class _Clock:
    def __init__(self) -> None:
        self.now = datetime.now(UTC).replace(hour=12) - timedelta(days=45)

    def __call__(self) -> datetime:
        return self.now


def _fill(client: ebbtide.Client, clock: _Clock, sql: psycopg.Connection, count: int) -> None:
    scopes = {name: client.scope(name) for name in DAYS}
    for memory in scopes.values():
        memory.set_policy(detect_changes=False)  # The night does not use the detector, and the fill would.
        _history(memory)
    scopes["something to prune"].forget(_say(scopes["something to prune"], 1)[0])
    client.maintain()
    clock.now += timedelta(days=40)
    for name, (_, day) in DAYS.items():
        day(scopes[name])
        scopes[name].set_policy(detect_changes=None)
    for memory in scopes.values():
        memory.settle()
    clock.now += timedelta(hours=15)
    shares = {name: count * share // 100 for name, (share, _) in DAYS.items()}
    shares["new facts"] += count - sum(shares.values())
    for name, many in shares.items():
        clone(sql, scopes[name].id, many - 1)
    sql.execute("VACUUM ANALYZE")
    sql.execute("CHECKPOINT")


async def _pause_schedules(settings: Settings) -> None:
    """The clones have no points in the vector index, which the night never reads and the sweep would mend."""
    client = await temporal.connect(settings)
    for name in ("sweep", "nightly"):
        await client.get_schedule_handle(f"{settings.task_queue}-{name}").pause()


def _cpu_s(stack: Stack) -> dict[str, float]:
    used = {}
    for name, status in stack.status().items():
        process, used[name] = psutil.Process(status.pid), 0.0
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                used[name] += sum(each.cpu_times()[:4])
    return used


def _night(client: ebbtide.Client, stack: Stack, sql: psycopg.Connection, count: int) -> dict:
    """`seconds` is all of `maintain`: the four steps, the scrub, and indexing what the night wrote."""
    cpu, started = _cpu_s(stack), time.perf_counter()
    report = client.maintain()
    seconds = time.perf_counter() - started
    cpu = {name: used - cpu[name] for name, used in _cpu_s(stack).items()}
    assert (report.scopes, report.failures) == (count, []), (report.scopes, report.failures)
    activities, scrub_s, workflow_s = sql.execute(
        """SELECT count(*), sum(duration_ms) FILTER (WHERE activity = 'scrub') / 1000.0::float,
               (SELECT extract(epoch FROM finished_at - started_at)::float FROM nightly_run WHERE workflow_id = %(id)s)
           FROM audit WHERE starts_with(workflow_id, %(id)s)""",
        {"id": report.workflow_id},
    ).fetchone()
    [left] = sql.execute("SELECT count(*) FROM scope WHERE due_at = 'epoch'").fetchone()
    return {
        "scopes": count,
        "memories": sql.execute("SELECT count(*) FROM memory").fetchone()[0],
        "seconds": round(seconds, 1),
        "ms_a_scope": round(seconds * 1000 / count, 2),
        "steps_s": round(workflow_s - scrub_s, 1),
        "scrub_s": round(scrub_s, 1),
        "indexing_s": round(seconds - workflow_s, 1),
        "activities": activities,
        "cpu_ms_a_scope": {name: round(used * 1000 / count, 2) for name, used in cpu.items()},
        "changes": report.reasons,
        "still_due": left,
    }


def main(count: int, code: Path) -> None:
    assert Path(ebbtide.__file__).is_relative_to(code), "Another ebbtide was imported."
    stack, clock = Stack(Settings.load()), _Clock()
    try:
        stack.up()
        asyncio.run(_pause_schedules(Settings.load(**stack.connection())))
        url = stack.connection()["postgres_url"]
        with (
            ebbtide.Client(clock=clock) as client,
            psycopg.connect(url, autocommit=True, options="-c search_path=ebbtide") as sql,
        ):
            _fill(client, clock, sql, count)
            print(json.dumps(_night(client, stack, sql, count)))
    finally:
        stack.down()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
