"""After the last kill: looks into the stores themselves, with their own clients."""

import time

import httpx
import psycopg
import valkey

from tests.chaos.checker import Model, Violation
from tests.chaos.history import MARK, family

_BUSY = {
    "saga stuck": "SELECT id::text FROM ebbtide.retraction WHERE NOT settled",
    "write never processed": "SELECT memory_id::text FROM ebbtide.outbox WHERE NOT set_aside",
}
_WRONG = {
    "saga failed": "SELECT id || ' ' || error_code FROM ebbtide.retraction WHERE error_code IS NOT NULL",
    "write set aside": "SELECT memory_id || ' ' || error_code FROM ebbtide.outbox WHERE set_aside",
    "no receipt": "SELECT id::text FROM ebbtide.retraction WHERE settled AND state <> 'undone' AND receipt IS NULL",
}


def column(addresses, query):
    with psycopg.connect(addresses["postgres_url"]) as connection:
        return [row[0] for row in connection.execute(query)]


def await_rest(addresses, sweep, timeout_s):
    """Wait until no work is left and the stores agree. Nothing but `sweep` may prompt the workers."""
    deadline = time.monotonic() + timeout_s
    while (open_ := _found(addresses, _BUSY) or _differences(addresses)) and time.monotonic() < deadline:
        sweep()
        time.sleep(2)
    return open_ + _found(addresses, _WRONG)


def leftovers(addresses, history):
    """Text that must be gone by now, and is still in Postgres or Valkey."""
    with valkey.from_url(addresses["cache_url"], decode_responses=True) as cache:
        texts = [cache.get(key) or "" for key in cache.scan_iter()]
    stored = set(MARK.findall(" ".join(texts + column(addresses, "SELECT text FROM ebbtide.content"))))
    now, violations = time.monotonic(), []
    for scope in {family(write.scope) for write in history.writes}:
        model = Model(
            *(
                [each for each in records if family(each.scope) == scope]
                for records in (history.writes, history.retractions)
            )
        )
        violations += [
            Violation("retracted text still stored", mark)
            for mark in stored & model.writes.keys()
            if any(r.reason != "incorrect" for r in model.must_hide(mark, now, now))
        ]
    return violations


def _found(addresses, queries):
    return [Violation(kind, each) for kind, query in queries.items() for each in column(addresses, query)]


def _differences(addresses):
    alive = "SELECT id::text FROM ebbtide.memory WHERE erased_at IS NULL AND kind "
    memories, entries = (set(column(addresses, alive + test)) for test in ("<> 'cache'", "= 'cache'"))
    points = _points(addresses)
    with valkey.from_url(addresses["cache_url"], decode_responses=True) as cache:
        cached = {key.rpartition(":")[2] for key in cache.scan_iter()}
    wrong = {
        "orphan vector": points - memories,
        "missing vector": memories - points,
        "orphan cache value": cached - entries,
    }
    return [Violation(kind, each) for kind, ids in wrong.items() for each in ids]


def _points(addresses):
    [collection] = column(addresses, "SELECT collection FROM ebbtide.space WHERE state = 'active'")
    url, ids, offset = f"{addresses['qdrant_url']}/collections/{collection}/points/scroll", set(), None
    with httpx.Client(headers={"api-key": addresses["qdrant_api_key"]}, trust_env=False, timeout=60) as http:
        while True:
            page = http.post(url, json={"limit": 1_000, "offset": offset}).raise_for_status().json()["result"]
            ids.update(point["id"] for point in page["points"])
            if (offset := page.get("next_page_offset")) is None:
                return ids
