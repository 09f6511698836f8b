import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from structlog.testing import capture_logs

from ebbtide.domain.strategies import EXTRACTION, SUMMARY
from tests.support.endpoint import Gate, Raw
from tests.support.installation import Installation, eventually

pytestmark = pytest.mark.slow

SECRET = "My locker code is 7731."
TURNS = ["I moved to Lisbon in March.", "I love swimming in the sea.", SECRET]
CLAIMS = {"Lisbon": ("facts", "The user lives in Lisbon."), "swimming": ("preferences", "Loves swimming.")}
CLAIMS |= {"locker": ("facts", "The locker code is 7731.")}
NOON = datetime.now(UTC).replace(hour=12) - timedelta(days=1)


def extract(notes):
    reply = {"facts": [], "preferences": []}
    for note in notes:
        for cue, (name, text) in CLAIMS.items():
            if cue in note["text"]:
                reply[name].append({"text": text, "sources": [note["number"]]})
    return reply


def echo(notes):
    return {"sentences": [{"text": f"noted: {each['text']}", "sources": [each["number"]]} for each in notes]}


@pytest.fixture(scope="module")
def own(servers, model_server, tmp_path_factory):
    installation = Installation(
        servers,
        tmp_path_factory.mktemp("home"),
        llm_url=model_server.url,
        llm_model="scripted",
        llm_api_key="k3y",
    )
    installation.start_worker()
    yield installation
    installation.close()


@pytest.fixture
def model(endpoint, own):
    endpoint.summarize, endpoint.extract = echo, extract
    own._workers[0]._rt.language_model._paused_until = 0
    return endpoint


@pytest.fixture
def memory(own):
    return own.scope()


def tell(memory, texts=TURNS):
    return memory.remember_many({"text": text, "kind": "episodic", "at": NOON} for text in texts)


def made_by(memory, strategy):
    return {each.text: each for each in memory.list(status="active") if each.strategy == strategy}


def everything(memory):
    return " ".join(f"{hit.text} {hit.metadata}" for hit in memory.find("locker code", k=100))


def test_it_summarizes_and_extracts_once_and_a_fact_descends_from_its_own_episode(memory, model):
    ids = [each.id for each in tell(memory)]
    memory.maintain(dry_run=True)
    assert model.chats == []
    report = memory.maintain()
    assert (report.counts["summarized"], report.counts["extracted"], report.counts["proposed"]) == (1, 3, 1)
    (summary,) = made_by(memory, SUMMARY).values()
    fact = made_by(memory, EXTRACTION)["The user lives in Lisbon."]
    assert summary.text.startswith("noted: I moved")
    assert (summary.sources, fact.sources) == (ids, ids[:1])
    assert fact.metadata == {"sentences": [{"text": fact.text, "sources": ids[:1]}], "model": "scripted"}
    assert (fact.kind, fact.endorsed, fact.confidence, fact.valid_from) == ("semantic", False, 0.6, NOON)
    assert not memory.maintain().changed
    assert (len(model.chats), model.keys) == (2, {"Bearer k3y"})


def test_a_whole_night_has_it_read_an_episode_that_no_summary_takes(own, memory, model):
    tell(memory, TURNS[:1])
    own.client.maintain()
    assert list(made_by(memory, EXTRACTION)) == ["The user lives in Lisbon."]


@pytest.mark.parametrize("approved", [True, False])
def test_an_inferred_preference_waits_for_a_decision(memory, model, approved):
    tell(memory, TURNS[1:2])
    memory.maintain()
    (proposal,) = memory.proposals()
    assert (proposal.reason, proposal.memory.endorsed) == ("model-inferred", False)
    (memory.approve if approved else memory.reject)(proposal.id)
    assert [each.endorsed for each in memory.list(kind="preference")] == [True] * approved


def test_an_extracted_fact_closes_a_statement_only_through_a_proposal(memory, model):
    stated = memory.remember("The user lives in Oslo.", at=NOON - timedelta(days=30))
    tell(memory, ["I moved, and now I live in Lisbon."])
    model.extract = lambda _: {
        "facts": [{"text": "The user moved and now lives in Lisbon.", "sources": [1]}],
        "preferences": [],
    }
    memory.maintain()
    (proposal,) = memory.proposals()
    assert (proposal.action, proposal.memory_id, memory.get(stated).status) == (
        "supersede",
        stated.id,
        "active",
    )
    memory.approve(proposal.id)
    assert memory.get(stated).superseded_by == proposal.other_id


def unsourced(_):
    claims = [{"text": "I moved to Lisbon.", "sources": []}]
    return {"sentences": claims, "facts": claims, "preferences": []}


@pytest.mark.parametrize(
    "script",
    [lambda _: "", lambda _: {}, unsourced, lambda notes: Raw(429, json.dumps({"error": notes}))],
    ids=["nothing", "an empty object", "no source", "a rate limit"],
)
def test_a_bad_answer_loses_nothing_stores_nothing_and_is_made_up_for(memory, model, script):
    tell(memory)
    model.summarize = model.extract = script
    with capture_logs() as logs:
        memory.maintain()
    assert [each.text for each in memory.list()] == [*TURNS, "\n".join(TURNS)]
    assert "did without the language model" in str(logs)
    assert "Lisbon" not in str(logs)
    assert not memory.maintain().changed
    model.extract = extract
    eventually(lambda: memory.maintain().counts["extracted"] == 3)


def test_episodes_that_always_draw_nonsense_are_given_up_with_a_reason(own, model):
    moments = [NOON + timedelta(days=1)]
    memory = own.new_client(clock=lambda: moments[-1]).scope("nonsense")
    (said,) = tell(memory, TURNS[:1])
    model.extract = lambda _: "Certainly!"
    for days in (1, 1, 2, 3, 4):
        moments.append(NOON + timedelta(days=days))
        memory.maintain()
    assert len(model.chats) == 3
    assert (memory.why(said).events[-1].action, memory.get(said).status) == ("not-extracted", "active")


def test_a_scope_stays_due_until_the_model_has_read_it(own, memory, model):
    tell(memory)
    model.extract = lambda _: Raw(503)
    assert own.client.maintain().failures == []
    model.extract = extract
    eventually(lambda: own.client.maintain() and made_by(memory, EXTRACTION))


def test_a_retraction_needs_no_model_and_no_later_prompt_has_its_text(memory, model):
    *_, secret = tell(memory)
    memory.maintain()
    assert "7731" in everything(memory)
    model.summarize = model.extract = lambda _: Raw(503)
    model.chats.clear()
    memory.retract(secret, reason="incorrect").wait()
    memory.settle()
    assert list(made_by(memory, SUMMARY)) == ["\n".join(TURNS[:2])]
    assert list(made_by(memory, EXTRACTION)) == ["The user lives in Lisbon.", "Loves swimming."]
    model.summarize, model.extract = echo, extract
    tell(memory, ["I bought a red bicycle."])
    memory.maintain()
    assert list(made_by(memory, EXTRACTION)) == ["The user lives in Lisbon.", "Loves swimming."]
    assert "bicycle" in str(model.chats)
    assert "locker" not in str(model.chats) + everything(memory)


def test_a_retracted_fact_is_not_extracted_again_when_its_episodes_are_read_again(memory, model):
    _, swimming, _ = tell(memory)
    memory.maintain()
    memory.retract(made_by(memory, EXTRACTION)["The locker code is 7731."]).wait()
    memory.retract(swimming).wait()
    memory.maintain()
    assert list(made_by(memory, EXTRACTION)) == ["The user lives in Lisbon."]


@pytest.mark.parametrize("task", ["summarize", "extract"])
def test_what_is_retracted_while_the_model_thinks_is_in_nothing_that_it_wrote(memory, model, task):
    *_, secret = tell(memory)
    gate, script = Gate(), getattr(model, task)
    setattr(model, task, lambda notes: gate.hold() or script(notes))
    with ThreadPoolExecutor(1) as pool:
        night = pool.submit(memory.maintain)
        gate.await_request()
        memory.retract(secret).wait()
        gate.opened.set()
        night.result()
    assert "locker" not in everything(memory)
    assert len(made_by(memory, SUMMARY)) == 1
    assert len(made_by(memory, EXTRACTION)) == 2


def test_a_model_that_hangs_is_asked_once_and_the_night_ends_without_it(install, endpoint):
    own = install(llm_url=endpoint.url, llm_model="scripted", llm_timeout_s=0.5)
    own.start_worker()
    memory, gate = own.scope(), Gate()
    endpoint.summarize = endpoint.extract = lambda _: gate.hold()
    tell(memory)
    try:
        report = memory.maintain()
    finally:
        gate.opened.set()
    assert (report.counts["summarized"], len(endpoint.chats)) == (1, 1)
    endpoint.extract = extract
    eventually(lambda: memory.maintain().counts["extracted"] == 3)
