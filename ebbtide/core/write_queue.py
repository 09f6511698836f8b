"""One batch of the write workflow: embed, index, detect change, regenerate, relieve pressure."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from uuid import UUID

from ebbtide.core import failures
from ebbtide.core.extension_calls import on_a_thread
from ebbtide.core.facts import detection, extraction
from ebbtide.core.index import indexing, outbox
from ebbtide.core.index.outbox import Entry
from ebbtide.core.log import Log
from ebbtide.core.nightly import pressure
from ebbtide.core.retraction import regeneration
from ebbtide.core.runtime import Runtime

log = Log(__name__)

# These run a model a row. Past this they yield, so that new writes get indexed.
_SLOW_WORK_S = 2.0
_SLOW_WORK = {
    "extract": (extraction.extract, "examined"),
    "detect": (detection.detect, "examined"),
    "regenerate": (regeneration.regenerate, "regenerated"),
}


def drain(rt: Runtime, scope_ids: Sequence[UUID]) -> Counter[str]:
    """Work off one batch of these scopes' outbox. The counts are empty when nothing was due."""
    with rt.db.connect() as sql:
        entries, following = outbox.claim(sql, scope_ids)
    counts: Counter[str] = Counter()
    embedded = _halving(rt, indexing.embed_everywhere, _to_index(entries), counts)
    with indexing.embedding_ahead(rt, _memories(_to_index(following))):
        indexed = _halving(rt, indexing.publish, embedded, counts)
        counts["indexed"] = len(indexed)
        # While the entries are still in the outbox, so that `settle` waits for this too.
        counts["demoted"] = sum(_relieve(rt, scope_id) for scope_id in {entry.scope_id for entry in indexed})
        with rt.db.connect() as sql:
            outbox.finish(sql, [entry for entry in indexed if entry.task not in _SLOW_WORK])
    slow = [entry for entry in indexed if entry.task in _SLOW_WORK] + [
        e for e in entries if e.task == "regenerate"
    ]
    deadline = time.monotonic() + _SLOW_WORK_S
    for entry in _in_turns(slow):
        work, done = _SLOW_WORK[entry.task]
        finished = (_attempt_briefly if entry.task == "regenerate" else outbox.attempt)(rt, entry, work)
        counts[done if finished else "postponed"] += 1
        if time.monotonic() > deadline:
            break
    return +counts


def _attempt_briefly(rt: Runtime, entry: Entry, work: Callable[[Runtime, UUID, UUID], None]) -> bool:
    """A slow strategy goes on beside the lane, and finishes or postpones its entry by itself."""
    outcome = on_a_thread(lambda: outbox.attempt(rt, entry, work))
    if wait([outcome], _SLOW_WORK_S).done:
        return outcome.result()
    with rt.db.connect() as sql:
        outbox.lease(sql, entry, rt.extension_calls.timeout_s + _SLOW_WORK_S)
    return False


def _to_index(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.task != "regenerate"]


def _memories(entries: list[Entry]) -> list[UUID]:
    return list({entry.memory_id for entry in entries})


def _halving(
    rt: Runtime, step: Callable[[Runtime, list[UUID]], None], entries: list[Entry], counts: Counter[str]
) -> list[Entry]:
    """The entries that passed the step. A batch that fails is halved until the row at fault stands alone."""
    if not entries:
        return []
    try:
        step(rt, _memories(entries))
    except failures.OUTAGES:
        raise
    except Exception as error:
        if len(entries) > 1:
            half = len(entries) // 2
            return _halving(rt, step, entries[:half], counts) + _halving(rt, step, entries[half:], counts)
        outbox.postpone(rt, entries[0], error)
        counts["postponed"] += 1
        return []
    return entries


def _relieve(rt: Runtime, scope_id: UUID) -> int:
    """A failure here must not hold up the lane. The night meets it again, and reports it."""
    try:
        return pressure.relieve_after_write(rt, scope_id)
    except failures.OUTAGES:
        raise
    except Exception as error:
        log.warning("pressure not relieved", scope_id=str(scope_id), code=failures.code_of(error))
        return 0


def _in_turns(entries: list[Entry]) -> list[Entry]:
    """Each scope's oldest, then each scope's next, and so on."""
    places: Counter[UUID] = Counter()
    turn = {}
    for entry in sorted(entries, key=lambda each: each.id):
        places[entry.scope_id] += 1
        turn[entry] = places[entry.scope_id]
    return sorted(turn, key=turn.__getitem__)
