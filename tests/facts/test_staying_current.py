"""Facts from chat and their changes, through the client, with the shipped models."""

from uuid import UUID

import pytest

from ebbtide.core.facts import extraction
from ebbtide.domain.strategies import PASSAGE
from tests.facts.chat import START, assistant, chat, current, facts, user

MOVE = (
    "I live in Leeds with my dog Pepper",
    assistant("Leeds has good parks for a dog."),
    "got the keys, we're finally in Ghent!",
)
FILLER = "The committee reviewed the quarterly figures and agreed to revisit the matter later. "


@pytest.mark.parametrize("dated", [True, False])
def test_a_move_closes_the_old_home_and_marks_all_that_said_it(memory, dated):
    old, reply, new = chat(memory, *MOVE, dated=dated)
    leeds, ghent = (each for each in facts(memory) if each.attribute == "home")

    assert (ghent.text, ghent.subject, ghent.speaker) == ("User's home: Ghent", "user", "user")
    assert (ghent.sources, ghent.valid_from) == ([new.id], new.valid_from)
    assert (leeds.status, leeds.superseded_by) == ("closed", ghent.id)
    assert [(each.outdated, each.outdated_by) for each in (old, reply)] == [(True, ghent.id)] * 2
    assert memory.why(old).events[-1].action == "outdated"

    hits = memory.recall("where do I live?")
    assert hits[0].id == new.id and "Leeds" not in current(hits)
    assert f"said by user; outdated] {old.text}" in hits.as_prompt()
    assert "Pepper" in current(memory.recall("what is my dog called?", k=1))
    assert old.id in [hit.id for hit in memory.recall("where did I live before?", k=2)]


def test_what_else_an_outdated_turn_said_is_still_current(memory):
    old, _ = chat(
        memory, "I live in Leeds at the moment, and nothing gets done before my morning sudoku", MOVE[2]
    )
    (hit,) = memory.recall("which puzzle do I do each morning?", k=1)
    assert old.outdated and not hit.outdated and "sudoku" in hit.text and "Leeds" not in hit.text


def test_passages_take_no_place_under_the_cap_and_sink_with_their_turn(memory):
    things = ("kettle", "ladder", "teapot", "hammock")
    turns = chat(
        memory,
        *(f"The {each} looks rather dusty today. Nobody has touched that {each} lately." for each in things),
    )
    for cap, demotes in ((len(list(memory.list())) + 2, False), (2, True)):
        memory.set_policy(hot_cap=cap)
        memory.maintain()
        assert any(memory.get(each).tier == "warm" for each in turns) is demotes
    passages = [memory.get(node.id) for each in turns for node in memory.lineage(each).descendants]
    passages = [each for each in passages if each.strategy == PASSAGE]
    assert len(passages) == 8 and all(each.tier == memory.get(each.sources[0]).tier for each in passages)


def test_a_mark_ends_with_its_cause(memory):
    old, _, new = chat(memory, *MOVE)
    memory.reopen(facts(memory, status="closed")[0])
    assert not memory.get(old).outdated

    extraction.extract(memory._session._rt, UUID(memory.id), UUID(new.id))
    memory.settle()
    assert len(facts(memory)) == 3 and not memory.get(old).outdated


def test_the_last_of_three_answers_leads_and_the_second_is_marked_too(memory):
    *earlier, last = chat(
        memory, "I work at Fenwick", "started my new job at Oriel today", "I'm at Norvale now, new job"
    )
    hits = memory.recall("Where do I work?")
    assert hits[0].id == last.id and all(each.outdated for each in earlier)


@pytest.mark.parametrize(
    "later",
    [
        assistant("So you live in Cork now?"),
        assistant("I live in Cork"),
        "my sister just moved to Cork",
        "thinking about moving to Cork some day",
        "what if I lived in Cork?",
        "is Cork a nice place to live?",
        user("I live in Cork", name="Tomas"),
    ],
)
def test_a_guess_a_plan_or_someone_elses_news_changes_nothing(memory, later):
    home, _ = chat(memory, "I live in Leeds", later)
    assert not home.outdated
    assert [each.text for each in facts(memory, status="active") if each.subject == "user"] == [
        "User's home: Leeds"
    ]


def test_a_reply_about_the_other_speakers_life_is_no_fact_about_ones_own(memory):
    chat(
        memory,
        user("My dog is called Pickle", name="Nadia"),
        user("Pickle is a lovely dog, Nadia", name="Owen"),
    )
    assert {each.speaker for each in facts(memory)} == {"Nadia"}


def test_an_episode_is_marked_when_a_fact_from_it_gets_a_new_value_under_its_key(memory):
    said = memory.remember("I work at Fenwick", kind="episodic")
    memory.remember("Employer: Fenwick", key="employer", sources=[said])
    new = memory.remember("Employer: Norvale", key="employer")
    memory.settle()
    assert [(hit.id, hit.outdated) for hit in memory.recall("Where do I work?")] == [
        (new.id, False),
        (said.id, True),
    ]


def test_a_turn_replaces_a_fact_that_was_remembered(memory):
    old = memory.remember("User lives in Leeds.", at=START.replace(year=2025))
    chat(memory, "we moved to Ghent last week")
    assert memory.get(old).status == "closed"


def test_a_fact_names_the_question_only_where_it_took_words_from_it(memory):
    *_, answer = chat(memory, assistant("Which town do you live in?"), "Leeds")
    assert [(each.text, each.sources) for each in facts(memory)] == [("User's home: Leeds", [answer.id])]


def test_a_summary_names_its_speakers_and_is_marked_with_the_turns_that_it_quotes(memory):
    chat(memory, *MOVE, "I bought a red kettle for the kitchen", dated=False)
    memory.observe(
        [user(text, at=START) for text in ("I work at Fenwick", "My sister keeps bees", "I row on Sundays")]
    )
    memory.observe([user("started my new job at Oriel today")])
    memory.settle()
    memory.maintain()
    (summary,) = (each for each in memory.list() if each.strategy and "Fenwick\n" in each.text)
    assert summary.outdated and "user: I work at Fenwick" in summary.text


def test_the_end_of_a_long_turn_and_of_a_long_query_are_found_by_meaning(memory):
    (long, *_) = chat(
        memory,
        FILLER * 220 + "Oh, and the spare key is under the blue flowerpot.",
        "I have two cats",
        "the committee meets in the annex",
        "penicillin gives me a rash",
    )
    (hit,) = memory.recall("how do I get in if I am locked out?", k=1)
    assert "flowerpot" in hit.text and hit.sources == [long.id] and len(hit.text) < 1_000
    assert "penicillin" in memory.recall(FILLER * 30 + "Which antibiotic must I avoid?", k=1)[0].text
    found = memory.find("spare key", k=50)
    assert long.id in [each.id for each in found[:3]]
    assert PASSAGE not in {each.strategy for each in (*memory.list(), *found)}


def test_a_turn_that_is_retracted_while_it_is_read_gives_facts_only_after_an_undo(install, monkeypatch):
    own = install()
    memory, tag, held = own.scope(), own.rt.tagger.tag, []
    (turn,) = memory.observe([user("I live in Leeds")])

    def retract_then_tag(*arguments):
        held.append(memory.retract(turn, undo_window="1h"))
        return tag(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(own.rt.tagger, "tag", retract_then_tag)
        extraction.extract(own.rt, UUID(memory.id), UUID(turn.id))
    assert own.rows("SELECT count(*) FROM memory") == [(1,)]

    own.start_worker()
    held[0].undo()
    memory.settle()
    assert [each.text for each in facts(memory)] == ["User's home: Leeds"]
