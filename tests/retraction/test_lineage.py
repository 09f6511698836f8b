from datetime import timedelta

import pytest

import ebbtide
from tests.support.installation import WAIT_S


def test_retraction_takes_what_was_derived_and_leaves_bystanders(memory):
    said = memory.remember("I hate stable work", kind="episodic")
    derived = memory.remember("Values autonomy", kind="preference", sources=[said.id])
    entry = memory.cache.set("job", {"pick": "freelancing"}, sources=[derived])
    chat = memory.remember("We talked about freelancing", kind="episodic", sources=[entry])
    bystander = memory.remember("Has a dog called Biscuit")
    memory.settle(WAIT_S)
    assert memory.cache.get("job") == {"pick": "freelancing"}

    retraction = memory.retract(said.id, ref="T-1")

    assert [each.id for each in memory.list()] == [bystander.id]
    assert memory.cache.get("job") is None
    receipt = retraction.wait(WAIT_S)
    assert receipt.erased == [said.id, derived.id, entry.id, chat.id]
    assert {name: report.erased for name, report in receipt.stores.items()} == {
        "postgres": 4,
        "qdrant": 3,
        "cache": 1,
    }
    assert [node.existence for node in memory.lineage(said).descendants] == ["erased"] * 3
    assert memory.why(chat).events[-1].reason == "privacy"
    assert {row.activity for row in memory.audit()} >= {"evict", "commit", "erase", "verify", "issue-receipt"}


def mixed_conclusion(memory, **options):
    one = memory.remember("Turned down the bank's offer", kind="episodic")
    other = memory.remember("Asked about freelance rates", kind="episodic")
    return one, other, memory.remember("Is leaning towards freelancing", sources=[one, other], **options)


def test_a_mixed_conclusion_without_a_strategy_is_erased_and_proposed_again(memory):
    one, other, mixed = mixed_conclusion(memory)

    assert mixed.id in memory.retract(one).wait(WAIT_S).erased

    [proposal] = memory.proposals()
    assert (proposal.action, proposal.memory, proposal.detail["sources"]) == ("rederive", None, [other.id])


def test_a_mixed_conclusion_of_an_incorrect_source_is_kept_with_less_confidence(memory):
    one, _, mixed = mixed_conclusion(memory)

    retraction = memory.retract(one, reason="incorrect")

    assert retraction.plan.mixed == 1
    assert retraction.wait(WAIT_S).kept == [mixed.id]
    assert memory.get(mixed).confidence < mixed.confidence
    assert [(each.action, each.memory_id) for each in memory.proposals()] == [("review", mixed.id)]


def test_a_registered_strategy_writes_a_mixed_conclusion_again(install):
    site = install()
    site.start_worker(
        ebbtide.Extensions(strategies={"join@2": lambda found: " + ".join(each.text for each in found)})
    )
    memory = site.scope()
    one, other, mixed = mixed_conclusion(memory, strategy="join@1")

    again = memory.get(memory.retract(one).wait(WAIT_S).regenerated[mixed.id])

    assert (again.text, again.sources, again.strategy) == (other.text, [other.id], "join@2")
    assert again.confidence < mixed.confidence


def test_undo_within_the_window_brings_everything_back(memory):
    one, _, mixed = mixed_conclusion(memory)
    retraction = memory.retract(one, undo_window=timedelta(hours=1))
    with pytest.raises(ebbtide.Refused):
        memory.remember("Built on a held source", sources=[mixed])

    retraction.undo()
    memory.settle(WAIT_S)

    assert (memory.get(one), memory.get(mixed), retraction.state) == (one, mixed, "undone")


def test_retract_all_takes_the_scope_and_its_name(client):
    memory, other = client.scope("leaving"), client.scope("staying")
    memory.remember_many({"text": f"Note {number}", "kind": "episodic"} for number in range(1_001))
    kept = other.remember("Note 1")

    retraction = memory.retract_all()

    assert list(memory.list()) == []
    assert retraction.wait(WAIT_S).counts["erased"] == 1_001
    assert memory.id is None
    assert list(other.list()) == [kept]
    assert "leaving" not in set(client.scopes())
    with pytest.raises(ebbtide.TooLate):
        retraction.undo()
