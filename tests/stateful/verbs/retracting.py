"""Retractions. The machine takes the worker's place, so that any verb can come between two steps of a saga."""

from hypothesis import strategies as st

import ebbtide
from tests.stateful.base import NOTHING_TO_DO, REFUSED, at, one_in, picks, places, verb
from tests.stateful.checks import Checks
from tests.stateful.marks import STRATEGIES, marks_in
from tests.stateful.model import Saga

TO_THE_END = 1_000
reasons = st.sampled_from(["privacy", "privacy", "incorrect"])
# How many of its steps the saga takes before the next verb.
paces = st.sampled_from([TO_THE_END, TO_THE_END, 0, 0, 2, 4])


class Retracting(Checks):
    def __init__(self, run):
        super().__init__(run)
        self.handles, self.steps = {}, {}

    @verb(chosen=st.lists(picks, min_size=1, max_size=2), reason=reasons, pace=paces)
    def retract(self, chosen, reason, pace):
        targets = list(dict.fromkeys(filter(None, map(self.pick, chosen))))
        if not targets:
            return NOTHING_TO_DO
        # A tombstone may be trimmed once nothing that descends from it is left.
        spent = any(all(each.erased for each in self.model.must_reach([target])) for target in targets)
        handle = self.call("retract", targets, reason=reason, allowed=None if spent else True)
        return self.started(handle, reason, pace, must=targets)

    @verb(place=places, reason=reasons, pace=paces)
    def retract_key(self, place, reason, pace):
        if (node := at(place, [each for each in self.model.memories() if each.key])) is None:
            return NOTHING_TO_DO
        versions = self.model.under(node.key)
        known = [each for each in versions if not each.erased]
        handle = self.call("retract", key=node.key, reason=reason, allowed=bool(known))
        return self.started(handle, reason, pace, must=known[0].versions if known else [], may=versions)

    @verb(really=one_in(4), pace=paces)
    def retract_all(self, really, pace):
        if not really or not self.listed:
            return NOTHING_TO_DO
        nodes = list(self.model.nodes.values())
        return self._track(self.call("retract_all"), "privacy", set(nodes), nodes, pace, approved=True)

    @verb(place=places, pace=st.sampled_from([TO_THE_END, 1, 2]))
    def advance(self, place, pace):
        if (saga := at(place, self.model.sagas)) is None:
            return NOTHING_TO_DO
        return self.go_on(saga, pace)

    @verb(place=places)
    def undo(self, place):
        if (saga := at(place, self.model.sagas)) is None:
            return NOTHING_TO_DO
        self.trace.append(f"{saga}.undo()")
        try:
            self.handles[saga].undo()
        except ebbtide.TooLate:
            return self.check(saga.committed, "an undo works until the commit", saga)
        self.check(not saga.committed, "an undo is refused after the commit", saga)
        return self.undone(saga)

    def started(self, handle, reason, pace, *, must, may=(), with_copies=True):
        """Enter a retraction that must take these targets, and may take those too."""
        if handle is REFUSED:
            return
        model = self.model
        targets, descendants = (
            {model.nodes[each] for each in ids if each in model.nodes}
            for ids in (handle.plan.targets, handle.plan.descendants)
        )
        # What was true once, and was said again later, need not be incorrect both times.
        copies = [
            copy
            for each in must
            for copy in model.copies(each)
            if with_copies and (reason == "privacy" or self._grouped(each, copy))
        ]
        planned, needed = targets | descendants, model.must_reach([*must, *copies, *targets])
        missed = {each for each in needed - planned if not each.erased and not each.optional}
        self.check(not missed, "a retraction reaches every copy, version and descendant", *missed)
        extra = planned - model.may_reach([*must, *may])
        self.check(not extra, "a retraction reaches nothing unrelated", *extra)
        held = [each for each in model.nodes.values() if each in planned or (each in needed and each.erased)]
        self._track(handle, reason, targets, held, pace, approved=False)

    def undone(self, saga):
        self.model.sagas.remove(saga)
        list(self.steps[saga])

    def go_on(self, saga, pace):
        self.trace.append(f"# {saga} runs")
        for _ in range(pace):
            step = next(self.steps[saga])
            self.trace[-1] += f" {step}"
            if step == "wait":
                break
            saga.committed |= step == "commit"
            if step == "erase":
                self._sort(saga)
            elif step == "issue-receipt":
                self._judge_receipt(saga)
                break

    def _grouped(self, *nodes):
        groups = {each in self.listed and self.listed[each].group for each in nodes}
        return len(groups) == 1 and all(groups)

    def _track(self, handle, reason, targets, held, pace, *, approved):
        saga = self.name(Saga(handle.id, next(self.numbers), reason, targets, held, approved))
        self.handles[saga], self.steps[saga] = handle, self.bench.saga(handle)
        alone = not self.model.sagas
        self.model.sagas.append(saga)
        owed = {
            node: [each for each in node.sources if self.current(each) and each not in held]
            for node in set(held) - targets
            if node.strategy in STRATEGIES and self.current(node)
        }
        if pace:
            self.go_on(saga, pace)
        if alone and saga not in self.model.sagas and reason == "privacy":
            self.written_again(owed, "a mixed conclusion is written again")

    def _sort(self, saga):
        fates = self.bench.fates(saga.id)
        for node in [each for each in saga.unsorted if each.id in fates]:
            kept = fates[node.id]
            if kept:
                self.check(self.model.may_keep(saga, node), "only a mixed conclusion is kept", node)
            elif not node.erased:
                self.check(
                    not self.model.must_keep(saga, node), "a conclusion that still has support is kept", node
                )
                self.check(saga.approved or not node.binding, "a constraint is erased only by approval", node)
            self.model.sort(saga, node, kept=kept)

    def _judge_receipt(self, saga):
        model, handle = self.model, self.handles[saga]
        for node in [each for each in saga.unsorted if each.erased]:
            model.sort(saga, node, kept=False)
        receipt = handle.receipt
        claimed = [{model.nodes.get(each) for each in ids} for ids in (receipt.erased, receipt.kept)]
        self.check(
            claimed == [saga.erased, saga.kept] and not saga.unsorted,
            "a receipt lists what was done",
            claimed,
        )
        model.sagas.remove(saga)
        self.look()
        if saga.erased:
            self.search_for(min(saga.erased, key=lambda node: node.number))
        stored = marks_in(self.bench.stored_text(handle.scope_id)) & model.marks_of(
            lambda node: node.retracted
        )
        self.check(not stored - self._still_held(), "no store keeps a retracted mark", stored)

    def _still_held(self):
        return set().union(*(node.shows for saga in self.model.sagas for node in saga.unsorted))
