"""Recall while the worker, Qdrant or the embedder is away, among other scopes, and on bad input."""

import socket
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import numpy as np
import pytest

import ebbtide
from ebbtide.core.index import indexing, spaces
from ebbtide.core.recall import scope_search
from ebbtide.domain.checks import as_id
from ebbtide.stores.vectors import Point

FILLER = [
    {"text": f"Parcel {number} left the depot", "kind": "episodic"}
    for number in range(scope_search.SMALL_SCOPE + 6)
]


@pytest.fixture
def silent_url():
    """A port of this test's own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="module")
def indexed(shared):
    memory = shared.scope()
    memory.remember_many([{"text": "My tortoise is twelve", "kind": "episodic"}, *FILLER])
    memory.settle()
    return memory


def test_what_no_worker_has_indexed_is_found_by_its_words_and_by_its_meaning(install):
    memory = install().scope()
    memory.remember_many([{"text": "The boiler code is 7741"}, *FILLER, {"text": "My tortoise is twelve"}])
    assert memory.recall("boiler")[0].text == "The boiler code is 7741"
    assert memory.recall("which pets do I own?")[0].text == "My tortoise is twelve"


def test_an_expired_memory_is_not_returned_while_no_worker_runs(install):
    installation = install()
    memory = installation.scope()
    memory.remember("The door code is 4411", ttl=timedelta(hours=1))
    memory.remember("Never open the door", kind="constraint", ttl=timedelta(hours=1))
    written = datetime.now(UTC)
    later = installation.new_client(clock=lambda: written + timedelta(hours=2)).scope(memory._ref)
    assert len(memory.recall("door code")) == 2
    assert later.recall("door code", depth="cold").as_prompt() == ""
    assert later.recall("door code", as_of=written) == []


def test_without_qdrant_recall_still_goes_by_meaning_and_says_so(shared, indexed, silent_url):
    assert indexed.recall("which pets do I own?").unavailable == []
    for megabytes, unavailable in ((0, ["qdrant-unavailable"]), (10, [])):
        client = shared.new_client(qdrant_url=silent_url, recall_cache_mb=megabytes)
        hits = client.scope(indexed._ref).recall("which pets do I own?")
        assert (hits[0].text, hits.unavailable) == ("My tortoise is twelve", unavailable)


def test_without_the_embedder_recall_goes_by_words_and_says_so(install, silent_url):
    memory = install(embedder="remote", embedder_url=silent_url).scope()
    memory.remember_many([{"text": "My tortoise is twelve"}, *FILLER])
    hits = memory.recall("tortoises")
    assert hits[0].text == "My tortoise is twelve"
    assert hits.unavailable == ["the-embedder-unavailable"]


def test_a_scope_among_a_hundred_times_as_many_nearer_memories_always_gives_k_hits(install):
    installation = install(recall_cache_mb=0)
    memory = installation.scope()
    written = memory.remember_many(FILLER)
    rt = installation.rt
    with rt.db.connect() as sql:
        space = spaces.in_use(sql)[0]
    (query,) = rt.embedder(space).embed(["volcano"])
    rt.vectors.ensure(space.collection, len(query))
    indexing.index(rt, [as_id(each) for each in written])
    installation.rows("DELETE FROM outbox")
    crowd, other = np.random.default_rng(0).integers(-9, 9, (100 * len(FILLER), len(query))) + query, uuid4()
    rt.vectors.upsert(space.collection, [Point(uuid4(), other, 0, vector) for vector in crowd.tolist()])
    for k in (1, 5, 50):
        hits = memory.recall("volcano", k=k, min_score=0)
        assert len(hits) == k
        assert {hit.id for hit in hits} <= {each.id for each in written}
    assert memory.recall("volcano").ranked < len(FILLER) / 2
    rt.vectors.drop(space.collection)


def test_a_retracted_memory_is_gone_from_the_next_identical_recall(indexed):
    secret = indexed.remember("The spare key is under the gnome", kind="episodic")
    indexed.settle()
    assert indexed.recall("spare key")[0].id == secret.id
    indexed.retract(secret.id, undo_window=timedelta(hours=1))
    for options in ({}, {"depth": "cold"}, {"as_of": datetime.now(UTC)}, {"kinds": "episodic"}):
        hits = indexed.recall("spare key", **options)
        assert len(hits) == 5
        assert "gnome" not in hits.as_prompt()


@pytest.mark.parametrize(
    "query", ["?", "the", "%s ' \\ {x}", "🐢", "on 31 June 2023", "a? b; " * 16_000], ids=len
)
def test_any_text_is_a_query(indexed, query):
    assert len(indexed.recall(query)) == 5


@pytest.mark.parametrize(
    "options",
    [
        {"query": " "},
        {"query": "hush\0"},
        {"k": 0},
        {"k": 10**9},
        {"min_score": float("nan")},
        {"token_budget": -1},
        {"depth": "hush"},
        {"kinds": ["hush"]},
        {"where": "hush"},
        {"as_of": "2024-01-01T00:00"},
    ],
)
def test_a_bad_argument_is_named_and_not_quoted(memory, options):
    with pytest.raises(ebbtide.InvalidInput, match=f"`{next(iter(options))}`") as caught:
        memory.recall(**{"query": "tea"} | options)
    assert "hush" not in str(caught.value)
