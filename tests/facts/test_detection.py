"""Change detection through the client, with the shipped model."""

from datetime import UTC, datetime, timedelta
from itertools import permutations
from uuid import UUID

import pytest

from ebbtide.core.facts import detection

PORTO, LEEDS, OSLO = (f"User lives in {city}." for city in ("Porto", "Leeds", "Oslo"))


def year(number):
    return datetime(2020 + number, 1, 1, tzinfo=UTC)


def say(memory, *statements):
    """Write texts or dicts in one batch, and read them back once they are examined."""
    written = memory.remember_many({"text": s} if isinstance(s, str) else s for s in statements)
    memory.settle()
    return [memory.get(each.id) for each in written]


def active(memory):
    return [each.text for each in memory.list(status="active")]


@pytest.mark.parametrize("one_by_one", [True, False])
def test_the_last_of_four_employers_is_the_only_active_one(memory, one_by_one):
    jobs = ["I work at Fenwick", "I now work at Oriel", "I've joined Tessellate", "I'm back at Fenwick"]
    for batch in [[job] for job in jobs] if one_by_one else [jobs]:
        say(memory, *batch)
    assert active(memory) == jobs[-1:]


def test_facts_that_only_share_a_word_both_stay_active(memory):
    both = say(memory, "Noor uses Postgres", "Postgres uses a write-ahead log")
    assert [(each.status, each.contested, each.group) for each in both] == [("active", False, None)] * 2


def test_four_wordings_of_a_liking_are_grouped_and_its_opposite_never_joins(memory):
    *likes, dislike = say(
        memory,
        "User likes green",
        "The user is fond of green",
        "Green is a colour the user likes",
        "User likes the colour green",
        "User dislikes green",
    )
    assert likes[0].group is not None
    assert {each.group for each in likes} == {likes[0].group}
    assert dislike.group is None
    assert active(memory) == [dislike.text]


def test_retracting_a_fact_spares_a_statement_that_adds_to_it(memory):
    fact, longer = say(memory, "User has a dog", "User has a dog and a parrot")
    memory.retract(fact.id).wait()
    assert active(memory) == [longer.text]


def test_why_shows_the_score_the_threshold_and_the_model(memory, shared):
    old, new = say(memory, PORTO, LEEDS)
    assert (old.superseded_by, old.valid_to) == (new.id, new.valid_from)
    (closed,) = [event for event in memory.why(old.id).events if event.action == "closed"]
    assert closed.reason == "detector"
    assert closed.detail["score"] >= closed.detail["threshold"] == shared.rt.detector.thresholds.close
    assert closed.detail["model"] == shared.rt.detector.version


@pytest.mark.parametrize("last", [OSLO, PORTO, "The user lives in Porto."])
def test_backfills_in_any_order_give_the_same_windows(shared, last):
    versions = [{"text": text, "at": year(n)} for n, text in enumerate([PORTO, LEEDS, last])]
    scopes = {order: shared.scope() for order in permutations(range(3))}
    for order, memory in scopes.items():
        memory.remember_many(versions[n] for n in order)
    for order, memory in scopes.items():
        memory.settle()
        windows = sorted((each.valid_from, each.valid_to) for each in memory.list())
        assert windows == [(year(0), year(1)), (year(1), year(2)), (year(2), None)], order


def test_a_backfilled_rewording_ends_with_the_fact_that_it_repeats(memory):
    first, _ = say(memory, {"text": PORTO, "at": year(0)}, {"text": LEEDS, "at": year(2)})
    (again,) = say(memory, {"text": "The user lives in Porto.", "at": year(1)})
    assert again.valid_to == year(2)
    assert again.group == memory.get(first.id).group is not None


def test_a_change_is_found_behind_a_crowd_of_nearer_episodes(memory):
    episodes = [{"text": f"User lives in Leeds. ({n})", "kind": "episodic"} for n in range(40)]
    old, *others = say(memory, PORTO, *episodes, LEEDS)
    assert old.status == "closed"
    assert {each.status for each in others} == {"active"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"kind": "episodic"}, {"kind": "episodic"}),
        ({"key": "home"}, {"key": "second-home"}),
        ({"kind": "procedural", "environment": "a"}, {"kind": "procedural", "environment": "b"}),
        ({}, {"detect": False}),
    ],
)
def test_episodes_other_keys_other_environments_and_opted_out_writes_are_left_alone(memory, old, new):
    both = say(memory, {"text": PORTO, **old}, {"text": LEEDS, **new})
    assert [(each.status, each.contested) for each in both] == [("active", False)] * 2


@pytest.mark.parametrize(
    ("old", "new"),
    [({"kind": "constraint"}, {}), ({"key": "home"}, {}), ({"confidence": 0.9}, {"confidence": 0.3})],
)
def test_a_claim_without_the_authority_only_proposes(memory, old, new):
    old, new = say(memory, {"text": PORTO, **old}, {"text": LEEDS, **new})
    assert [(each.status, each.contested) for each in (old, new)] == [("active", True)] * 2
    assert [(each.memory_id, each.other_id) for each in memory.proposals()] == [(old.id, new.id)]


def test_a_conclusion_does_not_close_its_own_source(memory):
    (source,) = say(memory, PORTO)
    say(memory, {"text": LEEDS, "sources": [source.id]})
    assert active(memory) == [PORTO, LEEDS]


def test_text_in_another_language_is_never_closed(memory):
    texts = ["Ich wohne in Berlin.", "Ich wohne in Hamburg.", "我住在苏州", "我住在北京"]
    say(memory, *texts)
    assert active(memory) == texts


def test_a_rejected_change_does_not_return_when_it_is_said_again(memory):
    say(memory, {"text": PORTO, "key": "home"}, LEEDS, LEEDS)
    (proposal,) = memory.proposals()
    memory.reject(proposal.id)
    say(memory, LEEDS)
    assert list(memory.proposals()) == []


def test_a_retried_detection_does_not_undo_a_reopening(memory, shared):
    old, new = say(memory, PORTO, LEEDS)
    assert old.status == "closed"
    memory.reopen(old.id)
    (row,) = shared.rows("SELECT scope_id FROM memory WHERE id = %(id)s", id=new.id)
    detection.detect(shared.rt, row.scope_id, UUID(new.id))
    assert active(memory) == [PORTO, LEEDS]


def test_a_memory_retracted_while_the_model_runs_closes_nothing(memory, shared, monkeypatch):
    old, new = say(memory, PORTO, {"text": LEEDS, "detect": False})
    score, scored = shared.rt.detector.score, []

    def retract_then_score(pairs):
        if not scored:
            memory.retract(new.id, undo_window=timedelta(hours=1))
        scored.extend(scores := score(pairs))
        return scores

    monkeypatch.setattr(shared.rt.detector, "score", retract_then_score)
    (row,) = shared.rows("SELECT scope_id FROM memory WHERE id = %(id)s", id=new.id)
    detection.detect(shared.rt, row.scope_id, UUID(new.id))
    assert scored[0].replaces >= shared.rt.detector.thresholds.close
    assert memory.get(old.id).status == "active"


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("Lives in New York", "Lives in San Francisco", "closed"),
        ("User's girlfriend is Ines", "User is single", "closed"),
        ("User is going to Peru in May", "User is going to Malta in May instead", "closed"),
        ("300 day piano app streak, still can't play a scale", "she said 'ok' and hung up.", "active"),
    ],
)
def test_fragments_and_changes_that_share_no_word_are_found_and_chatter_is_not(memory, old, new, status):
    assert [each.status for each in say(memory, old, new)] == [status, "active"]


def test_two_speakers_statements_never_collide(memory):
    both = say(
        memory,
        {"text": "I live in Ghent", "speaker": "Mira"},
        {"text": "I live in Turin", "speaker": "Tomas"},
    )
    assert [(each.status, each.contested) for each in both] == [("active", False)] * 2
