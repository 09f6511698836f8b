"""Two further scopes that include each other, with a small model of their own: who hides what."""

from dataclasses import dataclass, field

from hypothesis import strategies as st

import ebbtide
from tests.stateful.base import CHECKED, Base, at, places, verb
from tests.stateful.marks import marks_in

_MOVES = ["write"] * 6 + ["retract", "retract", "retract_all", "advance", "advance", "undo"]
moves = st.tuples(st.sampled_from(_MOVES), st.sampled_from([0, 1]), st.lists(places, max_size=2))


@dataclass(eq=False)
class Note:
    id: str
    mark: str
    side: int
    sources: list = field(repr=False)


@dataclass(eq=False)
class Crossing:
    handle: ebbtide.Retraction
    steps: object = field(repr=False)
    reached: set
    committed: bool = False
    ended: bool = False


class Sharing(Base):
    def __init__(self, run):
        super().__init__(run)
        names = [run.bench.scope()._ref for _ in range(2)]
        self.pair = [run.bench.client.scope(name, include=names) for name in names]
        self.notes, self.crossings = [], []

    @verb(made=st.lists(moves, min_size=3, max_size=8))
    def share(self, made):
        for move, side, chosen in made:
            picked = list(dict.fromkeys(filter(None, (at(place, self.notes) for place in chosen))))
            self.trace.append(f"# shared scope {side}: {move} {picked}")
            getattr(self, f"_shared_{move}")(side, picked)
            hidden = self._hidden_notes()
            for number, scope in enumerate(self.pair):
                owed = {each.mark for each in self.notes if each.side == number and each not in hidden}
                differing = owed ^ marks_in([each.text for each in scope.list()])
                self.check(
                    not differing, "a retraction hides its descendants in every scope, and no more", differing
                )
        return CHECKED

    def _hidden_notes(self):
        return set().union(*(each.reached for each in self.crossings))

    def _shared_write(self, side, sources):
        mark, allowed = self.mark(), self._hidden_notes().isdisjoint(sources)
        try:
            self.notes.append(Note(self.pair[side].remember(mark, sources=sources).id, mark, side, sources))
        except (ebbtide.Refused, ebbtide.NotFound):
            self.check(not allowed, "a call is refused only with cause", sources)
        else:
            self.check(allowed, "what is gone cannot be used", sources)

    def _shared_retract(self, _, picked):
        if picked and picked[0] not in self._hidden_notes():
            self._crossed(self.pair[picked[0].side].retract(picked[0]), {picked[0]})

    def _shared_retract_all(self, side, _):
        if (own := {each for each in self.notes if each.side == side}) - self._hidden_notes():
            self._crossed(self.pair[side].retract_all(), own)

    def _crossed(self, handle, reached):
        for note in self.notes:
            if reached.intersection(note.sources):
                reached.add(note)
        self.crossings.append(Crossing(handle, self.bench.saga(handle), reached))

    def _shared_advance(self, side, picked):
        """By one step if something was picked, and else to the receipt."""
        saga = at(side, [each for each in self.crossings if not each.ended])
        for step in saga.steps if saga else ():
            saga.committed |= step == "commit"
            saga.ended = step == "issue-receipt"
            if saga.ended:
                receipt = saga.handle.receipt
                stored = marks_in(
                    [self.bench.stored_text(each) for each in receipt.scopes or [receipt.scope_id]]
                )
                left = stored & {each.mark for each in saga.reached}
                self.check(not left, "no store keeps a retracted mark", left)
                extra = set(receipt.erased) - {each.id for each in saga.reached}
                self.check(not extra, "a receipt lists what was done", extra)
            elif picked:
                break

    def _shared_undo(self, side, _):
        if saga := at(side, [each for each in self.crossings if not each.committed]):
            saga.handle.undo()
            list(saga.steps)
            self.crossings.remove(saga)
