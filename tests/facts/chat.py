"""Short ways to hold a conversation in a test."""

from datetime import UTC, datetime, timedelta

from ebbtide.domain.strategies import FACT

START = datetime(2026, 1, 5, tzinfo=UTC)


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content):
    return {"role": "assistant", "content": content}


def chat(memory, *messages, dated=True):
    """Observe texts or messages, a day apart, and read them back once they are examined."""
    listed = [user(each) if isinstance(each, str) else each for each in messages]
    times = [{"at": START + timedelta(days=day)} if dated else {} for day in range(len(listed))]
    turns = memory.observe(time | each for time, each in zip(times, listed, strict=True))
    memory.settle()
    return [memory.get(each) for each in turns]


def facts(memory, **filters):
    return [each for each in memory.list(**filters) if each.strategy == FACT]


def current(hits):
    return " ".join(hit.text for hit in hits if not hit.outdated)
