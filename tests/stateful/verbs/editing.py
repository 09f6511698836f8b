"""Changes to one memory, and decisions on proposals."""

from datetime import timedelta

from hypothesis import strategies as st

from tests.stateful.base import NOTHING_TO_DO, REFUSED, at, one_in, picks, places, verb
from tests.stateful.checks import Checks


class Editing(Checks):
    @verb(pick=picks, what=st.sampled_from(["metadata", "metadata", "pinned", "ttl"]))
    def update(self, pick, what):
        node = self.pick(pick)
        if node is None or (what, node.kind) == ("ttl", "constraint"):
            return NOTHING_TO_DO
        note = self.mark()
        value = {"metadata": {"note": note}, "pinned": True, "ttl": timedelta(days=1)}[what]
        changed = self.call("update", node, allowed=self.usable(node), **{what: value})
        if changed is not REFUSED:
            node.owns.add(note)
            node.edited |= what == "metadata"
            if what == "ttl":
                node.expires_at = self.model.now + value
            elif node.kind != "constraint":
                self.check(getattr(changed, what) == value, "an update is applied", node)
        return changed

    @verb(pick=picks, how=st.sampled_from(["close", "close", "reopen", "misled", "helped", "confirmed"]))
    def judge(self, pick, how):
        if (node := self.pick(pick)) is None:
            return NOTHING_TO_DO
        arguments = (how, node) if how in ("close", "reopen") else ("feedback", node, how)
        changed = self.call(*arguments, allowed=self.usable(node))
        if changed is not REFUSED and how == "reopen":
            self._tolerate(node)
            self.check(changed.status == "active", "what is reopened is active", node)
        elif changed is not REFUSED and how == "close" and node.kind != "constraint":
            self.check(changed.status == "closed", "what is closed is closed", node)
        return changed

    @verb(pick=picks)
    def forget(self, pick):
        if (node := self.pick(pick)) is None:
            return NOTHING_TO_DO
        changed = self.call("forget", node, allowed=self.model.readable(node) and (not node.optional or None))
        if changed is not REFUSED and node.kind != "constraint":
            self._forget(node)
        return changed

    @verb(place=places)
    def restore(self, place):
        model = self.model
        if (node := at(place, [each for each in model.memories() if not model.live(each)])) is None:
            return NOTHING_TO_DO
        allowed = model.readable(node) and not model.past_recovery(node)
        if self.call("restore", node, allowed=None if node.optional else allowed) is not REFUSED:
            self._doubt_duplicates(node)
            node.forgotten_at, node.expires_at = None, None if model.expired(node) else node.expires_at
        return node

    @verb(place=places, reject=one_in(3))
    def decide(self, place, reject):
        def order(proposal):
            ids = proposal.memory_id, proposal.other_id
            return [
                self.model.nodes[each].number for each in ids if each in self.model.nodes
            ], proposal.action

        if (proposal := at(place, sorted(self.memory.proposals(), key=order))) is None:
            return NOTHING_TO_DO
        return self.decide_on(proposal, approve=not reject)

    def decide_on(self, proposal, *, approve):
        node, other = self.model.nodes.get(proposal.memory_id), self.model.nodes.get(proposal.other_id)
        name, note = "approve" if approve else "reject", self.mark()
        self.trace.append(f"{name}(<{proposal.action} {node} {other or ''}>, reason={note!r})")
        decided = self.call(name, proposal.id, reason=note, quietly=True)
        if node is not None:
            node.owns.add(note)
        if proposal.action == "retract":
            [saga] = [each for each in self.model.sagas if each.id == proposal.detail["retraction"]]
            if approve:
                saga.approved = True
            else:
                self.undone(saga)
        elif approve and "text" in proposal.detail:
            self._release(node)
            self.name(self.reworded(node, decided.other, proposal.memory))
        elif not approve and proposal.action == "supersede":
            self._tolerate(node)
        elif approve and proposal.action in ("supersede", "close", "suppress", "forget"):
            self._release(node)
            if proposal.action == "forget":
                self._forget(node)

    def usable(self, node):
        return self.model.live(node) and (not node.optional or None)

    def _release(self, node):
        for each in self.model.same_text(node):
            each.binding = False

    def _forget(self, node):
        self._doubt_duplicates(node)
        node.forgotten_at = node.forgotten_at or self.model.now

    def _doubt_duplicates(self, node):
        for each in self.model.same_text(node) - {node}:
            each.in_doubt = True

    def _tolerate(self, node):
        for each in self.model.same_text(node):
            each.tolerated = True
