"""Judges a history against the promises. It imports nothing of Ebbtide, and keeps its own lineage.

An operation takes effect somewhere between its start and its end, and one whose answer was lost may
not have taken effect at all. So each memory has times when it must be hidden, times when it may be,
and must be readable at all others.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.chaos.history import NEVER, family


@dataclass(frozen=True)
class Violation:
    kind: str
    detail: str


class Model:
    """One family of scopes. Its writes are in order of starting, so sources come before what they led to."""

    def __init__(self, writes, retractions):
        self.writes = {write.mark: write for write in sorted(writes, key=lambda each: each.start)}
        self.by_id = {write.id: write for write in writes if write.id}
        self._must, self._may = defaultdict(list), defaultdict(list)
        for retraction in retractions:
            if retraction.outcome != "refused":
                self._cover(retraction)
        self.may_go_stale = self._spread(lambda write: write.keyed, any)

    def _cover(self, r):
        if r.targets is None:
            surely = self._spread(lambda write: write.scope == r.scope and write.end < r.start, any)
            possibly = self._spread(lambda write: write.scope == r.scope and write.start < r.end, any)
        else:
            possibly = self._spread(lambda write: write.mark in r.targets, any)
            # Under `incorrect`, a conclusion with a surviving source may be kept.
            doomed = self._spread(lambda write: write.mark in r.targets, all)
            surely = doomed if r.reason == "incorrect" else possibly
        for mark in surely:
            self._must[mark].append(r)
        for mark in possibly:
            self._may[mark].append(r)

    def _spread(self, is_seed, quantifier):
        reached = set()
        for mark, write in self.writes.items():
            if is_seed(write) or (write.sources and quantifier(each in reached for each in write.sources)):
                reached.add(mark)
        return reached

    def must_hide(self, mark, start, end):
        """The retractions that were in force all through this span."""
        return [r for r in self._must[mark] if r.known_at < start and end < _in_force_until(r)]

    def may_hide(self, mark, start, end):
        return any(
            r.start < end and start < (r.undo_end if r.undo == "acknowledged" else NEVER)
            for r in self._may[mark]
        )

    def asked(self, read):
        if read.owed is not None:
            return read.owed
        return [mark for mark, write in self.writes.items() if write.scope == read.scope]

    def owed(self, read):
        """The writes that this read had to return."""
        return [
            write
            for write in map(self.writes.get, self.asked(read))
            if write.outcome == "acknowledged"
            and write.end < read.start
            and not (write.cache and (read.owed is None or write.mark in self.may_go_stale))
            and not self.may_hide(write.mark, read.start, read.end)
        ]

    def was_ever_covered(self, mark):
        return bool(self._may[mark])


def _in_force_until(retraction):
    return NEVER if retraction.undo == "too-late" else retraction.undo_start


def check(history):
    """The violations, and how often each rule had something to judge."""
    violations, judged = [], Counter()
    scopes = defaultdict(lambda: ([], [], []))
    for place, records in enumerate((history.writes, history.retractions, history.reads)):
        for record in records:
            scopes[family(record.scope)][place].append(record)
    for writes, retractions, reads in scopes.values():
        model = Model(writes, retractions)
        for read in reads:
            violations += _nothing_forbidden(model, read, judged)
            violations += _nothing_missing(model, read, judged)
        for write in writes:
            violations += _write_answered_rightly(model, write, judged)
        for retraction in retractions:
            violations += _retraction_answered_rightly(model, retraction)
    return violations, judged


def _nothing_forbidden(model, read, judged):
    returned = {model.by_id[each].mark for each in read.ids if each in model.by_id}
    asked = model.asked(read)
    judged["had to be hidden"] += sum(bool(model.must_hide(each, read.start, read.end)) for each in asked)
    for mark in read.marks | returned:
        where = f"{read.verb} in {read.scope} gave {mark}"
        # A conclusion may quote a source in the other scope, but a search alone may return that source.
        strayed = (
            mark in returned
            and model.writes[mark].scope != read.scope
            and read.verb not in ("recall", "find")
        )
        if mark not in model.writes or strayed:
            yield Violation("another scope's text read", where)
        elif model.writes[mark].outcome == "refused":
            yield Violation("refused write read", where)
        elif causes := [
            r.ref
            for r in model.must_hide(mark, read.start, read.end)
            # A conclusion that was kept may still quote an incorrect source.
            if r.reason != "incorrect" or mark in returned
        ]:
            yield Violation("retracted text read", f"{where} after {causes[0]}")


def _nothing_missing(model, read, judged):
    for write in model.owed(read):
        judged["had to be readable"] += 1
        if write.id not in read.ids or write.mark not in read.marks:
            kind = "not back after undo" if model.was_ever_covered(write.mark) else "write lost or harmed"
            yield Violation(kind, f"{read.verb} in {read.scope} lacked {write.mark}")


def _write_answered_rightly(model, write, judged):
    span = write.start, write.end
    if write.outcome == "refused":
        judged["refused writes"] += 1
        if not any(model.may_hide(each, *span) for each in write.sources):
            yield Violation("refused without cause", write.mark)
    elif write.outcome == "acknowledged" and any(model.must_hide(each, *span) for each in write.sources):
        yield Violation("write on a retracted source accepted", write.mark)


def _retraction_answered_rightly(model, r):
    if r.undo == "too-late" and r.undo_end < r.start + r.window_s:
        yield Violation("undo refused within its window", r.ref)
    # An acknowledged target goes missing only with its scope's name, after a `retract_all`.
    refused = r.outcome == "refused" and r.known_at != NEVER
    if refused and not any(model.may_hide(each, r.start, r.end) for each in r.targets):
        yield Violation("refused without cause", r.ref)
