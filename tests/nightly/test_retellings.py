"""A summary, fact or passage is served only as long as what it retells."""

from datetime import timedelta

import pytest

import ebbtide
from ebbtide.domain.strategies import EXCERPTS
from tests.nightly.support import night, reasons, say, summaries
from tests.support.facts import excerpt

HOUR = timedelta(hours=1)
SAID = ["My locker code at the gym is 4471", "I started learning the cello in March"]


def summarized(memory):
    episodes = say(memory, SAID)
    night(memory)
    [summary] = summaries(memory)
    return *episodes, summary


def served(memory):
    ids = {each.id for each in memory.list()}
    assert {hit.id for hit in memory.recall("locker code cello", k=20, depth="cold")} <= ids
    return ids


def test_a_summary_goes_with_a_forgotten_episode_and_returns_with_the_last(memory):
    code, cello, summary = summarized(memory)

    memory.forget(code)
    assert served(memory) == {cello.id}
    memory.forget(cello)
    with pytest.raises(ebbtide.Refused, match="Restore that"):
        memory.restore(summary)
    memory.restore(code)
    assert served(memory) == {code.id}
    memory.restore(cello)

    assert memory.get(summary) == summary
    assert reasons(memory, summary, "deleted") == ["source-forgotten"]


@pytest.mark.parametrize("swept", [False, True])
def test_a_summary_expires_with_an_episode_and_is_restored_with_it(memory, clock, swept):
    code, cello, summary = summarized(memory)
    memory.update(code, ttl=HOUR)
    assert memory.update(summary, ttl=9 * HOUR).expires_at == clock.now + HOUR

    clock.advance(hours=2)
    if swept:
        assert night(memory).reasons == {"deleted": {"expired": 2}}
        assert not night(memory).changed
    assert served(memory) == {cello.id}

    memory.restore(code)
    assert memory.get(summary).expires_at is None


def test_max_age_takes_a_summary_with_its_oldest_episode(memory, clock):
    say(memory, SAID[:1], at=clock.now - 5 * HOUR)
    [cello] = say(memory, SAID[1:])
    night(memory)
    memory.set_policy(max_age="2h")

    assert night(memory).reasons == {"deleted": {"max-age": 2}}
    assert served(memory) == {cello.id}


def test_a_summary_is_pruned_with_its_episode_and_waits_for_one_that_can_still_return(memory, clock):
    code, cello, summary = summarized(memory)
    memory.forget(code)
    clock.advance(days=20)
    memory.forget(cello)
    memory.restore(code)
    clock.advance(days=20)
    assert not night(memory).changed

    clock.advance(days=10)

    assert night(memory).reasons == {"pruned": {"forgotten": 1, "source-forgotten": 1}}
    assert memory.why(summary).existence == "erased"


def test_a_summary_stays_when_an_episode_that_it_does_not_quote_goes(memory):
    *_, chatter = say(memory, [*SAID, "Thanks!"])
    night(memory)
    [summary] = summaries(memory)
    assert chatter.id in summary.sources

    memory.forget(chatter)

    assert summaries(memory) == [summary]


def test_an_applications_summaries_follow_too_but_not_its_conclusions(memory):
    [code] = say(memory, SAID[:1])
    daily = memory.remember("Monday: code 4471", sources=[code], strategy="daily-summary")
    weekly = memory.remember("This week: code 4471", sources=[daily], strategy="weekly-summary")
    conclusion = memory.remember("Goes to a gym", sources=[code], strategy="profile")

    memory.forget(code)
    assert served(memory) == {conclusion.id}
    memory.restore(code)
    assert served(memory) == {code.id, daily.id, weekly.id, conclusion.id}


def test_a_summary_outlives_working_notes_and_cached_values(memory, clock):
    sources = [memory.remember("Tried the blue wire", kind="working"), memory.cache.set("wires", 3)]
    summary = memory.remember("The blue wire is live", sources=sources, strategy="summary")

    clock.advance(days=1)

    assert served(memory) == {summary.id}


@pytest.mark.parametrize("strategy", EXCERPTS)
@pytest.mark.parametrize("how", ["forgotten", "expired"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_an_excerpt_goes_and_returns_with_its_turn(memory, clock, strategy, how, when):
    [turn] = say(memory, SAID[:1], ttl=HOUR if how == "expired" else None)

    def leave():
        memory.forget(turn) if how == "forgotten" else clock.advance(hours=2)

    if when == "before":
        leave()
    drawn = excerpt(memory, "Locker code 4471", turn, strategy=strategy)
    if when == "after":
        leave()

    assert served(memory) == set()
    with pytest.raises(ebbtide.NotFound):
        memory.get(drawn)
    memory.restore(turn)
    assert [memory.get(each).text for each in (turn, drawn)] == [turn.text, drawn.text]


@pytest.mark.parametrize("first", ["fact", "turn"])
def test_a_forgotten_fact_leaves_its_turn_and_does_not_return_with_it(memory, first):
    [turn] = say(memory, SAID[:1])
    fact = excerpt(memory, "Locker code 4471", turn)

    if first == "fact":
        memory.forget(fact)
        assert served(memory) == {turn.id}
    memory.forget(turn)
    memory.forget(fact)
    memory.restore(turn)

    assert served(memory) == {turn.id}
    assert memory.restore(fact).deleted_at is None


def test_a_fact_that_two_turns_state_stays_while_one_of_them_does(memory):
    turns = say(memory, ["My code is 4471", "As I said, 4471"])
    facts = [excerpt(memory, "Locker code 4471", each) for each in turns]

    memory.forget(turns[0])
    memory.forget(facts[1])
    memory.restore(facts[1])

    assert served(memory) == {turns[1].id, facts[1].id}
