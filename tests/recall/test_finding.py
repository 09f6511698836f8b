"""What a query finds."""

from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.usefixtures("either_way")

MARCH = datetime(2024, 3, 5, 9, tzinfo=UTC)


def store(memory, *texts, kind="episodic", **options):
    written = memory.remember_many([{"text": text, "kind": kind, **options} for text in texts])
    memory.settle()
    return written


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("苏州", "我住在苏州"),
        ("ORD-88731", "Order ORD-88731 was sent back"),
        ("what happened to order 88713?", "Order ORD-88713 has shipped"),
        ("ZOE", "Zoë likes tea"),
        ("москве", "Я живу в МОСКВЕ"),
        ("which pets do I own?", "My tortoise is twelve"),
    ],
)
def test_any_script_an_identifier_or_a_paraphrase_is_found_first(memory, query, wanted):
    others = [
        "我住在杭州",
        "我喜欢喝茶",
        "What happened to my order?",
        "Я люблю чай",
        "Order ORD-88137 has shipped",
    ]
    store(memory, wanted, *others)
    assert memory.recall(query)[0].text == wanted


def test_an_answer_is_found_through_the_question_before_it(memory):
    chat = [
        "Ann: What did you call your puppy?",
        "Bo: Biscuit, after much arguing.",
        "Ann: It looks like rain.",
    ]
    store(memory, *chat, session="monday")
    store(memory, "Ann: What is for lunch?", "Bo: Soup, after much arguing.", session="tuesday")
    hit = memory.recall("What is Bo's puppy called?")[0]
    assert hit.text == chat[1]
    assert hit.parts["context"] > hit.parts["similarity"]


def test_the_speaker_named_in_the_query_comes_first(memory):
    store(memory, "Ann: I play the cello.", session="one")
    store(memory, "Bo: I play the cello too.", session="two")
    assert memory.recall("What does Ann play?")[0].text.startswith("Ann")
    assert memory.recall("what does bo play")[0].text.startswith("Bo")


def test_a_date_in_the_query_picks_its_day(memory):
    for month, place in enumerate(["the museum", "the dentist", "the lake"]):
        store(memory, f"Went to {place}", at=MARCH + timedelta(days=31 * month))
    assert memory.recall("Where did I go on 5 April 2024?")[0].text == "Went to the dentist"
    assert memory.recall("Where did I go in March 2024?")[0].text == "Went to the museum"


def test_both_parts_of_a_question_are_answered(memory):
    store(
        memory, *(f"My dog Rex likes {what}" for what in ("walks", "bones", "balls", "sticks")), "I'm a nurse"
    )
    texts = [hit.text for hit in memory.recall("What does my dog Rex like, and what is my job?", k=2)]
    assert "I'm a nurse" in texts
    assert any("Rex" in text for text in texts)


def test_age_settles_a_tie_but_does_not_bury_the_only_answer(memory):
    store(
        memory, "I am allergic to penicillin", at=MARCH - timedelta(days=3_000), importance=0, confidence=0.1
    )
    store(memory, "I am going to the pharmacy", "The standup is at nine", importance=1)
    store(memory, "The standup is at nine.", at=MARCH, importance=1)
    assert "penicillin" in memory.recall("what am I allergic to?")[0].text
    assert memory.recall("standup")[0].valid_from > MARCH


def test_the_parts_give_the_score(memory):
    store(memory, "Ann: I moved to Oslo last week", "Bo: How is it?", session="one", importance=0.8)
    for hit in memory.recall("When did Ann move to Oslo?"):
        parts = dict(hit.parts)
        strength = max(parts.pop("similarity"), 0)
        strength += sum(parts.pop(name) for name in ("keywords", "facts", "identifier", "context", "date"))
        moved = parts.pop("moved")
        for factor in parts.values():
            strength *= factor
        assert hit.score == pytest.approx(1 - 2.718282 ** -(strength + moved), abs=1e-3)


def test_filters_apply_before_the_cut(memory):
    store(memory, *(f"Invoice {number} is overdue" for number in range(30)), metadata={"team": "a"})
    store(memory, "The plants need water", metadata={"team": "b", "floor": 2})
    store(memory, "Book the room", kind="task")
    assert [hit.text for hit in memory.recall("invoice", k=1, where={"team": "b"})] == [
        "The plants need water"
    ]
    assert [hit.text for hit in memory.recall("invoice", kinds=["task"])] == ["Book the room"]
    assert memory.recall("invoice", kinds=["task"], where={"team": "b"}) == []


def test_a_procedure_for_another_environment_is_left_out(memory):
    store(memory, "Install with apt", kind="procedural", environment="debian")
    store(memory, "Install with brew", kind="procedural", environment="macos")
    store(memory, "Read the changelog first", kind="procedural")
    texts = {hit.text for hit in memory.recall("how to install", environment="macos")}
    assert texts == {"Install with brew", "Read the changelog first"}


def test_min_score_drops_weak_hits(memory):
    store(memory, "My tortoise is twelve", "The printer is jammed")
    assert len(memory.recall("how old is my tortoise?")) == 2
    assert [hit.text for hit in memory.recall("how old is my tortoise?", min_score=0.4)] == [
        "My tortoise is twelve"
    ]


def test_as_of_gives_what_was_true_then(memory):
    memory.remember("I live in Oslo", key="home", at=MARCH)
    memory.remember("I live in Lima", key="home", at=MARCH + timedelta(days=100))
    memory.settle()

    def home(**options):
        return [hit.text for hit in memory.recall("where do I live?", **options)]

    assert home() == home(as_of=MARCH + timedelta(days=100)) == ["I live in Lima"]
    assert home(as_of=MARCH) == ["I live in Oslo"]
    assert home(as_of=MARCH - timedelta(seconds=1)) == []


def test_find_sees_every_state_but_the_retracted(memory):
    closed, forgotten, retracted, plain, twin = store(
        memory, "Ada one", "Ada two", "Ada three", "Ada 4", "Ada 4"
    )
    memory.close(closed.id)
    memory.forget(forgotten.id)
    memory.retract(retracted.id, undo_window=timedelta(hours=1))
    assert {hit.id for hit in memory.find("Ada")} == {closed.id, forgotten.id, plain.id, twin.id}
    assert memory.why(plain.id).recalls == 0
    assert [hit.text for hit in memory.recall("Ada", depth="cold")] == ["Ada 4"]
