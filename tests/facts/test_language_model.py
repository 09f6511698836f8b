"""Facts from turns by a language model, against a mock."""

import json

import pytest

from ebbtide.core.facts.rules import quoting
from ebbtide.domain.tags import Tag
from tests.facts.chat import assistant, chat, facts
from tests.support.endpoint import Raw


def believed(text, question="", **fact):
    return quoting.believed(json.dumps({"facts": [fact]}), text, question)


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        ("I live in Leeds", {"value": "Ghent", "attribute": "home"}),
        ("I live in Leeds", {"value": "Lee", "attribute": "name"}),
        ("I live in Leeds", {"value": "Leeds", "attribute": "home", "who": "my husband"}),
        ("I do not live in Leeds", {"value": "Leeds", "attribute": "home"}),
        ("lol I'm not vegan, never was", {"value": "vegan", "attribute": "diet"}),
    ],
)
def test_a_fact_that_its_turn_does_not_bear_out_is_refused(text, fact):
    assert believed(text, **fact) == []


def test_a_fact_keeps_the_turns_spelling_and_none_of_the_models_own_words():
    found = believed("no car, so I live in LEEDS", value="Leeds", attribute="town", which="city", who="I")
    assert found == [Tag("LEEDS", "other")]
    assert believed("I can't eat nuts", value="nuts", attribute="allergy") == [Tag("nuts", "allergy")]


def test_reasoning_and_a_missing_list_are_no_faults_but_prose_is():
    reply = '<think>{"facts": 1}</think>```json\n{"facts": [{"value": "Leeds", "attribute": "home"}]}\n```'
    assert quoting.believed(reply, "I live in Leeds", "") == [Tag("Leeds", "home")]
    assert quoting.believed("{}", "hello", "") == []
    assert quoting.believed("There are none.", "hello", "") is None


def test_it_gives_facts_at_the_write_and_the_tagger_stands_in_when_it_fails(install, endpoint):
    own = install(llm_url=endpoint.url, llm_model="scripted")
    own.start_worker()
    memory = own.scope()
    replies = {
        "Tanby": {"facts": [{"value": "Tanby", "attribute": "software", "which": "invoices"}]},
        "I live in Leeds": {"facts": [{"value": "Leeds", "attribute": "home"}]},
        "we moved to Ghent": Raw(500),
    }
    endpoint.tag = lambda asked: replies[asked["turn"]]

    question, tanby, leeds, ghent = chat(
        memory, assistant("I love jazz. What do you send invoices with?"), *replies
    )

    assert [(each.text, each.status, each.sources) for each in facts(memory)] == [
        ("User's software (invoices): Tanby", "active", [tanby.id, question.id]),
        ("User's home: Leeds", "closed", [leeds.id]),
        ("User's home: Ghent", "active", [ghent.id]),
    ]
    models = [memory.why(each).events[1].detail["model"] for each in facts(memory)]
    assert models == ["scripted", "scripted", own.rt.tagger.version] and len(endpoint.chats) == 3
