"""A little of everything, in a scope of its own: a conversation, a retraction and a night."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.facts.chat import facts
from tests.support.installation import WAIT_S

_EARLIER = (
    "I live in Leeds",
    "My sister runs a bakery in Porto",
    "I want to learn Portuguese this year",
    "I freelanced as a designer for three years",
)


class Errand:
    def __init__(self, client):
        self.memory, self.mark = client.scope(f"user:{uuid4().hex[:8]}"), uuid4().hex
        yesterday = (datetime.now(UTC) - timedelta(days=1)).replace(hour=12, minute=0)
        *_, self.secret = self.memory.observe(
            (
                {"role": "user", "content": words, "at": yesterday + timedelta(minutes=place)}
                for place, words in enumerate([*_EARLIER, f"The locker opens with {self.mark}"])
            ),
            session="yesterday",
        )
        self.entries = [self.memory.cache.set(key, self.mark, sources=[self.secret]) for key in "abcdef"]
        self.memory.settle(WAIT_S)

    def begin(self):
        self.memory.observe([{"role": "user", "content": "I've moved to Lisbon"}])
        self.retraction = self.memory.retract(self.secret, reason="secret")
        self.require_hidden()

    def require_hidden(self):
        assert self.mark not in self.memory.recall("What opens the locker?").as_prompt()
        assert self.memory.cache.get("a") is None

    def finish(self):
        receipt = self.retraction.wait(WAIT_S)
        assert self.secret.id in receipt.erased
        assert receipt.stores["cache"].erased == len(self.entries) and receipt.stores["qdrant"].erased
        self.memory.settle(WAIT_S)
        night = self.memory.maintain()
        assert night.counts["summarized"] and not night.failures
        self.require_hidden()
        hits = self.memory.recall("Where do I live now?")
        assert not hits.unavailable and "Lisbon" in hits[0].text
        homes = {each.status: each.text for each in facts(self.memory) if each.attribute == "home"}
        assert "Lisbon" in homes["active"] and "Leeds" in homes["closed"]
