"""Work goes on to its end when a service is cut off, slowed or refuses its credentials, and comes back."""

import itertools
from uuid import UUID

import pytest

import ebbtide
from ebbtide.core.recall.scope_search import SMALL_SCOPE
from tests.production.errand import Errand
from tests.production.faults import SERVICES, suffering
from tests.support.installation import WAIT_S, eventually

pytestmark = pytest.mark.production

_KINDS = {"cut": "unavailable", "refusing": "bad-credentials"}
_VENDORS = itertools.cycle(["tei", "vllm", "gemini", "ollama"])


@pytest.fixture(scope="module")
def large(site, services):
    """A scope that is too large to be searched without Qdrant, and to be embedded in one request."""
    services["models"].pose_as("tei")
    memory = site.client.scope("large")
    texts = ["My tortoise is twelve", *(f"Parcel {number} left the depot" for number in range(SMALL_SCOPE))]
    memory.remember_many({"text": text, "kind": "episodic"} for text in texts)
    memory.settle(WAIT_S)
    return memory


@pytest.fixture
def errand(site, services, large):
    services["models"].pose_as(next(_VENDORS))
    return Errand(site.client)


def said_by_workers(site, code):
    return sum(log.count(f'"{code}"') for log in site.logs())


def tortoise(large):
    hits = large.recall("tortoise", environment="any")  # With a condition, it asks Qdrant.
    assert hits[0].text == "My tortoise is twelve"
    return hits.unavailable


@pytest.mark.parametrize("fault", ["cut", "refusing"])
def test_without_postgres_calls_fail_clearly_and_work_resumes(site, services, errand, large, fault):
    code, scope_id = f"postgres-{_KINDS[fault]}", UUID(errand.memory.id)
    before = said_by_workers(site, code)
    errand.begin()

    with suffering(services, fault, "postgres"):
        with pytest.raises(ebbtide.Unavailable, match="EBBTIDE_POSTGRES_URL") as caught:
            tortoise(large)
        assert caught.value.code == code
        site.client._session.dispatcher.wake_writes(scope_id)
        eventually(lambda: said_by_workers(site, code) > before)

    errand.finish()


@pytest.mark.parametrize("fault", ["cut", "refusing"])
@pytest.mark.parametrize(
    ("service", "called"), [("qdrant", "qdrant"), ("valkey", "valkey"), ("models", "the-embedder")]
)
def test_without_another_store_calls_go_on_and_work_waits(
    site, services, errand, large, service, called, fault
):
    code = f"{called}-{_KINDS[fault]}"
    before = said_by_workers(site, code)

    with suffering(services, fault, service):
        assert errand.memory.cache.get("a") == errand.mark
        assert tortoise(large) == ([] if service == "valkey" else [code])
        errand.begin()
        eventually(lambda: said_by_workers(site, code) > before)
        assert service == "models" or errand.retraction.receipt is None

    errand.finish()
    assert tortoise(large) == []


@pytest.mark.parametrize(("fault", "words"), [("cut", "is not answering"), ("refusing", "refused the cred")])
def test_without_temporal_calls_go_on_and_work_waits(site, services, errand, large, fault, words):
    with suffering(services, fault, "temporal"):
        errand.begin()
        assert tortoise(large) == []
        status = site.command.attempt("status", "--json")
        assert (status.code, f"Temporal {words}" in status.out) == (1, True), status.out
        assert errand.retraction.receipt is None

    errand.finish()


def test_temporal_admits_no_client_without_a_certificate(site):
    bare = site.options | {"temporal_cert_file": None, "temporal_key_file": None}
    with ebbtide.Client(**bare) as client, pytest.raises(ebbtide.Unavailable, match="TEMPORAL_CERT_FILE"):
        client._session.dispatcher.count_workers()


def test_with_every_service_slowed_work_finishes(services, errand, large):
    with suffering(services, "slowed", *SERVICES):
        errand.begin()
        errand.finish()
        assert tortoise(large) == []

    assert all(any(link.delayed for link in services[name].links) for name in SERVICES)


def test_after_all_that_both_workers_have_worked_and_nothing_is_amiss(site, services, errand):
    site.await_workers()
    errand.begin()
    errand.finish()
    errand.memory.settle(WAIT_S)

    assert all("activity done" in log for log in site.logs())
    assert services["models"].chat.chats
    assert site.command.json("status")["problems"] == []
    assert site.command.json("doctor")["passed"]
    site.command("audit", "--verify")
