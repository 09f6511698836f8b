"""What can be asked of `retract`, and what comes back."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

import ebbtide
from tests.retraction.rig import readable
from tests.support.installation import WAIT_S, eventually


def versions(memory, *cities):
    return [
        memory.remember(
            f"Lives in {city}", key="home", at=datetime(2020 + year, 1, 1, tzinfo=UTC), detect=False
        )
        for year, city in enumerate(cities)
    ]


def test_a_key_takes_every_version_and_what_came_from_any(memory):
    homes = versions(memory, "Paris", "Berlin", "Rome")
    derived = memory.remember("Speaks some French", sources=[homes[0]], detect=False)
    job = memory.remember("Works as a cooper", key="job", detect=False)
    memory.forget(homes[1])

    receipt = memory.retract(key="home").wait(WAIT_S)

    assert receipt.erased == [each.id for each in (*homes, derived)]
    assert list(memory.list()) == [job]


def test_duplicates_go_with_their_target(memory):
    twins = [memory.remember("Is allergic to walnuts", detect=False) for _ in range(2)]

    assert memory.retract(twins[1]).wait(WAIT_S).targets == [each.id for each in twins]


def test_a_dry_run_gives_the_plan_and_look_alikes_and_changes_nothing(rig, scene):
    copy = scene.memory.remember("Really hates routine", kind="episodic")
    scene.memory.settle(WAIT_S)
    before = rig.stores(scene)

    dry = scene.memory.retract(scene.said, dry_run=True, ref="dry-1")

    plan = dry.plan
    assert (plan.targets, set(plan.descendants)) == ([scene.said.id], scene.doomed - {scene.said.id})
    assert (plan.descendant_count, plan.mixed, plan.cache_entries, dry.state) == (3, 1, 1, "planned")
    assert [each.id for each in dry.lookalikes] == [copy.id]
    assert scene.memory.retract_all(dry_run=True).plan.target_count == 6
    assert rig.stores(scene) == before
    assert readable(scene) >= scene.doomed
    assert list(rig.client.retractions(ref="dry-1")) == []
    for verb in (dry.wait, dry.undo, dry.retry):
        with pytest.raises(ebbtide.Refused, match="dry run"):
            verb()

    real = scene.memory.retract(scene.said)
    assert (real.plan, real.wait(WAIT_S).lookalikes) == (plan, [copy.id])
    assert [each.id for each in real.lookalikes] == [copy.id]


def test_another_client_finds_a_retraction_and_its_receipt_later(shared, memory):
    ref = f"T-{uuid4().hex[:8]}"
    retraction = memory.retract(memory.remember("The token is hunter2"), reason="secret", ref=ref)
    receipt = retraction.wait(WAIT_S)
    later = shared.new_client()

    found = later.retraction(retraction.id)

    assert (found.plan, found.ref, found.wait(0)) == (retraction.plan, ref, receipt)
    assert (receipt.reason, receipt.ref) == ("secret", ref)
    assert [each.id for each in later.retractions(ref=ref, state="completed")] == [retraction.id]
    assert list(later.retractions(ref=ref, state="undone")) == []
    with pytest.raises(ebbtide.NotFound):
        later.retraction(uuid4())


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"id_or_ids": []}, ebbtide.InvalidInput),
        ({"reason": "boredom"}, ebbtide.InvalidInput),
        ({"undo_window": timedelta(seconds=-1)}, ebbtide.InvalidInput),
        ({"ref": "x" * 10_000}, ebbtide.InvalidInput),
        ({"key": "no such key"}, ebbtide.NotFound),
        ({"id_or_ids": str(uuid4())}, ebbtide.NotFound),
    ],
)
def test_a_bad_request_hides_nothing(memory, arguments, error):
    note = memory.remember("Still here", kind="episodic")

    with pytest.raises(error):
        memory.retract(**{"id_or_ids": note} | arguments)

    assert memory.get(note).text == "Still here"


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_constraint_is_hidden_at_once_and_erased_only_on_approval(memory, decision):
    rule = memory.remember("Never book flights", kind="constraint", detect=False)
    retraction = memory.retract(rule)
    eventually(lambda: "commit" in {row.activity for row in memory.audit()})
    assert (retraction.state, memory.why(rule).existence) == ("awaiting_approval", "held")
    assert "flights" not in memory.recall("flights").as_prompt()
    [proposal] = memory.proposals()

    getattr(memory, decision)(proposal)
    memory.settle(WAIT_S)

    expected = {"approve": ("completed", "erased"), "reject": ("undone", "live")}[decision]
    assert (retraction.state, memory.why(rule).existence) == expected
    assert memory.proposals() == []


def window(memory, version):
    now = memory.get(version)
    return now.status, now.valid_to and now.valid_to.year, now.superseded_by


@pytest.mark.parametrize(("reason", "until"), [("privacy", 2021), ("secret", 2021), ("incorrect", 2022)])
def test_erasing_a_middle_version_splices_the_chain(memory, reason, until):
    paris, berlin, rome = versions(memory, "Paris", "Berlin", "Rome")

    memory.retract(berlin, reason=reason).wait(WAIT_S)

    assert window(memory, paris) == ("closed", until, rome.id)
    assert [each.id for each in memory.history(berlin)] == [paris.id, rome.id]


@pytest.mark.parametrize(
    ("reasons", "expected"),
    [
        (["privacy", "privacy"], ("closed", 2021, None)),
        (["incorrect", "incorrect"], ("active", None, None)),
        # The move to Berlin did happen, whatever became of its record.
        (["privacy", "incorrect"], ("closed", 2021, None)),
    ],
)
def test_a_version_reopens_only_if_all_that_followed_was_incorrect(memory, reasons, expected):
    paris, *later = versions(memory, "Paris", "Berlin", "Rome")

    for version, reason in zip(later, reasons, strict=True):
        memory.retract(version, reason=reason).wait(WAIT_S)

    assert window(memory, paris) == expected
