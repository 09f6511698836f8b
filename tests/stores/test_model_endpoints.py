"""The embedder and the language model, against each vendor's limits."""

import json
import traceback

import pytest

from ebbtide.core.nightly.rules import claims
from ebbtide.errors import Absent, BadCredentials, RefusedItem, Unavailable
from ebbtide.settings import Settings
from ebbtide.stores.embedder import open_embedder, quantise
from ebbtide.stores.language_model import UnusableReply, open_language_model
from tests.support.endpoint import Raw, bag_of_words
from tests.support.installation import WAIT_S, eventually
from tests.support.vendors import VENDORS, serving_as

CHATTING = [name for name, vendor in VENDORS.items() if vendor.chats]
TEXTS = [f"note {number} of many" for number in range(70)]


def embedder(server, **settings):
    return open_embedder("remote", server.url, Settings.load(**settings))


def model(server, **settings):
    return open_language_model(Settings.load(llm_url=server.url, llm_model="remote", **settings))


def ask(model, text="I moved to Lisbon."):
    return model.ask("", json.dumps([{"number": 1, "text": text}]), claims.SUMMARIZE.schema)


def refusing(word, status):
    def embed(texts):
        return Raw(status, json.dumps(texts)) if any(word in text for text in texts) else bag_of_words(texts)

    return embed


@pytest.mark.parametrize("name", VENDORS)
def test_every_text_gets_its_own_vector_whatever_the_limits(name):
    texts = [*TEXTS[:40], "tide " * 2_000, *TEXTS[40:]]
    with serving_as(name) as server:
        remote = embedder(server)
        vectors = remote.embed(texts)
        assert (vectors[:40] == quantise(bag_of_words(TEXTS[:40]))).all()
        assert (vectors[41:] == quantise(bag_of_words(TEXTS[40:]))).all()
        assert vectors[40].argmax() == quantise(bag_of_words(["tide"])).argmax()

        server.reset()
        remote.embed(TEXTS)
        assert set(server.statuses) == {200}


@pytest.mark.parametrize("name", CHATTING)
def test_a_reply_is_bounded_and_not_empty(name):
    with serving_as(name) as server:
        remote = model(server)
        assert "Lisbon" in ask(remote)
        assert None not in server.reply_limits

        server.reset()
        ask(remote)
        assert server.statuses == [200]


def test_a_model_that_reasons_past_the_limit_names_the_setting():
    with serving_as("openai") as server, pytest.raises(UnusableReply, match="EBBTIDE_LLM_MAX_TOKENS"):
        ask(model(server, llm_max_tokens=2_500))


@pytest.mark.parametrize("name", ["vllm", "gemini"])
def test_a_wrong_key_or_model_names_its_setting(name):
    with serving_as(name, key="k3y", models=["other"]) as server:
        with pytest.raises(BadCredentials, match="EBBTIDE_EMBEDDER_API_KEY"):
            embedder(server).embed(TEXTS)
        with pytest.raises(BadCredentials, match="EBBTIDE_LLM_API_KEY"):
            ask(model(server))
        with pytest.raises(Absent, match="EBBTIDE_EMBEDDER "):
            embedder(server, embedder_api_key="k3y").embed(TEXTS)
        with pytest.raises(Absent, match="EBBTIDE_LLM_MODEL"):
            ask(model(server, llm_api_key="k3y"))


@pytest.mark.parametrize("status", [400, 413, 422, 500])
def test_a_text_is_blamed_only_if_the_endpoint_takes_others(endpoint, status):
    endpoint.embed = refusing("hush", status)
    with pytest.raises(RefusedItem) as refused:
        embedder(endpoint).embed(["tea", "hush: API key not valid"])
    assert "hush:" not in "".join(traceback.format_exception(refused.value, limit=0))

    endpoint.embed = lambda _: Raw(status)
    with pytest.raises(Unavailable):
        embedder(endpoint).embed(["tea", "hush"])


def test_a_prompt_is_blamed_only_if_the_endpoint_takes_others(endpoint):
    endpoint.summarize = lambda notes: Raw(400, json.dumps(notes)) if "hush" in str(notes) else {}
    with pytest.raises(UnusableReply) as refused:
        ask(model(endpoint), "hush")
    assert "hush" not in "".join(traceback.format_exception(refused.value, limit=0))

    endpoint.summarize = lambda _: Raw(400)
    with pytest.raises(Unavailable):
        ask(model(endpoint))


def test_a_refused_text_is_set_aside_and_a_wrong_key_is_waited_out(install):
    with serving_as("gemini", key="k3y") as server:
        server.embed = refusing("hush", 400)
        site = install(embedder="remote", embedder_url=server.url, embedder_api_key="k3y", write_lanes=1)
        site.start_worker()
        one, other = site.scope(), site.scope()
        one.remember("hush now", kind="episodic")
        other.remember("Soup on Friday", kind="episodic")
        other.settle(WAIT_S)
        one.settle(WAIT_S)
        assert site.rows("SELECT set_aside, error_code FROM outbox") == [(True, "the-embedder-refused-item")]
        assert [hit.text for hit in one.recall("hush")] == ["hush now"]

        server.key = "rotated"
        other.remember("Bread on Monday", kind="episodic")
        failed = "SELECT FROM audit WHERE error_code = 'the-embedder-bad-credentials'"
        eventually(lambda: len(site.rows(failed)) > 3)
        assert "the-embedder-bad-credentials" in other.recall("bread").unavailable
        server.key = "k3y"
        other.settle(WAIT_S)
        assert len(site.rows("SELECT FROM embedding")) == 2


def test_a_reindex_goes_past_a_text_that_the_new_embedder_refuses(install, endpoint):
    site = install()
    site.start_worker()
    memory = site.scope()
    for text in ("Soup on Friday", "hush now", "Bread on Monday"):
        memory.remember(text, kind="episodic")
    memory.settle(WAIT_S)
    endpoint.embed = refusing("hush", 400)

    report = site.client.reindex(embedder="remote", embedder_url=endpoint.url, timeout=WAIT_S)

    assert (report.outcome, len(site.rows("SELECT FROM embedding"))) == ("completed", 2)
    assert len(site.rows("SELECT FROM outbox")) == 1
