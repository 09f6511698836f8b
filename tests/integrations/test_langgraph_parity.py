"""The same operations on `EbbtideStore` and on LangGraph's own `PostgresStore`, with the same results."""

import random
from uuid import uuid4

import pytest
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.postgres import PostgresStore

from ebbtide.integrations.langgraph import EbbtideStore

NAMESPACES = [
    ("users", "ann"),
    ("users", "ann", "notes"),
    ("users", "anna", "notes"),
    ("t_%", "Zoë"),
    ("tx",),
]
PREFIXES = [(), (), ("users",), ("users", "ann"), ("users", "an"), ("t_%",), ("t_",), ("nobody",)]
KEYS = ["diet", "bike", "a.b c"]
# Numbers have one digit, since `PostgresStore` orders them as text.
FIELDS = {
    "text": ["Cycles to work", "cycles to work.", "Is vegetarian", ""],
    "stars": [0, 2.5, 4, 4.0, 7, None],
    "on": ["2025-12-31", "2026-03-01", "2026-03-01T09:00:00+00:00", None],
    "tags": [["food"], ["food", "home"], [], [{"a": 1}], [{"a": 1, "b": 2}], None],
    "flag": [True, False, 1, "true"],
    "home": [{"city": "Ghent"}, {"city": "Ghent", "floor": 2}, {}],
}
BOUNDS = {"stars": [1, 2.5, "3", 7], "on": ["2026-01-01", "2026-03-01", "2026-03-01T10:00"]}


@pytest.fixture
def both(shared):
    with PostgresStore.from_conn_string(shared.options["postgres_url"]) as theirs:
        schema = f"parity_{uuid4().hex}"
        theirs.conn.execute(f"CREATE SCHEMA {schema}")
        theirs.conn.execute(f"SET search_path = {schema}")
        theirs.setup()
        yield EbbtideStore(shared.client, prefix=f"{schema}:"), theirs
        theirs.conn.execute(f"DROP SCHEMA {schema} CASCADE")


def a_write(rng):
    value = {name: rng.choice(FIELDS[name]) for name in rng.sample(list(FIELDS), rng.choice([0, 3, 5, 6]))}
    return PutOp(rng.choice(NAMESPACES), rng.choice(KEYS), None if rng.random() < 0.12 else value)


def a_condition(rng, name):
    value = rng.choice(FIELDS[name])
    choices = [{"$eq": value}, {"$ne": value}, {} if isinstance(value, dict) else value]
    for _ in range(2 if name in BOUNDS else 0):
        operators = rng.sample(["$gt", "$gte", "$lt", "$lte"], rng.randint(1, 2))
        choices.append({each: rng.choice(BOUNDS[name]) for each in operators})
    return rng.choice(choices)


def some_reads(rng):
    pages = [{}, {}, {"limit": 0}, {"limit": 2}, {"limit": 3, "offset": 2}, {"limit": 100}]
    paths = [("users",), ("users", "*"), ("*", "ann"), ("notes",), ("*", "*", "*", "*"), ("t_",), ()]
    matches = [MatchCondition(end, rng.choice(paths)) for end in ("prefix", "suffix") if rng.random() < 0.5]
    yield GetOp(rng.choice(NAMESPACES), rng.choice(KEYS))
    yield ListNamespacesOp(tuple(matches), rng.choice([None, 1, 2]), **rng.choice(pages))
    for count in (0, 1, 1, 2):
        conditions = {name: a_condition(rng, name) for name in rng.sample(list(FIELDS), count)}
        yield SearchOp(rng.choice(PREFIXES), conditions, **rng.choice(pages))


def plain(result):
    if isinstance(result, list):
        return list(map(plain, result))
    if result is None or isinstance(result, tuple):
        return result
    return result.namespace, result.key, result.value, result.created_at < result.updated_at


def test_any_sequence_of_operations_gives_what_postgres_store_gives(both):
    rng, answered = random.Random(1), 0
    for _ in range(50):
        ops = [a_write(rng), *some_reads(rng)]
        if rng.random() < 0.2:
            ops.append(ops[0]._replace(value=a_write(rng).value))
        ours, theirs = (plain(store.batch(ops)) for store in both)
        for op, mine, wanted in zip(ops, ours, theirs, strict=True):
            assert mine == wanted, op
            answered += bool(wanted)
    assert answered > 100


def test_an_item_keeps_its_creation_time_until_it_is_deleted(both):
    for store in both:
        items = []
        for value in ({"n": 1}, {"n": 1}, {"n": 2}, None, {"n": 3}):
            store.batch([PutOp(("a",), "k", value)])
            items += store.search(("a",))
        first, same, changed, anew = items

        assert first.created_at == same.created_at == changed.created_at == first.updated_at
        assert first.updated_at < same.updated_at < changed.updated_at < anew.created_at
