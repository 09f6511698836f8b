"""A retraction reaches every copy of what it names, and no constraint without approval."""

from datetime import UTC, datetime, timedelta

import pytest

import ebbtide
from ebbtide.domain.strategies import FACT, PASSAGE
from tests.nightly.support import night
from tests.support.facts import excerpt
from tests.support.installation import WAIT_S

pytestmark = pytest.mark.slow

HOUR = timedelta(hours=1)


@pytest.fixture
def memory(rig):
    scope = rig.scope()
    scope.set_policy(detect_changes=False)
    return scope


def left(memory):
    return {each.id for each in memory.list()}


@pytest.mark.parametrize(
    "quote",
    [{"key": "near-Elm-Street"}, {"metadata": {"quote": "Elm Street"}}, {"environment": "Elm Street"}],
)
def test_a_quote_that_regeneration_handed_on_goes_with_its_source(memory, quote):
    first = memory.remember("Lives on Elm Street", key="home")
    memory.remember("Profile", sources=[first], strategy="join", **quote)
    for street in ("Oak", "Ash"):
        latest = memory.remember(f"Lives on {street} Road", key="home")
        memory.settle(WAIT_S)
    [profile] = [each for each in memory.list(status="active") if each.strategy]
    assert ("Elm" in repr(profile), profile.sources, profile.stale) == (True, [latest.id], False)

    retraction = memory.retract(first)

    assert "Elm" not in repr(list(memory.list()))
    again = memory.get(retraction.wait(WAIT_S).regenerated[profile.id])
    assert (again.text, again.sources) == (latest.text, [latest.id])
    assert "Elm" not in repr(list(memory.list()))


def test_a_conclusion_that_took_nothing_over_does_not_go_with_its_former_source(memory):
    first = memory.remember("Lives on Elm Street", key="home")
    old = memory.remember("Profile", sources=[first], strategy="join")
    memory.remember("Lives on Oak Road", key="home")
    memory.settle(WAIT_S)

    assert memory.retract(first, dry_run=True).plan.descendants == [old.id]


def test_a_conclusion_from_a_source_that_was_already_replaced_is_written_again(memory):
    first, second = (memory.remember(f"Lives in {city}", key="home") for city in ("Porto", "Ghent"))

    memory.remember("Profile: Porto", key="profile", sources=[first], strategy="join")
    memory.settle(WAIT_S)

    assert (memory.get(key="profile").text, memory.get(key="profile").sources) == (second.text, [second.id])


@pytest.mark.parametrize("pruned", ["first", "last", "closed by hand", "without series"])
def test_a_key_reaches_what_came_from_a_pruned_version(rig, memory, pruned):
    memory.set_policy(recovery_window="0s")
    first = memory.remember("Lives in Porto", key="home")
    if pruned == "closed by hand":
        memory.close(first)
    last = memory.remember("Lives in Ghent", key="home")
    source = last if pruned == "last" else first
    memory.remember("Likes rivers", sources=[source])
    bystander = memory.remember("Works as a cooper", key="job")
    memory.forget(source)
    assert night(memory).counts["pruned"] == 1
    if pruned == "without series":
        rig.rows("UPDATE memory SET series = NULL WHERE id = %(id)s", id=source.id)

    memory.retract(key="home").wait(WAIT_S)

    assert left(memory) == {bystander.id}


@pytest.mark.parametrize("reason", ["privacy", "incorrect"])
@pytest.mark.parametrize("absence", ["forgotten", "expired", "held"])
@pytest.mark.parametrize("key", [None, "allergy"])
def test_a_twin_that_was_away_when_it_was_said_again_goes_too(rig, memory, absence, reason, key):
    first = memory.remember("Is allergic to walnuts", key=key, ttl=HOUR if absence == "expired" else None)
    derived = memory.remember("Avoid pesto", sources=[first])
    if absence == "forgotten":
        memory.forget(first)
    elif absence == "expired":
        memory = rig.new_client(clock=lambda: datetime.now(UTC) + 2 * HOUR).scope(memory._ref)
    held = absence == "held" and memory.retract(first, undo_window=HOUR)
    again = memory.remember("Is allergic to walnuts", key=key)
    if held:
        held.undo()

    plan = memory.retract(again, reason=reason, dry_run=True).plan

    assert (plan.targets, plan.descendants) == ([first.id, again.id], [derived.id])


@pytest.mark.parametrize(("reason", "both"), [("privacy", True), ("incorrect", False)])
def test_what_was_true_before_is_as_private_but_not_as_incorrect(memory, reason, both):
    first, _, again = (memory.remember(f"Lives in {city}", key="home") for city in ("Oslo", "Rome", "Oslo"))

    assert memory.retract(again, reason=reason).wait(WAIT_S).erased == [first.id] * both + [again.id]


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_derived_constraint_waits_for_approval(memory, decision):
    said = memory.remember("I am allergic to walnuts", kind="episodic")
    fact = memory.remember("Is allergic to walnuts", sources=[said])
    rule = memory.remember("Never order walnuts", kind="constraint", sources=[fact])

    retraction = memory.retract(said)

    assert (retraction.plan.needs_approval, retraction.state, left(memory)) == (
        True,
        "awaiting_approval",
        set(),
    )
    [proposal] = memory.proposals()
    assert (proposal.action, proposal.memory_id) == ("retract", rule.id)
    getattr(memory, decision)(proposal)
    memory.settle(WAIT_S)
    assert memory.why(rule).existence == {"approve": "erased", "reject": "live"}[decision]


@pytest.mark.parametrize(
    ("strategy", "reason", "takes_turn"),
    [
        (FACT, "privacy", True),
        (FACT, "secret", True),
        (FACT, "incorrect", False),
        (PASSAGE, "incorrect", True),
    ],
)
def test_an_excerpt_takes_its_turn_unless_it_is_an_incorrect_fact(memory, strategy, reason, takes_turn):
    earlier = memory.remember("Where do you live?", kind="episodic")
    turn = memory.remember("In Ghent, with Pepper", kind="episodic")
    home = excerpt(memory, "Lives in Ghent", turn, earlier, strategy=strategy)
    pet = excerpt(memory, "Has a dog, Pepper", turn)

    retraction = memory.retract(home, reason=reason)

    assert retraction.plan.targets == [turn.id] * takes_turn + [home.id]
    retraction.wait(WAIT_S)
    assert left(memory) == ({earlier.id} if takes_turn else {earlier.id, turn.id, pet.id})


@pytest.mark.parametrize("reason", ["privacy", "incorrect"])
def test_a_fact_with_a_source_left_just_goes(memory, reason):
    earlier, turn = (memory.remember(text, kind="episodic") for text in ("Still in Ghent?", "Yes, I am"))
    fact = excerpt(memory, "Lives in Ghent", turn, earlier)

    retraction = memory.retract(earlier, reason=reason)

    receipt = retraction.wait(WAIT_S)
    assert (retraction.plan.mixed, receipt.erased, receipt.regenerated) == (0, [earlier.id, fact.id], {})
    assert (left(memory), memory.proposals()) == ({turn.id}, [])
    with pytest.raises(ebbtide.NotFound):
        memory.get(fact)


def test_a_pruned_twin_still_leads_to_what_came_from_it(memory):
    memory.set_policy(recovery_window="0s")
    first = memory.remember("Is allergic to walnuts", confidence=0.9)
    memory.remember("Avoid pesto", sources=[first])
    memory.forget(first)
    again = memory.remember("Is allergic to walnuts", confidence=0.4)
    memory.forget(first)
    assert (night(memory).counts["pruned"], memory.get(again).confidence) == (1, 0.4)

    memory.retract(again).wait(WAIT_S)

    assert left(memory) == set()


def test_no_note_is_kept_of_a_decision_about_what_is_already_erased(rig, memory):
    rules = [memory.remember(text, kind="constraint") for text in ("Never fly", "Never sail")]
    one, both = memory.retract(rules[0]), memory.retract(rules)
    waiting = {each.detail["retraction"]: each for each in memory.proposals()}
    memory.approve(waiting[one.id])
    one.wait(WAIT_S)

    decided = memory.approve(waiting[both.id], reason="It said never fly")

    both.wait(WAIT_S)
    assert rig.rows("SELECT note FROM proposal_note WHERE proposal_id = %(id)s", id=decided.id) == [(None,)]
