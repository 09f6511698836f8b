"""Writers that share a few scopes, so that their writes, retractions, undos and reads race."""

import itertools
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import ebbtide
from tests.chaos.checker import Violation
from tests.chaos.history import MARK, NEVER, History, Read, Retraction, Write

_MIX = {
    "remember": 36,
    "cache_set": 5,
    "retract": 3,
    "undo": 1.5,
    "get": 30,
    "list": 5,
    "search": 10,
    "explain": 9.5,
}
# Two that include each other, and one that stands alone.
_SCOPES = ("pair/a", "pair/b", "alone")
_SHARE_OF_FAR_SOURCES = 0.5
_OPERATIONS_PER_GENERATION = 500
_SHARE_OF_RETRACT_ALL = 0.04
_WINDOWS_S = (0, 0, 1, 5, 20)
_OUTAGE_PAUSE_S = 0.25
# Unrelated words, so that the night groups no two memories: a retraction would rightly take the group.
_WORDS = """anchor barley canyon dentist ember falcon glacier harbour igloo jasmine kettle lantern meadow nickel
orchard pepper quartz raven saddle tulip umbrella violin walnut xylophone yoghurt zebra abacus bicycle cactus
dolphin engine fossil guitar hammer island jacket kitten ladder magnet needle oyster pillow quilt rocket
spinach tractor uniform volcano wizard yacht almond bridge candle desert eagle forest garlic helmet""".split()  # noqa: SIM905

now = time.monotonic


def _partners(scope):
    return [scope[:-1] + {"a": "b", "b": "a"}[scope[-1]]] if "/" in scope else []


class Workload:
    """Writers make operations for as long as `allow` has left them any."""

    def __init__(self, client, seed):
        self.client, self.seed = client, seed
        self.history, self.surprises = History(), []
        self.answered, self.unanswered = Counter(), Counter()
        self._numbers = itertools.count()
        self._written, self._retracted, self._undoable = defaultdict(list), set(), []
        self._allowed, self._stopped, self._changed = 0, False, threading.Condition()

    @contextmanager
    def running(self, writers):
        with ThreadPoolExecutor(writers) as pool:
            self._writers = [pool.submit(self._work, number) for number in range(writers)]
            try:
                yield
            finally:
                with self._changed:
                    self._stopped = True
                    self._changed.notify_all()
        for writer in self._writers:
            writer.result()

    def allow(self, total):
        with self._changed:
            self._allowed = total
            self._changed.notify_all()

    def wait_for(self, total, timeout_s=600):
        deadline = now() + timeout_s
        while self.answered.total() < total:
            assert now() < deadline, "the writers get no answers"
            for writer in self._writers:
                if writer.done():
                    writer.result()
            time.sleep(0.01)

    def scopes(self):
        return sorted({write.scope for write in self.history.writes})

    def _current_scope(self, rng):
        return f"chaos-{self.answered.total() // _OPERATIONS_PER_GENERATION}-{rng.choice(_SCOPES)}"

    def conclude(self):
        """With every service up: learn what became of the operations that got no answer, and read all."""
        for record in self.history.retractions:
            if record.outcome == "unknown":
                found = any(self.client.retractions(ref=record.ref))
                record.outcome, record.known_at = ("found", now()) if found else ("refused", NEVER)
            if record.undo == "unknown":
                self._undo(record, next(self.client.retractions(ref=record.ref)))

    def read_everything(self):
        for scope in self.scopes():
            self.list(None, scope)
        for write in self.history.writes:
            if write.cache:
                self._get(write)

    def _work(self, number):
        rng = random.Random(f"{self.seed}-{number}")
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopped or self.answered.total() < self._allowed)
                if self._stopped:
                    return
            scope = self._current_scope(rng)
            [verb] = rng.choices(list(_MIX), list(_MIX.values())) if self._written[scope] else ["remember"]
            if verb == "undo" and not self._undoable:
                continue
            tally = self.answered
            try:
                getattr(self, verb)(rng, scope)
            except ebbtide.Unavailable:
                tally = self.unanswered
                time.sleep(_OUTAGE_PAUSE_S)
            except ebbtide.EbbtideError as error:
                self.surprises.append(Violation("unexpected error", f"{verb}: {error!r}"))
            with self._changed:
                tally[verb] += 1

    def _pick(self, rng, scope, count, *, retracted_too=0.15):
        recent = self._written[scope][-30:]
        if rng.random() > retracted_too:
            recent = [each for each in recent if each.mark not in self._retracted] or recent
        return rng.sample(recent, min(count, len(recent)))

    def _sources(self, rng, scope, count):
        far = sum(rng.random() < _SHARE_OF_FAR_SOURCES for _ in range(count)) if _partners(scope) else 0
        return self._pick(rng, scope, count - far) + [
            each for partner in _partners(scope) for each in self._pick(rng, partner, far)
        ]

    def _including(self, scope):
        return self.client.scope(scope, include=_partners(scope))

    def remember(self, rng, scope):
        sources = self._sources(rng, scope, rng.choice((0, 0, 0, 1, 1, 2, 3)))
        options = {"sources": [each.id for each in sources]}
        if sources:
            options["strategy"] = rng.choice((None, "quote@1"))
        elif rng.random() < 0.15:
            options["key"] = f"key-{rng.randrange(3)}"
        elif rng.random() < 0.6:  # Old enough for the night to summarize.
            options |= {"kind": "episodic", "at": datetime.now(UTC) - timedelta(days=rng.choice((9, 40)))}
        words = " ".join(rng.sample(_WORDS, 6))
        with self._writing(scope, sources, keyed="key" in options) as write:
            write.id = self._including(scope).remember(f"{write.mark} {words}", **options).id

    def cache_set(self, rng, scope):
        sources = self._sources(rng, scope, rng.choice((1, 2)))
        with self._writing(scope, sources, cache=True) as write:
            cache, ids = self._including(scope).cache, [each.id for each in sources]
            write.id = cache.set(write.mark, {"made": write.mark}, sources=ids, ttl=timedelta(days=1)).id

    @contextmanager
    def _writing(self, scope, sources, **fields):
        write = Write(
            scope, f"mk{next(self._numbers)}x", tuple(each.mark for each in sources), now(), **fields
        )
        self.history.writes.append(write)
        try:
            yield write
        except (ebbtide.Refused, ebbtide.NotFound):
            write.outcome, write.end = "refused", now()
        else:
            write.outcome, write.end = "acknowledged", now()
            self._written[scope].append(write)

    def retract(self, rng, scope):
        whole = rng.random() < _SHARE_OF_RETRACT_ALL
        targets = self._pick(rng, scope, rng.choice((1, 1, 2)))
        marks = None if whole else tuple(each.mark for each in targets)
        reason = "privacy" if whole else rng.choice(("privacy", "privacy", "secret", "incorrect"))
        record = Retraction(scope, f"R-{next(self._numbers)}", marks, reason, rng.choice(_WINDOWS_S), now())
        self.history.retractions.append(record)
        memory = self.client.scope(scope)
        options = {"reason": reason, "ref": record.ref, "undo_window": timedelta(seconds=record.window_s)}
        try:
            handle = (
                memory.retract_all(**options) if whole else memory.retract([t.id for t in targets], **options)
            )
        except ebbtide.NotFound:
            record.outcome, record.known_at = "refused", now()
            return
        finally:
            record.end = now()
        record.outcome, record.known_at = "acknowledged", now()
        self._retracted.update(marks or [each.mark for each in self._written[scope]])
        if rng.random() < (0.6 if record.window_s else 0.2):
            self._undoable.append((record, handle))
        with suppress(ebbtide.Unavailable):  # The first moment of the promise.
            for each in (scope, *_partners(scope)):
                self.list(rng, each)

    def undo(self, rng, scope):
        with suppress(IndexError):  # Another writer took the last one.
            self._undo(*self._undoable.pop(0))

    def _undo(self, record, handle):
        record.undo, record.undo_start = "unknown", min(now(), record.undo_start)
        try:
            handle.undo()
            record.undo = "acknowledged"
        except ebbtide.TooLate:
            record.undo = "too-late"
        record.undo_end = now()

    def get(self, rng, scope):
        self._get(rng.choice(self._written[scope][-60:]))

    def _get(self, write):
        memory, start, answer, ids = self.client.scope(write.scope), now(), None, []
        if write.cache:
            answer = memory.cache.get(write.mark)
            ids = [write.id] if answer and write.id else []
        else:
            with suppress(ebbtide.NotFound):
                answer = memory.get(write.id)
                ids = [answer.id]
        self._saw(write.scope, "cache.get" if write.cache else "get", start, answer, ids, (write.mark,))

    def list(self, rng, scope):
        start, found = now(), [*self.client.scope(scope).list()]
        self._saw(scope, "list", start, [each.text for each in found], [each.id for each in found], None)

    def search(self, rng, scope):
        memory, [write] = self._including(scope), self._pick(rng, scope, 1, retracted_too=1)
        verb, start = rng.choice(("recall", "recall", "find")), now()
        hits = memory.recall(write.mark, depth="cold") if verb == "recall" else memory.find(write.mark)
        self._saw(scope, verb, start, [each.text for each in hits], [each.id for each in hits])

    def explain(self, rng, scope):
        memory, [write] = self.client.scope(scope), self._pick(rng, scope, 1, retracted_too=1)
        verb, start = rng.choice(("why", "lineage", "history", "proposals", "forgotten")), now()
        with suppress(ebbtide.NotFound):
            call = getattr(memory, verb)
            self._saw(
                scope, verb, start, [*call()] if verb in ("proposals", "forgotten") else call(write.id), []
            )

    def _saw(self, scope, verb, start, answer, ids, owed=()):
        end, marks = now(), frozenset(MARK.findall(repr(answer)))
        self.history.reads.append(Read(scope, verb, start, end, owed, frozenset(ids), marks))
