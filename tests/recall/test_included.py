import asyncio

import pytest

import ebbtide
from tests.server.serving import Served
from tests.support.installation import WAIT_S


@pytest.fixture(scope="module")
def names(shared):
    """A user's scope, her organisation's, and a stranger's."""
    user, org, stranger = (shared.scope() for _ in range(3))
    user.remember_many(
        {"text": text, "detect": False} for text in ("Mira takes the train", "Lunch is at noon")
    )
    org.remember_many(
        {"text": text, "detect": False} for text in ("Refunds take 14 days", "Lunch is at noon")
    )
    org.remember("Never promise a delivery date", kind="constraint", detect=False)
    stranger.remember("Refunds take 99 days", detect=False)
    for each in (user, org):
        each.settle(WAIT_S)
    return user._ref, org._ref, stranger._ref


def test_one_recall_ranks_across_the_included_scopes_and_no_other(shared, client, names, monkeypatch):
    user, org, _ = names
    both = client.scope(user, include=[org, user, "never written"])

    hits = both.recall("How long do refunds take?", k=10)

    assert (hits[0].text, hits[0].scope) == ("Refunds take 14 days", org)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert len(hits) == len({hit.text for hit in hits}) == 4
    assert [each.text for each in hits.constraints] == ["Never promise a delivery date"]
    assert [hit.scope for hit in both.recall("How does Mira travel?", k=1)] == [user]
    assert {hit.scope for hit in both.find("lunch", k=2)} == {user, org}
    assert both.audit_context("How long do refunds take?")[0].hit.id == hits[0].id
    assert [hit.kind for hit in both.recall("refunds", token_budget=0)] == ["constraint"]
    assert {hit.scope for hit in client.scope(user).recall("How long do refunds take?")} == {user}
    assert [hit.scope for hit in client.scope("nobody yet", include=org).recall("refunds", k=1)] == [org]
    assert both.get(hits[0]).text == hits[0].text
    with pytest.raises(ebbtide.NotFound):
        both.forget(hits[0])

    embedder, embedded = shared.rt._embedders[shared.settings.embedder, None], []
    embed = embedder.embed
    monkeypatch.setattr(embedder, "embed", lambda texts: embedded.extend(texts) or embed(texts))
    both.recall("zebra")
    assert embedded.count("zebra") == 1


@pytest.mark.parametrize("include", [[""], [7], 7, [f"scope-{number}" for number in range(33)]])
def test_a_bad_include_is_refused(client, include):
    with pytest.raises(ebbtide.InvalidInput, match="include"):
        client.scope("a", include=include)


def test_the_async_client_includes_too(shared, names):
    user, org, _ = names
    twin = ebbtide.AsyncClient.__new__(ebbtide.AsyncClient)
    twin._sync = shared.client

    assert asyncio.run(twin.scope(user, include=[org]).recall("refunds"))[0].scope == org


def test_a_token_must_open_each_included_scope(shared, names):
    user, org, stranger = names
    with Served(shared) as served:
        caller = served.caller("operator", user, [user, org])
        for verb in ("recall", "find"):
            assert caller(verb, query="refunds", include=[org])["hits"][0]["scope"] == org
            for other in (stranger, "never written"):
                assert caller.refusal(verb, query="refunds", include=[org, other]) == (403, "scope-forbidden")
