import asyncio
from datetime import UTC, datetime, timedelta
from typing import TypedDict
from uuid import uuid4

import pytest
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp, SearchOp

from ebbtide import InvalidInput
from ebbtide.integrations.langgraph import EbbtideStore
from tests.support.installation import WAIT_S


@pytest.fixture
def store(client):
    return EbbtideStore(client, prefix=f"{uuid4().hex}:")


def test_a_query_ranks_across_namespaces_and_keeps_equal_items_apart(store):
    store.put(("users", "ann"), "diet", {"text": "Is vegetarian", "stars": 5})
    store.put(("users", "ann"), "bike", {"text": "Cycles to work", "stars": 4})
    store.put(("users", "ann"), "twin", {"text": "Cycles to work", "stars": 4})
    store.put(("users", "bo"), "diet", {"text": "Eats everything", "stars": 1})
    store.put(("users", "bo"), "bike", {"text": "Commutes by bicycle", "stars": 0})

    found = store.search(("users",), query="how do they commute by bicycle?", filter={"stars": {"$gt": 0}})

    assert {item.key for item in found[:2]} == {"bike", "twin"}
    assert len(found) == 4
    assert [item.score for item in found] == sorted((item.score for item in found), reverse=True)


def test_numbers_are_ordered_as_numbers_and_a_filter_may_be_nested(store):
    store.put(("a",), "nine", {"n": 9, "on": "2026-03-01T09:00:00", "home": {"city": "Ghent", "floor": 2}})
    store.put(("a",), "ten", {"n": 10, "on": "2026-03-01T18:00:00", "home": {"city": "Porto"}})

    for conditions in (
        {"n": {"$gt": 9}},
        {"n": {"$gt": "9"}},
        {"n": {"$in": [10, 11]}},
        {"home": {"city": "Porto"}},
        {"on": {"$gt": datetime.fromisoformat("2026-03-01T12:00")}},
    ):
        assert [item.key for item in store.search(("a",), filter=conditions)] == ["ten"]


def test_bad_arguments_are_refused_by_name(store):
    for call, name in [
        (lambda: store.search(("a",), limit=-1), "`limit`"),
        (lambda: store.search(("a",), query="tea", offset=-1), "`offset`"),
        (lambda: store.list_namespaces(max_depth=-1), "`max_depth`"),
        (lambda: store.search(("a",), filter={"n": {"$near": 1}}), "`filter`"),
    ]:
        with pytest.raises(InvalidInput, match=name):
            call()


def test_a_label_with_a_period_reaches_no_other_namespace(store):
    store.put(("a", "b"), "k", {"n": 1})
    for op in (GetOp(("a.b",), "k"), SearchOp(("a.b",)), PutOp(("a.b",), "k", None)):
        with pytest.raises(InvalidNamespaceError):
            store.batch([op])


def test_an_item_that_is_not_indexed_comes_last_with_no_score(store):
    store.put(("a",), "hidden", {"text": "Likes jazz"}, index=False)
    store.put(("a",), "shown", {"text": "Owns a kayak", "secret": "jazz"}, index=["text"])

    assert [(item.key, item.score is None) for item in store.search(("a",), query="jazz")] == [
        ("shown", False),
        ("hidden", True),
    ]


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
