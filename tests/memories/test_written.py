"""What a write gives back is what a read would."""

from datetime import datetime, timedelta, timezone

import pytest

_EVENING = datetime(2024, 3, 9, 21, 30, tzinfo=timezone(timedelta(hours=-8)))
_UNRELATED = [
    {"text": 'Zoë said "100%\\" ; %(scope)s 🐝', "kind": "episodic", "session": 'a "b", {c}\\ é'},
    {"text": "Tea, never coffee", "kind": "preference", "confidence": 0.1, "importance": 1 / 3},
    {"text": "No calls after six", "kind": "constraint", "pinned": True, "at": _EVENING},
    {"text": "Drafting", "kind": "working", "metadata": {"zz": [1e3, None], "a": {"é": 1e22}}},
    {"text": "Hello", "role": "user", "speaker": "Mira", "ttl": timedelta(days=1), "idempotency_key": "k"},
]


def assert_as_read(memory, written):
    assert [repr(each) for each in written] == [repr(memory.get(each)) for each in written]


def test_memories_that_touch_no_other(memory):
    written = memory.remember_many(_UNRELATED)

    assert [each.text for each in written] == [each["text"] for each in _UNRELATED]
    assert_as_read(memory, written)


@pytest.mark.parametrize("between", [0, 200], ids=["in one statement", "in the next"])
def test_a_memory_that_a_later_one_of_the_same_call_joins(memory, between):
    others = [{"text": f"Note {number}", "kind": "working"} for number in range(between)]

    first, *_, last = memory.remember_many(
        [{"text": "Mira keeps bees"}, *others, {"text": "Mira keeps bees"}]
    )

    assert first.group is not None
    assert_as_read(memory, [first, last])
