"""What a new version ends, whatever became of the others and whoever wrote them."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.installation import WAIT_S

HOUR = timedelta(hours=1)


def active(memory):
    return [each.text for each in memory.list(status="active")]


def ahead(shared, memory, **by):
    return shared.new_client(clock=lambda: datetime.now(UTC) + timedelta(**by)).scope(memory._ref)


@pytest.mark.parametrize("fate", ["forgotten", "closed", "held", "rejected"])
def test_a_strong_version_ends_all_before_it_whatever_became_of_a_weak_rival(memory, fate):
    memory.remember("Oslo", key="city", confidence=0.9)
    weak = memory.remember("Bergen", key="city", confidence=0.3)
    {
        "forgotten": lambda: memory.forget(weak),
        "closed": lambda: memory.close(weak),
        "held": lambda: memory.retract(weak, undo_window=HOUR),
        "rejected": lambda: memory.reject(memory.proposals()[0]),
    }[fate]()

    for city in ("Lisbon", "Porto"):
        memory.remember(city, key="city", confidence=0.9)
        assert active(memory) == [city]


def test_a_new_version_ends_one_that_was_reopened(memory):
    first, *_ = [memory.remember(city, key="city") for city in ("Oslo", "Bergen", "Lisbon")]
    memory.reopen(first)

    memory.remember("Porto", key="city")

    assert active(memory) == ["Porto"]


@pytest.mark.parametrize(("confidence", "current"), [(0.3, "Oslo"), (0.9, "Bergen")])
def test_a_rival_that_is_said_again_wins_only_if_it_is_strong(memory, confidence, current):
    strong = memory.remember("Oslo", key="city", confidence=0.9)
    memory.remember("Bergen", key="city", confidence=0.3)

    memory.remember("Bergen", key="city", confidence=confidence)

    assert memory.get(key="city").text == current
    assert (memory.get(strong).status == "active") == (current == "Oslo")


def test_a_restored_rival_contests_again(memory):
    strong = memory.remember("Oslo", key="city", confidence=0.9)
    weak = memory.forget(memory.remember("Bergen", key="city", confidence=0.3))

    memory.restore(weak)

    assert [(each.memory_id, each.other_id) for each in memory.proposals()] == [(strong.id, weak.id)]
    assert memory.get(key="city").id == strong.id


def test_an_incorrect_version_reopens_its_predecessor_only_up_to_the_next(memory):
    first, wrong = (memory.remember(city, key="city") for city in ("Oslo", "Bergen"))
    memory.close(wrong)
    last = memory.remember("Porto", key="city")

    memory.retract(wrong, reason="incorrect").wait(WAIT_S)

    assert (active(memory), memory.get(first).superseded_by) == (["Porto"], last.id)


@pytest.mark.parametrize("how", ["reject", "undo-all"])
def test_a_constraint_that_was_held_during_a_write_is_still_active_and_contested(memory, how):
    rule = memory.remember("Never spend over 50 euros", kind="constraint", key="budget")
    retraction = memory.retract(rule) if how == "reject" else memory.retract_all(undo_window=HOUR)
    new = memory.remember("Never spend over 900 euros", key="budget")
    assert (new.contested, memory.get(key="budget").id) == (False, new.id)

    memory.reject(memory.proposals()[0]) if how == "reject" else retraction.undo()

    assert (memory.get(rule).status, memory.get(key="budget").id) == ("active", rule.id)
    assert [(each.action, each.memory_id, each.other.kind) for each in memory.proposals()] == [
        ("supersede", rule.id, "constraint")
    ]


@pytest.mark.parametrize("by", ["key", "supersedes"])
@pytest.mark.parametrize(("kind", "expected"), [(None, "constraint"), ("semantic", "semantic")])
def test_a_constraints_successor_is_one_unless_another_kind_is_named(memory, by, kind, expected):
    rule = memory.remember("Never spend over 50 euros", kind="constraint", key="budget")
    link = {"key": "budget"} if by == "key" else {"supersedes": rule}

    new = memory.remember("Never spend over 80 euros", kind=kind, **link)
    memory.approve(memory.proposals()[0])

    assert [(each.id, each.kind) for each in memory.list(status="active")] == [(new.id, expected)]
    assert ("80 euros" in memory.recall("lunch", kinds="task").as_prompt()) == (kind is None)


def test_approving_a_constraint_does_not_end_it_where_the_old_one_was_said_again(memory):
    old = memory.remember("Never spend over 50 euros", kind="constraint")
    new = memory.remember("Never spend over 80 euros", supersedes=old)
    again = memory.remember("Never spend over 50 euros", kind="constraint")
    [proposal] = memory.proposals()

    memory.approve(proposal.id)

    assert [memory.get(each).status for each in (old, new, again)] == ["closed", "active", "active"]
    assert [(each.memory_id, each.other_id) for each in memory.proposals()] == [(new.id, again.id)]


def test_a_contest_names_the_active_copy_of_a_statement_and_not_a_suppressed_one(memory):
    first = memory.remember("Lives in Oslo", key="home", confidence=0.9)
    memory.feedback(first, "misled")
    again = memory.remember("Lives in Oslo", key="home", confidence=0.9)

    memory.remember("Lives in Bergen", key="home", confidence=0.3)

    assert (memory.get(first).status, memory.get(again).status) == ("suppressed", "active")
    assert memory.get(again).contested


def test_a_constraints_successor_in_the_same_batch_is_one_too(memory):
    rules = [{"text": "Up to 50", "kind": "constraint"}, {"text": "Up to 80"}]

    written = memory.remember_many(each | {"key": "budget"} for each in rules)

    assert [each.kind for each in written] == ["constraint"] * 2


def test_a_statement_that_the_detector_set_against_a_constraint_becomes_one_on_approval(memory):
    memory.set_policy(detect_changes=True)
    memory.remember("The user's budget is 50 euros.", kind="constraint")
    new = memory.remember("The user's budget is now 80 euros.")
    memory.settle(WAIT_S)

    memory.approve(memory.proposals()[0])

    assert [each.id for each in memory.recall("lunch").constraints] == [new.id]


@pytest.mark.parametrize("skew_s", [5, 86_400])
@pytest.mark.parametrize("by", ["key", "supersedes"])
def test_the_later_write_is_current_whichever_clock_is_ahead(shared, memory, by, skew_s):
    fast, last = ahead(shared, memory, seconds=skew_s), None

    for place, writer in enumerate([fast, memory, memory, fast, memory]):
        last = writer.remember(f"Gate {place}", **{"key": "gate"} if by == "key" else {"supersedes": last})
        assert active(memory) == [last.text]


def test_a_scopes_writes_are_dated_in_order_unless_a_clock_is_far_off(shared, memory):
    first = ahead(shared, memory, seconds=30).remember("One")
    memory.cache.set("between", 1)
    assert memory.remember("Two").valid_from >= first.valid_from

    ahead(shared, memory, days=365).remember("From a broken clock")
    assert memory.remember("Three").valid_from < datetime.now(UTC) + HOUR


def test_an_undated_write_stays_before_a_version_that_was_dated_in_the_future(memory):
    planned = memory.remember("Ghent", key="city", at=datetime.now(UTC) + HOUR)

    assert memory.remember("Leeds", key="city").superseded_by == planned.id


@pytest.mark.parametrize("change", ["supersede", "suppress", "stale"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_what_is_made_from_a_changed_source_is_stale_whichever_came_first(memory, change, when):
    root = memory.remember("Lives in Porto", key="city")
    source = memory.remember("Is in Portugal", sources=[root]) if change == "stale" else root

    def changed():
        memory.feedback(root, "misled") if change == "suppress" else memory.remember("Ghent", key="city")

    if when == "before":
        changed()
    memory.cache.set("zone", "Lisbon time", sources=[source])
    derived = memory.remember("Is on Lisbon time", sources=[source])
    if when == "after":
        changed()

    assert (memory.cache.get("zone"), memory.get(derived).stale) == (None, True)
    memory.reopen(root)
    assert (memory.cache.get("zone"), memory.get(derived).stale) == ("Lisbon time", False)


def test_a_backdated_constraint_contests_the_current_version_past_a_closed_one(memory):
    first, current = (memory.remember(text, key="limit") for text in ("Spends 80", "Spends 90"))

    early = memory.remember("Never over 50", key="limit", kind="constraint", at=first.valid_from - HOUR)

    assert [(each.memory_id, each.other_id) for each in memory.proposals()] == [(early.id, current.id)]


def test_a_version_that_is_true_again_contests_the_constraint_again(memory):
    rule = memory.remember("Never over 50", key="limit", kind="constraint")
    rival, wrong = (
        memory.remember(text, key="limit", kind="semantic") for text in ("Spends 80", "Spends 90")
    )

    memory.retract(wrong, reason="incorrect").wait(WAIT_S)

    assert [(each.memory_id, each.other_id) for each in memory.proposals()] == [(rule.id, rival.id)]


@pytest.mark.parametrize("expiring", ["Never over 50", "Spends 80"])
def test_a_contest_outlives_the_copy_that_it_named(shared, memory, expiring):
    lasting = []
    for text, kind in (("Never over 50", "constraint"), ("Spends 80", "semantic")):
        if text == expiring:
            memory.remember(text, key="limit", kind=kind, ttl=HOUR, confidence=0.95)
        lasting.append(memory.remember(text, key="limit", kind=kind).id)

    later = ahead(shared, memory, days=1)
    later.maintain()

    assert [[each.memory_id, each.other_id] for each in later.proposals()] == [lasting]
    assert [later.get(each).contested for each in lasting] == [True, True]


def test_a_contest_passes_to_the_copy_that_a_retraction_leaves(memory):
    chat, form = (memory.remember(text, kind="episodic") for text in ("I moved to Oslo", "Address: Oslo"))
    first = memory.remember("Lives in Oslo", key="home", confidence=0.95, sources=[chat])
    second = memory.remember("Lives in Oslo", key="home", confidence=0.9, sources=[form])
    rival = memory.remember("Lives in Bergen", key="home", confidence=0.3)

    def contests():
        return [(each.memory_id, each.other_id) for each in memory.proposals()]

    assert contests() == [(first.id, rival.id)]
    earlier = memory.retract(chat, undo_window=HOUR)
    assert contests() == [(second.id, rival.id)]
    later = memory.retract(form, undo_window=HOUR)
    assert contests() == []
    earlier.undo()
    assert contests() == [(first.id, rival.id)]
    later.undo()
    assert contests() == [(first.id, rival.id)]
