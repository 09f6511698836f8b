import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from ebbtide.core.nightly import composing
from tests.nightly.support import REMARKS, night, say, summaries
from tests.support.installation import WAIT_S

COOKING = [
    "Cooked a mushroom risotto for dinner",
    "The risotto recipe needs more parmesan and butter",
    "Baked garlic bread to go with the pasta dinner",
    "Cooked a tomato sauce with garlic for the pasta",
]
OUTAGE = [
    "The Postgres database server ran out of disk",
    "Restarted the Postgres database replica",
    "Database queries on the Postgres server were slow",
    "Added an index to the Postgres database table",
]


def test_todays_episodes_become_one_recallable_summary_that_cites_each_sentence(memory):
    said = say(memory, REMARKS)

    assert memory.maintain().reasons == {"summarized": {"day": 1}}

    [summary] = summaries(memory)
    assert (summary.kind, summary.sources) == ("episodic", [each.id for each in said])
    assert summary.metadata["sentences"] == [{"text": each.text, "sources": [each.id]} for each in said]
    assert summary.id in [hit.id for hit in memory.find("stable work, the cello and a greyhound")]


def test_sessions_days_and_topics_are_summarized_apart(memory, clock):
    chat = say(memory, REMARKS, session="chat")
    yesterday = say(memory, REMARKS[:2], at=clock.now - timedelta(days=1))
    mixed = say(memory, [text for pair in zip(COOKING, OUTAGE, strict=True) for text in pair])

    night(memory)

    expected = [chat, yesterday, mixed[::2], mixed[1::2]]
    assert sorted(each.sources for each in summaries(memory)) == sorted(
        [each.id for each in part] for part in expected
    )


def test_a_long_day_is_covered_once_by_short_summaries(memory):
    said = say(memory, [f"Parcel {number} left the depot in van {number % 7}" for number in range(130)])

    night(memory)

    found = summaries(memory)
    assert sorted(source for each in found for source in each.sources) == sorted(each.id for each in said)
    assert all(len(each.sources) <= 40 and len(each.metadata["sentences"]) <= 8 for each in found)


def test_a_late_episode_joins_its_days_summary_and_a_lone_one_waits_for_company(memory, clock):
    day = clock.now
    first = say(memory, REMARKS[:1])
    assert not night(memory).changed
    second = say(memory, REMARKS[1:3])
    night(memory)
    [old] = summaries(memory)
    clock.advance(days=3)
    late = say(memory, REMARKS[3:], at=day)

    assert night(memory).reasons == {"summarized": {"late-episodes": 1}}

    [new] = summaries(memory)
    assert new.sources == [each.id for each in first + second + late]
    assert memory.get(old.id).superseded_by == new.id


def test_consolidating_ten_times_piles_up_no_summaries_of_summaries(memory, clock):
    said = say(memory, REMARKS)
    night(memory)
    [summary] = summaries(memory)

    for _ in range(9):
        say(memory, [summary.text], sources=[summary])
        assert not night(memory).changed
        clock.advance(hours=1)

    assert [each.sources for each in summaries(memory)] == [[each.id for each in said]]


def test_what_has_a_lifetime_is_not_copied_into_a_summary(memory):
    say(memory, REMARKS)
    say(memory, ["The door code is 4417 tonight"], ttl=timedelta(hours=1))

    night(memory)

    assert "4417" not in summaries(memory)[0].text


def test_retracting_a_turn_brings_the_summary_back_without_it(memory):
    said = say(memory, REMARKS)
    night(memory)

    memory.retract(said[0]).wait()

    [summary] = summaries(memory)
    assert summary.text.splitlines() == REMARKS[1:]
    assert REMARKS[0] not in str(summary.metadata)
    assert not night(memory).changed


def test_a_retracted_summary_is_not_written_again(memory):
    say(memory, REMARKS)
    night(memory)
    memory.retract(summaries(memory)).wait()
    say(memory, ["I sold my motorbike", "I bought a canoe"])

    night(memory)

    assert [each.text for each in summaries(memory)] == ["I sold my motorbike\nI bought a canoe"]


def test_a_retraction_while_the_summarizer_is_paused_leaves_no_trace_in_its_summary(memory, monkeypatch):
    has_read, go_on, compose = threading.Event(), threading.Event(), composing.summary

    def paused(rt, episodes):
        has_read.set()
        assert go_on.wait(WAIT_S)
        return compose(rt, episodes)

    monkeypatch.setattr(composing, "summary", paused)
    said = say(memory, REMARKS)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(memory.maintain)
        assert has_read.wait(WAIT_S)
        retraction = memory.retract(said[0])
        go_on.set()
        run.result()
    retraction.wait()

    assert [each.text.splitlines() for each in summaries(memory)] == [REMARKS[1:]]


def test_two_runs_at_once_publish_one_summary(memory, monkeypatch):
    both_have_read, compose = threading.Barrier(2), composing.summary

    def together(rt, episodes):
        both_have_read.wait(WAIT_S)
        return compose(rt, episodes)

    monkeypatch.setattr(composing, "summary", together)
    say(memory, REMARKS)
    with ThreadPoolExecutor(2) as pool:
        for run in [pool.submit(night, memory) for _ in range(2)]:
            run.result()

    assert len(list(memory.list())) == len(REMARKS) + 1


def test_a_finished_task_is_reduced_to_its_decisions_which_outlast_its_notes(memory, clock):
    task = memory.remember("Choose a queue for billing", kind="task", session="billing")
    memory.remember("Tried Kafka locally. We have not decided on retries.", kind="working", session="billing")
    note = memory.remember("Ran the load test. We decided to use SQS.", kind="working", sources=[task])
    assert not night(memory).changed
    memory.close(task)

    assert night(memory).reasons == {"summarized": {"task-finished": 1}}

    clock.advance(days=2)
    assert night(memory).reasons == {"deleted": {"expired": 2}}
    [decision] = memory.list(status="active")
    assert (decision.text, decision.sources) == ("We decided to use SQS.", [task.id, note.id])


def test_wordings_that_differ_in_filler_are_grouped_and_an_opposite_never_joins(memory):
    texts = ["Likes green", "User likes green.", "The user really likes green", "really likes green!"]
    likes = [memory.remember(text) for text in texts]
    others = [memory.remember(text) for text in ("Dislikes green", "Liked green", "Likes green tea")]

    night(memory)

    [group] = {memory.get(each.id).group for each in likes}
    assert group is not None
    assert [memory.get(each.id).group for each in others] == [None] * 3


def test_recalled_text_fed_back_100_times_takes_one_slot_and_gains_no_confidence(memory):
    fact = memory.remember("Prefers aisle seats")
    [hit] = memory.recall("which seat?", min_score=0)
    memory.remember_many([{"text": hit.text, "sources": [hit]}] * 100)

    night(memory)

    assert len(memory.recall("which seat?", min_score=0)) == 1
    assert {each.confidence for each in memory.list()} == {fact.confidence}
