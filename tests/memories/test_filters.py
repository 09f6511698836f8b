import pytest

import ebbtide
from ebbtide.core.memories.filters import MAX_CONDITIONS

STORED = {
    "one": {"priority": 1, "due": "2026-03-01", "tags": ["home", "car"], "by": {"team": "ops", "level": 2}},
    "two": {"priority": 3.5, "due": "2026-11-30", "tags": ["work"], "by": {"team": "ops", "level": 9}},
    "csv": {"priority": "10", "it's %(scope)s": 1},
    "odd": {"priority": "high", "$ref": "x", "range": {"gte": 3}},
    "bare": {"range": 7},
}


@pytest.fixture(scope="module")
def filled(shared):
    memory = shared.scope()
    memory.remember_many(
        {"text": f"note {name}", "kind": "task", "metadata": m} for name, m in STORED.items()
    )
    return memory


def names(memories):
    return {each.text.removeprefix("note ") for each in memories}


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"tags": ["car"], "by": {"team": "ops"}}, "one"),
        ({"priority": {"$gte": 3}}, "two csv"),
        ({"priority": {"$gt": 1, "$lte": 3.5}}, "two"),
        ({"due": {"$lt": "2026-06"}}, "one"),
        ({"priority": {"$ne": 1}}, "two csv odd bare"),
        ({"priority": {"$eq": None}}, "bare"),
        ({"priority": {"$in": [1, "high"]}}, "one odd"),
        ({"tags": {"$in": ["car", "work"]}}, "one two"),
        ({"tags": {"$in": []}}, ""),
        ({"by": {"team": "ops", "level": {"$gt": 5}}}, "two"),
        ({"$or": [{"range": 7}, {"$and": [{"tags": ["work"]}, {"priority": {"$lt": 4}}]}]}, "two bare"),
        ({"it's %(scope)s": {"$gt": 0}}, "csv"),
        ({"$contains": {"$ref": "x"}}, "odd"),
        ({"range": {"gte": 3}}, "odd"),
        ({"range": {"gte": 4}}, ""),
    ],
)
def test_a_filter_means_the_same_to_every_verb(filled, where, expected):
    expected = set(expected.split())
    listed = list(filled.list(where=where))

    assert names(listed) == expected
    assert names(filled.find("note", where=where)) == expected
    assert names(filled.recall("note", k=10, where=where)) == expected
    assert filled.retract(where=where, dry_run=True).plan.targets == [each.id for each in listed]


@pytest.mark.parametrize(
    ("where", "advice"),
    [
        ({"priority": {"gte": 3}}, r'Write "\$gte"'),
        ({"$or": [{"by": {"level": {"in": [2]}}}]}, r'Write "\$in"'),
        ({"priority": {"$secret": 3}}, "not known"),
        ({"$gt": 3}, "needs a field"),
        ({"priority": {"$gt": True}}, "a number or a string"),
        ({"priority": {"$in": "secret"}}, "a list"),
        ({"$or": []}, "a list of filters"),
        ({"$and": [{}]}, "none of them empty"),
        ({"$or": [{"secret": 1}] * (MAX_CONDITIONS + 1)}, "conditions"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(filled, where, advice):
    for verb in (filled.list, filled.retract, lambda where: filled.recall("note", where=where)):
        with pytest.raises(ebbtide.InvalidInput, match=advice) as refusal:
            verb(where=where)
        assert "secret" not in str(refusal.value)
