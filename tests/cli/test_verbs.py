import json
from datetime import timedelta

import pytest

import ebbtide
from tests.support.command import Command


def test_what_is_remembered_is_recalled_with_all_its_options(run):
    options = ["--kind", "preference", "--key", "drink", "--importance", "0.8", "--pinned", "--session", "s1"]
    more = [
        "--at",
        "2026-03-01T10:00:00+01:00",
        "--ttl",
        "2d",
        "--metadata",
        '{"topic": "food"}',
        "--no-detect",
    ]
    written = run.json("remember", "-", *options, *more, stdin=b"Likes green tea\n")

    stored = run.memory.get(key="drink")
    assert (stored.id, stored.text, stored.kind) == (written["id"], "Likes green tea", "preference")
    assert (stored.importance, stored.pinned, stored.session) == (0.8, True, "s1")
    assert written["valid_from"] == "2026-03-01T10:00:00+01:00"
    assert stored.expires_at - stored.created_at == timedelta(days=2)
    assert [hit["id"] for hit in run.json("recall", "tea", "--where", '{"topic": "food"}')] == [stored.id]
    assert stored.id in run("find", "tea")
    assert "matches the topic" in run("find", "tea", "--widen")
    assert "Likes green tea" in run("get", "--key", "drink")
    assert run.json("list", "--kind", "task") == []


def test_a_memory_goes_through_every_state_and_why_tells_it(run):
    each = run.memory.remember("Works at Fenwick", detect=False).id

    assert run.json("update", each, "--importance", "0.3")["importance"] == 0.3
    assert run.json("close", each)["status"] == "closed"
    assert run.json("reopen", each)["status"] == "active"
    assert run.json("feedback", each, "misled")["status"] == "suppressed"
    assert run.json("forget", each)["deleted_at"]
    assert "restorable until" in run("forgotten")
    assert run.json("restore", each)["deleted_at"] is None
    assert [found["id"] for found in run.json("history", each)] == [each]
    told = run("why", each)
    assert all(action in told for action in ("written", "closed", "reopened", "suppressed", "restored"))


def test_a_scope_can_be_named_by_its_id(run, shared):
    run.memory.remember("Has a cat", detect=False)
    anywhere = Command(shared)

    assert "Has a cat" in anywhere("list", "--scope-id", run.memory.id)
    assert anywhere.json("scopes", "--prefix", run.scope) == [run.scope]
    assert "--scope NAME" in anywhere.error("list")


def test_the_cache_keeps_text_as_text_unless_told_to_parse_it(run):
    run("cache", "set", "a", "42")
    run("cache", "set", "b", '{"n": 42}', "--parse")

    assert [run.json("cache", "get", key) for key in "abc"] == ["42", {"n": 42}, None]
    assert run("cache", "get", "c") == ""


def test_a_policy_override_is_set_and_taken_back(run):
    assert run.json("set-policy", "hot_cap=200", "recovery-window=7d")["hot_cap"] == 200
    assert run.memory.policy().recovery_window == timedelta(days=7)
    run("set-policy", "hot_cap=")
    assert run.json("policy")["hot_cap"] == 2000
    assert "hot_cap" in run.error("set-policy", "hot=1")


def test_retract_prints_exactly_the_signed_receipt(run, shared):
    said = run.memory.remember("I hate stable work", kind="episodic")
    derived = run.memory.remember("Values autonomy", sources=[said], detect=False)
    assert "Values autonomy" in run("lineage", said.id)
    assert "Values autonomy" in run("retract", said.id, "--dry-run")
    assert run.json("retract", said.id, "--dry-run")["plan"]["descendants"] == [derived.id]

    printed = run.json("retract", said.id, "--ref", "T-CLI-1")

    anywhere, retraction = Command(shared), shared.client.retraction(printed["retraction_id"])
    assert printed == retraction.receipt.model_dump(mode="json")
    assert printed["erased"] == [said.id, derived.id]
    assert [each["state"] for each in anywhere.json("retractions", "--ref", "T-CLI-1")] == ["completed"]
    assert derived.id in anywhere("retraction", "show", retraction.id)
    assert "point of no return" in anywhere.error("retraction", "undo", retraction.id)
    assert "has not failed" in anywhere.error("retraction", "retry", retraction.id)
    assert "autonomy" not in run("lineage", said.id) + run("why", derived.id) + run("forgotten")
    assert any(row["outcome"] == "ok" for row in run.json("audit"))
    assert anywhere.json("audit", "--verify")["intact"]


def test_retract_does_not_wait_out_an_undo_window(run, shared):
    said = run.memory.remember("Has a cat", detect=False)
    run.memory.set_policy(undo_window="1h")

    started = run.json("retract", said.id)

    assert started["receipt"] is None and run.json("list") == []
    assert Command(shared).json("retraction", "undo", started["id"])["state"] == "undone"
    assert run.memory.get(said).text == "Has a cat"


def test_retracting_a_constraint_waits_for_approve(run, shared):
    rule = run.memory.remember("Never book flights", kind="constraint", detect=False)
    started = run.json("retract", rule.id)
    assert started["state"] == "awaiting_approval"

    (proposal,) = run.json("proposals")
    assert "approved by ann" in run("approve", proposal["id"], "--by", "ann")

    assert Command(shared).json("retraction", "wait", started["id"])["erased"] == [rule.id]


def test_retract_all_empties_the_scope(run):
    said = run.memory.remember("Has a cat", detect=False)
    assert said.id in run("retract-all")
    with pytest.raises(ebbtide.NotFound):
        run.memory.get(said)


def test_maintain_reports_its_changes_and_then_has_none(run):
    run.memory.remember("A scratch note", kind="working", ttl=timedelta(microseconds=1))
    run.memory.remember("Has a cat", detect=False)

    assert "would change:" in run("maintain", "--dry-run")
    assert run.json("maintain")["reasons"] == {"deleted": {"expired": 1}}
    assert "changed nothing" in run("maintain")
    assert "1 live" in run("review")


def test_a_broken_audit_trail_fails_the_check(install):
    installation = install()
    installation.rows(
        """INSERT INTO audit (id, at, workflow_id, run_id, activity_id, activity, attempt, scope_ids, outcome,
                              duration_ms, counts, policy_version, hash)
           VALUES (1, now(), 'w', 'r', 'a', 'a', 1, '{}', 'ok', 0, '{}', 'v', 'forged')"""
    )
    result = Command(installation).attempt("audit", "--verify", "--json")
    assert (result.code, json.loads(result.out)["broken_at"]) == (1, 1)


def test_update_rewords_and_a_constraints_successor_needs_no_kind(run):
    old = run.memory.remember("Likes tea", pinned=True, detect=False)
    run.memory.remember("Spend up to 50", kind="constraint", key="budget", detect=False)

    new = run.json("update", old.id, "--text", "Likes green tea")

    assert (new["text"], new["pinned"]) == ("Likes green tea", True)
    assert run.json("remember", "Spend up to 80", "--key", "budget")["kind"] == "constraint"


def test_observe_takes_messages_as_json_and_shows_who_spoke(run):
    messages = [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "name": "Mira", "content": "hello"},
    ]
    (turn,) = run.json("observe", "-", "--session", "s1", stdin=json.dumps(messages).encode())
    assert (turn["speaker"], turn["session"]) == ("Mira", "s1")
    assert "said by Mira" in run("list")
