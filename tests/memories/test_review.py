from datetime import UTC, datetime, timedelta

import pytest

import ebbtide


def test_misled_puts_a_memory_below_its_alternatives_until_it_helps_again(memory):
    best = memory.remember("Restart the router to fix the wifi", kind="procedural")
    other = memory.remember("Move closer to the access point", kind="procedural")

    assert memory.feedback(best, "misled").status == "suppressed"
    assert [hit.id for hit in memory.recall("how to fix the wifi")] == [other.id, best.id]

    again = memory.feedback(best, "helped")
    assert (again.status, again.success_rate) == ("active", 0.5)
    assert memory.recall("how to fix the wifi")[0].id == best.id


def test_a_procedure_is_recalled_in_its_own_environment(memory):
    steps = {
        name: memory.remember(f"Install it on {name}", kind="procedural", environment=name)
        for name in ("mac", "linux")
    }

    assert [hit.id for hit in memory.recall("install", environment="linux")] == [steps["linux"].id]


def test_confirming_restarts_decay_and_endorses_a_preference(memory):
    said = memory.remember("Turned down the bank", kind="episodic")
    guess = memory.remember(
        "Values autonomy", kind="preference", sources=[said], at=datetime(2024, 1, 1, tzinfo=UTC)
    )

    confirmed = memory.feedback(guess, "confirmed")

    assert (guess.endorsed, confirmed.endorsed) == (False, True)
    assert confirmed.confidence > guess.confidence
    assert confirmed.review_at - guess.review_at == confirmed.confirmed_at - guess.confirmed_at > timedelta(0)


def test_an_inferred_preference_proposes_and_the_users_own_word_closes(memory):
    liked = memory.remember("Prefers tea", kind="preference", key="drink")
    seen = memory.remember("Ordered an espresso", kind="episodic")

    guess = memory.remember("Prefers coffee", kind="preference", key="drink", sources=[seen])

    assert (memory.get(liked).status, memory.get(liked).counter_evidence) == ("active", [guess.id])
    assert [each.reason for each in memory.proposals()] == ["inferred-preference"]
    said = memory.remember("Prefers cocoa", kind="preference", key="drink")
    assert [each.id for each in memory.list(kind="preference", status="active")] == [said.id]


CHANGES = {
    "close": lambda memory, rule: memory.close(rule),
    "forget": lambda memory, rule: memory.forget(rule),
    "suppress": lambda memory, rule: memory.feedback(rule, "misled"),
    "update": lambda memory, rule: memory.update(rule, importance=0.1, metadata={"waived": True}),
    "supersede": lambda memory, rule: memory.remember("Spend up to 900", kind="constraint", key="budget"),
}


@pytest.mark.parametrize("action", CHANGES)
def test_any_change_to_a_constraint_waits_for_approval(memory, action):
    rule = memory.remember("Spend up to 500", kind="constraint", key="budget")

    def state():
        now = memory.why(rule).memory
        return now.status, now.deleted_at, now.importance, now.metadata

    before = state()
    CHANGES[action](memory, rule)
    assert state() == before
    assert memory.get(key="budget").awaiting_approval
    assert rule.text in memory.recall("lunch").as_prompt()

    [proposal] = memory.proposals()
    decided = memory.approve(proposal, by="dana", reason="Agreed on the call")

    assert state() != before
    assert (decided.action, decided.decided_by, decided.note) == (action, "dana", "Agreed on the call")
    assert decided.recovery_window == timedelta(days=30)


def test_a_rejected_proposal_leaves_both_claims_and_cannot_be_approved_later(memory):
    strong = memory.remember("Works at Oriel", key="employer", confidence=0.9)
    memory.remember("Works at Fenwick", key="employer", confidence=0.3)
    [proposal] = memory.proposals()

    memory.reject(proposal)

    assert (memory.proposals(), memory.get(key="employer")) == ([], strong)
    assert [each.id for each in memory.proposals(state="rejected")] == [proposal.id]
    with pytest.raises(ebbtide.Refused, match="already rejected"):
        memory.approve(proposal)
