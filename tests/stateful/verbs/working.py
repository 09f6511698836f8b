"""The worker's other jobs: the outbox and the night."""

from datetime import timedelta

from hypothesis import strategies as st
from hypothesis.stateful import initialize

from tests.stateful.base import CHECKED, NOTHING_TO_DO, verb
from tests.stateful.checks import Checks
from tests.stateful.marks import STRATEGIES

_NIGHT = ("summarize", "demote", "soft-delete", "prune")


class Working(Checks):
    def __init__(self, run):
        super().__init__(run)
        self._prompt, self._owed, self._settled = False, set(), set()

    @initialize(prompt=st.booleans())
    def start_worker(self, prompt):
        """A prompt worker writes a stale conclusion again before the next verb."""
        self._prompt = prompt

    def afterwards(self):
        super().afterwards()
        self._owed |= {
            node for node in self.listed if node.stale and node.strategy in STRATEGIES
        } - self._settled
        self._note_what_is_settled()
        if self._prompt and self._owed:
            self.work()

    @verb()
    def work(self):
        if self.trace[-1:] == ["# the outbox is worked off"] or (scope_id := self.memory.id) is None:
            return NOTHING_TO_DO
        owed = {
            node: list(filter(self.current, node.sources))
            for node in self._owed
            if node in self.listed and node.stale and node.status == "active" and not self.model.sagas
        }
        self.trace.append("# the outbox is worked off")
        failures = self.bench.drain(scope_id)
        self.check(not failures, "no background work fails", failures)
        self.look()
        self.written_again(owed, "a stale conclusion is written again")
        self._owed = set()
        self._note_what_is_settled()
        return CHECKED

    def _note_what_is_settled(self):
        """Only a conclusion that turns stale while it is current is due to be written again."""
        self._settled = {node for node in self.model.memories() if not self.current(node)}

    @verb(days=st.sampled_from([0, 2, 31]))
    def night(self, days):
        model, line = self.model, f"# the night runs, {days} days on"
        if line in self.trace[-2:] or (scope_id := self.memory.id) is None:
            return NOTHING_TO_DO
        model.now += timedelta(days=days)
        self.trace.append(line)
        self.bench.night(scope_id, _NIGHT)
        forgotten = self.call("forgotten", quietly=True)
        self.shows_nothing_retracted("forgotten", forgotten)
        restorable = {each.id for each in forgotten if each.existence == "deleted"}
        erased = {each.id for each in forgotten if each.existence == "erased"}
        for node in filter(model.readable, model.nodes.values()):
            if node.kind == "cache":
                node.erased = model.expired(node)
            elif node.optional:
                node.erased = node.id in erased
            elif model.past_recovery(node):
                self.check(node.id not in restorable, "what is past its recovery window is pruned", node)
                node.erased = True
            elif not model.live(node):
                self.check(node.id in restorable, "nothing is pruned within its recovery window", node)
                node.forgotten_at = node.forgotten_at or model.now
        return None

    @verb()
    def let_two_days_pass(self):
        if not any(each.expires_at and self.model.live(each) for each in self.model.nodes.values()):
            return NOTHING_TO_DO
        self.model.now += timedelta(days=2)
        return self.trace.append("# two days pass")
