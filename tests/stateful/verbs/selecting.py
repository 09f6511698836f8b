"""Retractions that select their targets: by a string, by a filter and by a session."""

from hypothesis import strategies as st

from tests.stateful.base import NOTHING_TO_DO, at, picks, places, verb
from tests.stateful.marks import marks_in
from tests.stateful.verbs.retracting import Retracting, paces, reasons
from tests.stateful.verbs.writing import Writing

sessions = st.sampled_from(["morning", "morning", "evening"])


class Selecting(Writing, Retracting):
    def __init__(self, run):
        super().__init__(run)
        self.said_in = {}

    @verb(session=sessions)
    def say_in_session(self, session):
        if node := self._state(kind="episodic", session=session):
            self.said_in.setdefault(session, []).append(node)

    @verb(session=sessions, reason=reasons, pace=paces)
    def retract_session(self, session, reason, pace):
        said = self.said_in.get(session, [])
        return self._select({"session": session}, reason, pace, must=said, may=said)

    @verb(pick=picks, place=places, reason=reasons, pace=paces)
    def retract_containing(self, pick, place, reason, pace):
        node = self.pick(pick, entries=True)
        if (mark := at(place, sorted(node.shows) if node else [])) is None:
            return NOTHING_TO_DO
        nodes = self.model.nodes.values()
        # A cache entry's key is not stored.
        must = [
            each
            for each in nodes
            if mark in (marks_in(each.text) if each.kind == "cache" or each.edited else each.shows)
        ]
        # A constraint also owns what a proposal would reword it to.
        may = [each for each in nodes if mark in each.shows | each.owns]
        return self._select({"containing": mark.upper()}, reason, pace, must=must, may=may)

    @verb(place=places, reason=reasons, pace=paces)
    def retract_where(self, place, reason, pace):
        quoting = {node: memory.metadata.get("quotes", ()) for node, memory in self.listed.items()}
        if (mark := at(place, sorted(set().union(*quoting.values())))) is None:
            return NOTHING_TO_DO
        must = [node for node, quotes in quoting.items() if mark in quotes]
        may = [each for each in self.model.memories() if mark in each.shows]
        return self._select({"where": {"quotes": {"$in": [mark]}}}, reason, pace, must=must, may=may)

    def _select(self, selector, reason, pace, *, must, may):
        if not (must := [each for each in must if not each.erased and not each.optional]):
            return NOTHING_TO_DO
        handle = self.call("retract", **selector, reason=reason)
        # A duplicate that does not itself match stays.
        return self.started(handle, reason, pace, must=must, may=may, with_copies=False)
