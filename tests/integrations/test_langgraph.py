import asyncio
from datetime import UTC, datetime, timedelta
from typing import TypedDict
from uuid import uuid4

import pytest
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore

from ebbtide.integrations.langgraph import EbbtideStore
from tests.support.installation import WAIT_S

ITEMS = [
    (("users", "ann", "notes"), "diet", {"text": "Is vegetarian", "stars": 5, "tags": ["food", "home"]}),
    (("users", "ann", "notes"), "bike", {"text": "Cycles to work", "stars": 3, "where": {"city": "Ghent"}}),
    (("users", "ann", "notes"), "bike", {"text": "Cycles to work", "stars": 4, "where": {"city": "Porto"}}),
    (("users", "ann", "notes"), "twin", {"text": "Cycles to work", "stars": 4, "where": {"city": "Porto"}}),
    (("users", "anna", "notes"), "diet", {"text": "Eats everything", "stars": 1}),
    (("users", "bo"), "empty", {"stars": 0}),
    (("teams", "ops", "notes"), "pager", {"text": "Rota changes on Mondays", "stars": 2.5}),
]


@pytest.fixture
def store(client):
    return EbbtideStore(client, prefix=f"{uuid4().hex}:")


@pytest.fixture(scope="module")
def both(shared):
    stores = EbbtideStore(shared.client, prefix="compared:"), InMemoryStore()
    for each in stores:
        for item in ITEMS:
            each.put(*item)
    return stores


def plain(items):
    return sorted((item.namespace, item.key, sorted(item.value.items())) for item in items if item)


@pytest.mark.parametrize("prefix", [(), ("users",), ("users", "ann"), ("users", "an"), ("nobody",)])
@pytest.mark.parametrize(
    "conditions",
    [
        None,
        {"text": "Cycles to work"},
        {"stars": {"$gte": 2.5, "$lt": 5}},
        {"stars": {"$ne": 4}},
        {"where": {"city": "Porto"}},
        {"tags": ["food"]},
        {"tags": None},
        {"tags": ["food", "home"], "stars": {"$gt": "4"}},
    ],
)
def test_search_finds_what_the_in_memory_store_finds(both, prefix, conditions):
    ours, theirs = (plain(each.search(prefix, filter=conditions)) for each in both)
    assert ours == theirs


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prefix": ("users", "*", "notes")},
        {"suffix": ("notes",)},
        {"max_depth": 1},
        {"limit": 2, "offset": 1},
    ],
)
def test_namespaces_are_listed_as_the_in_memory_store_lists_them(both, options):
    assert both[0].list_namespaces(**options) == both[1].list_namespaces(**options)


def test_get_gives_what_the_in_memory_store_gives(both):
    keys = [(namespace, key) for namespace, key, _ in ITEMS] + [(("users", "ann", "notes"), "missing")]
    ours, theirs = (plain(each.get(*key) for key in keys) for each in both)
    assert ours == theirs


def test_pages_cover_every_item_once(both):
    pages = [item for offset in (0, 2, 4) for item in both[0].search((), limit=2, offset=offset)]
    assert plain(pages) == plain(both[1].search(()))


def test_a_query_ranks_across_namespaces_and_keeps_equal_items_apart(both):
    found = both[0].search(("users",), query="how do they commute by bicycle?", filter={"stars": {"$gt": 0}})

    assert {item.key for item in found[:2]} == {"bike", "twin"}
    assert len(found) == 4
    assert [item.score for item in found] == sorted((item.score for item in found), reverse=True)


def test_an_item_that_is_not_indexed_comes_last_with_no_score(store):
    store.put(("a",), "hidden", {"text": "Likes jazz"}, index=False)
    store.put(("a",), "shown", {"text": "Owns a kayak", "secret": "jazz"}, index=["text"])

    assert [(item.key, item.score is None) for item in store.search(("a",), query="jazz")] == [
        ("shown", False),
        ("hidden", True),
    ]


def test_a_batch_reads_before_it_writes(store):
    assert store.batch([PutOp(("a",), "k", {"n": 1}), GetOp(("a",), "k")]) == [None, None]
    assert store.get(("a",), "k").value == {"n": 1}


def test_a_delete_retracts_every_version_and_what_was_derived(store):
    store.put(("a",), "city", {"text": "Porto"})
    store.put(("a",), "city", {"text": "Ghent"})
    scope = store.scope(("a",))
    old, new = scope.history(scope.get(key="city"))
    derived = scope.remember("Has lived by the Douro", kind="episodic", sources=[old])

    store.delete(("a",), "city")
    store.delete(("a",), "never-there")

    assert (store.get(("a",), "city"), store.list_namespaces()) == (None, [])
    scope.settle(WAIT_S)
    assert [scope.why(each).existence for each in (old, new, derived)] == ["erased"] * 3


def test_a_ttl_ends_an_item_and_a_read_renews_it(shared):
    now = [datetime.now(UTC) - timedelta(minutes=9)]
    store = EbbtideStore(shared.new_client(clock=lambda: now[0]), prefix="ttl:", ttl={"default_ttl": 10})
    for key in ("read", "peeked"):
        store.put(("a",), key, {"n": 1})
    store.put(("a",), "lasting", {"n": 1}, ttl=None)

    now[0] += timedelta(minutes=9)
    assert store.get(("a",), "read") and store.get(("a",), "peeked", refresh_ttl=False)
    now[0] += timedelta(minutes=2)

    assert {item.key for item in store.search(("a",))} == {"read", "lasting"}


def test_a_compiled_graph_remembers_from_one_run_to_the_next(store):
    class State(TypedDict):
        message: str
        known: list[str]

    async def respond(state):
        found = await get_store().asearch(("user", "7"), query=state["message"], limit=1)
        await get_store().aput(("user", "7"), uuid4().hex, {"text": state["message"]})
        return {"known": [item.value["text"] for item in found]}

    graph = StateGraph(State).add_node(respond).add_edge(START, "respond").compile(store=store)
    for message in ("I am allergic to peanuts", "My train leaves at six"):
        asyncio.run(graph.ainvoke({"message": message}))

    assert asyncio.run(graph.ainvoke({"message": "Any food allergies?"}))["known"] == [
        "I am allergic to peanuts"
    ]
