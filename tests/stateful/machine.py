"""All of the verbs in one machine. To add some, write a class under `verbs/` and name it here."""

from tests.stateful.verbs.editing import Editing
from tests.stateful.verbs.reading import Reading
from tests.stateful.verbs.retracting import TO_THE_END, Retracting
from tests.stateful.verbs.selecting import Selecting
from tests.stateful.verbs.sharing import Sharing
from tests.stateful.verbs.working import Working
from tests.stateful.verbs.writing import Writing


class Machine(Selecting, Writing, Editing, Retracting, Working, Reading, Sharing):
    def teardown(self):
        if self.trace and not self.broken:
            self.operate(self._finish)

    def _finish(self):
        """Let all that is under way end, and compare the stores themselves with the model."""
        for saga in list(self.model.sagas):
            for proposal in self.memory.proposals():
                if proposal.action == "retract" and proposal.detail["retraction"] == saga.id:
                    self.decide_on(proposal, approve=True)
            self.go_on(saga, TO_THE_END)
        for saga in list(self.model.sagas):
            self.go_on(saga, TO_THE_END)
        self.check(not self.model.sagas, "every retraction ends", *self.model.sagas)
        self.work()
        self.look()
        self.read_everything(self.model.memories()[-1])
        if (scope_id := self.memory.id) is not None:
            standing = {each.id for each in self.model.memories() if not each.erased}
            differing = [self.model.nodes.get(each) for each in standing ^ self.bench.points(scope_id)]
            self.check(not differing, "Qdrant has the vectors of what is not erased", *differing)
        for node in self.model.nodes.values():
            if node.kind == "cache" and node.erased:
                self.check(self.bench.cached(node.id) is None, "Valkey has nothing that is erased", node)
        self._check_the_scope_before()

    def _check_the_scope_before(self):
        """It has the same keys, and many of the same texts."""
        if self.run.last_scope is not None:
            scope, before = self.run.last_scope
            self.check(_contents(scope) == before, "one scope never changes another")
        self.run.last_scope = self.memory, _contents(self.memory)


def _contents(scope):
    return [(each.id, each.text, each.status) for each in scope.list() if each.expires_at is None]
