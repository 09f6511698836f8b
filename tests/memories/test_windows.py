import os
import time
from datetime import UTC, datetime, timedelta, timezone
from itertools import permutations
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ebbtide
from tests.support.installation import WAIT_S


def day(number):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=number)


def windows(memory):
    text_of = {each.id: (each.text, each.valid_from) for each in memory.list()}
    return sorted(
        (each.valid_from, each.valid_to, each.status, text_of.get(each.superseded_by))
        for each in memory.list()
    )


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_three_dated_values_get_the_same_windows_in_any_order(memory, order):
    cities = ["Porto", "Ghent", "Turku"]
    for place in order:
        memory.remember(f"Lives in {cities[place]}", key="city", at=day(place * 10))

    assert windows(memory) == [
        (day(0), day(10), "closed", ("Lives in Ghent", day(10))),
        (day(10), day(20), "closed", ("Lives in Turku", day(20))),
        (day(20), None, "active", None),
    ]
    assert [each.text[9:] for each in memory.history(memory.get(key="city"))] == cities
    assert [hit.text for hit in memory.recall("where do they live", as_of=day(15))] == ["Lives in Ghent"]
    assert [hit.text for hit in memory.recall("where do they live")] == ["Lives in Turku"]


@settings(max_examples=40)
@given(values=st.lists(st.sampled_from("ABC"), min_size=2, max_size=7), data=st.data())
def test_a_value_is_true_until_a_different_one_in_any_order(shared, values, data):
    memory = shared.scope()
    for place in data.draw(st.permutations(range(len(values)))):
        memory.remember(values[place], key="slot", at=day(place), detect=False)

    ends = [
        next((at for at in range(i, len(values)) if values[at] != value), None)
        for i, value in enumerate(values)
    ]
    assert windows(memory) == [
        (day(i), None, "active", None)
        if end is None
        else (day(i), day(end), "closed", (values[end], day(end)))
        for i, end in enumerate(ends)
    ]


def test_supersedes_goes_by_event_time_and_fits_a_backfill_into_the_chain(memory):
    first = memory.remember("Junior", at=day(0))
    last = memory.remember("Lead", at=day(20), supersedes=first)

    middle = memory.remember("Senior", at=day(10), supersedes=last)

    assert [(each.id, each.valid_to) for each in memory.history(first)] == [
        (first.id, day(10)),
        (middle.id, day(20)),
        (last.id, None),
    ]


@pytest.fixture(params=["UTC", "Pacific/Kiritimati", "America/St_Johns"])
def machine_zone(request):
    os.putenv("TZ", request.param)
    time.tzset()
    yield request.param
    os.putenv("TZ", os.environ["TZ"])
    time.tzset()


def test_one_instant_in_three_offsets_orders_the_same_on_any_machine(memory, machine_zone):
    assert day(1).astimezone().utcoffset() == day(1).astimezone(ZoneInfo(machine_zone)).utcoffset()
    zones = [timezone(timedelta(hours=hours)) for hours in (14, -11, 5.5)]
    for minute, zone in enumerate(zones):
        memory.remember(
            f"Gate {minute}", key="gate", at=(day(1) + timedelta(minutes=minute)).astimezone(zone)
        )

    assert memory.get(key="gate").text == "Gate 2"
    for zone in zones:
        moment = (day(1) + timedelta(seconds=90)).astimezone(zone)
        assert [hit.text for hit in memory.recall("gate", as_of=moment)] == ["Gate 1"]


def test_close_keeps_the_text_and_reopen_takes_it_back(memory):
    fact = memory.remember("Rents a flat", at=day(0))

    closed = memory.close(fact, at=day(5))

    assert (closed.text, closed.status, closed.valid_to) == (fact.text, "closed", day(5))
    assert memory.recall("flat") == []
    with pytest.raises(ebbtide.InvalidInput, match="before the memory became true"):
        memory.close(fact, at=day(-1))
    assert memory.reopen(fact) == fact
    assert [hit.id for hit in memory.recall("flat")] == [fact.id]


def test_saying_a_fact_again_confirms_it_but_an_echo_does_not(memory):
    fact = memory.remember("Speaks Welsh", at=day(0))
    echo = memory.remember("Speaks Welsh", sources=[fact], at=day(1))
    assert (memory.get(fact).confidence, echo.confidence) == (fact.confidence, fact.confidence)

    memory.remember("speaks  Welsh.", at=day(9))

    assert memory.get(fact).confidence > fact.confidence
    assert memory.get(fact).confirmed_at == day(9)
    assert len(memory.recall("languages")) == 1


def test_the_same_event_on_another_day_is_another_event(memory):
    runs = [memory.remember("Went for a run", kind="episodic", at=day(number)) for number in (0, 1)]

    assert {hit.id for hit in memory.recall("run")} == {each.id for each in runs}
    assert memory.retract(runs[0], dry_run=True).plan.targets == [runs[0].id]


def test_a_weak_claim_contests_a_strong_one_until_a_newer_one_answers_both(memory):
    strong = memory.remember("Works at Oriel", key="employer", confidence=0.9, at=day(0))
    weak = memory.remember("Works at Fenwick", key="employer", confidence=0.3, at=day(1))

    assert [(each.status, each.contested) for each in memory.list()] == [("active", True)] * 2
    assert memory.get(key="employer").id == strong.id

    newest = memory.remember("Works at Tessellate", key="employer", at=day(2))
    assert [memory.get(each).superseded_by for each in (strong, weak)] == [newest.id] * 2
    assert memory.proposals() == []


def test_closing_a_source_makes_its_descendants_stale_until_it_is_reopened(memory):
    fact = memory.remember("Lives in Porto")
    child = memory.remember("Is on Lisbon time", sources=[fact])
    grandchild = memory.remember("Call before five", sources=[child])
    memory.cache.set("slot", "16:00", sources=[grandchild])

    memory.close(fact)
    assert (memory.get(grandchild).stale, memory.cache.get("slot")) == (True, None)

    memory.reopen(fact)
    assert (memory.get(grandchild).stale, memory.cache.get("slot")) == (False, "16:00")


def test_neither_a_finished_task_nor_a_replaced_source_makes_its_heir_stale(memory):
    task = memory.remember("Pick a database", kind="task")
    decision = memory.remember("We chose Postgres", sources=[task])
    revised = memory.remember("We chose Postgres 18", sources=[decision], supersedes=decision)

    memory.close(task)

    assert not any(memory.get(each).stale for each in (decision, revised))


def test_a_stale_conclusion_is_written_again_from_the_new_version(install):
    site = install()
    site.start_worker(ebbtide.Extensions(strategies={"echo": lambda found: f"Profile: {found[0].text}"}))
    memory = site.scope()
    memory.set_policy(detect_changes=False)
    fact = memory.remember("Lives in Porto", key="city")
    old = memory.remember("Profile: Lives in Porto", key="profile", sources=[fact], strategy="echo")

    moved = memory.remember("Lives in Ghent", key="city")
    memory.settle(WAIT_S)

    new = memory.get(key="profile")
    assert (new.text, new.sources, new.stale) == ("Profile: Lives in Ghent", [moved.id], False)
    assert memory.get(old).superseded_by == new.id
