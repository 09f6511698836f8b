from datetime import UTC, datetime, timedelta

REMARKS = [
    "I hate stable work",
    "My sister moved to Lisbon in March",
    "I started learning the cello",
    "We adopted a greyhound called Pilot",
]


class Clock:
    def __init__(self):
        self.now = datetime.now(UTC).replace(hour=12)

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)


def say(memory, texts, **arguments):
    return memory.remember_many({"text": text, "kind": "episodic", **arguments} for text in texts)


def summaries(memory):
    return [each for each in memory.list(status="active") if each.strategy == "ebbtide.summary@1"]


def tiers(memory, *memories):
    return [memory.get(each.id).tier for each in memories]


def reasons(memory, id, action):
    return [event.reason for event in memory.why(id).events if event.action == action]
