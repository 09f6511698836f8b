"""The promises that are checked after every operation, on one listing of the scope."""

from collections import defaultdict

from tests.stateful.base import Base
from tests.stateful.marks import marks_in


class Checks(Base):
    def look(self):
        memories = list(self.memory.list())
        for memory in memories:
            if memory.id not in self.model.nodes:
                self._adopt(memory)
        self.listed = {self.model.nodes[each.id]: each for each in memories}
        self._settle_doubts()
        self.shows_nothing_retracted("list", [(each.text, each.key, each.metadata) for each in memories])
        self._exactly_the_live_are_listed()
        self._summaries_quote_only_the_live()
        self._constraints_stand()
        self._one_current_value_a_key()
        self._staleness_follows_sources()
        for node, memory in self.listed.items():
            node.status, node.stale = memory.status, memory.stale
            node.shows |= marks_in(memory.metadata)

    def shows_nothing_retracted(self, read, result):
        shown = marks_in(result) & self.model.hidden_marks()
        self.check(not shown, "no read shows a retracted mark", read, shown)

    def current(self, node):
        memory = self.listed.get(node)
        return memory is not None and memory.status == "active" and not memory.stale

    def outdates(self, source, node):
        """Whether the source is known to be no longer true, for a reason other than the node itself."""
        memory = self.listed.get(source)
        return memory is not None and not self.current(source) and memory.superseded_by != node.id

    def written_again(self, owed, promise):
        """`owed` gives each conclusion's sources that were current. If one still is, something follows from it."""
        nodes = self.model.nodes
        rewritten = {each.follows for each in nodes.values()}
        # Two copies of one conclusion end together, at the one that is written for either.
        for node in owed.keys() & self.listed.keys():
            successor = nodes.get(self.listed[node].superseded_by)
            if successor and successor.follows and successor.follows.text == node.text:
                rewritten.add(node)
        lost = [node for node in owed.keys() - rewritten if any(map(self.current, owed[node]))]
        self.check(not lost, promise, *lost)

    def _adopt(self, memory):
        """A summary or a regenerated conclusion. It owns no mark but that of a key which the caller gave."""
        self.check(memory.strategy and memory.sources, "only what was written is read", memory)
        earlier = [each.detail["from"] for each in self.memory.why(memory).events if "from" in each.detail]
        follows = self.model.nodes.get(earlier[0]) if earlier else None
        node = self.add(memory, owns=set(), follows=follows)
        self.trace.append(f"# {node} = {memory.strategy} of {node.sources}, after {follows}: {memory.text!r}")

    def _settle_doubts(self):
        for node in self.model.memories():
            if node.is_summary:
                node.optional |= any(
                    each.forgotten_at or each.expires_at or each.optional or each.in_doubt
                    for each in node.sources
                )
                if node.optional and node in self.listed:
                    node.expires_at = self.listed[node].expires_at
            if node.in_doubt and self.model.readable(node):
                node.in_doubt = False
                node.forgotten_at = None if node.optional else self.memory.why(node).memory.deleted_at

    def _exactly_the_live_are_listed(self):
        for node in self.model.memories():
            memory = self.listed.get(node)
            if memory is None:
                self.check(node.optional or not self.model.live(node), "unrelated data survives", node)
            else:
                self.check(self.model.live(node), "what is retracted or forgotten is not listed", node)
                self.check((memory.text, memory.key) == (node.text, node.key), "text never changes", node)

    def _summaries_quote_only_the_live(self):
        for node in [each for each in self.listed if each.is_summary]:
            gone = [each.text for each in node.sources if not self.model.live(each) and not each.retracted]
            shown = marks_in(node.text) & marks_in(gone)
            self.check(not shown, "a summary does not serve what was forgotten", node, shown)

    def _constraints_stand(self):
        for node, memory in self.listed.items():
            self.check(
                memory.status == "active" or not node.binding, "a constraint ends only by approval", node
            )
            node.binding = memory.kind == "constraint" and memory.status == "active"

    def _one_current_value_a_key(self):
        """An earlier value stays active only while a proposal waits, or because the caller chose so."""
        by_key = defaultdict(list)
        for node, memory in self.listed.items():
            if memory.key is not None and memory.status == "active":
                by_key[memory.key].append(node)
        for key, nodes in by_key.items():
            excused = {each.text for each in nodes if each.tolerated or self.listed[each].contested}
            # A proposal names one copy of a statement, and passes to another only when the night finds it expired.
            excused |= {each.text for each in self.model.under(key) if self.model.expired(each)}
            newest = max(reversed(nodes), key=lambda each: self.listed[each].valid_from)
            rivals = [each for each in nodes if each.text not in {newest.text, *excused}]
            self.check(not rivals or newest.tolerated, "a key has one current value", *rivals, newest)

    def _staleness_follows_sources(self):
        for node, memory in self.listed.items():
            if any(self.outdates(each, node) for each in node.sources):
                self.check(memory.stale, "what rests on a changed source is stale", node)
            elif all(map(self.current, node.sources)) and node.follows is None:
                self.check(not memory.stale, "what rests on current sources is not stale", node)
