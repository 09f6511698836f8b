"""Retraction along sources that are in other scopes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace
from uuid import UUID, uuid4

import pytest

import ebbtide
from ebbtide.core import scopes
from ebbtide.core.retraction import receipts
from ebbtide.domain.receipt import is_authentic
from tests.nightly.support import Clock, night
from tests.retraction.erasure.test_restore import Site
from tests.server.serving import Served
from tests.support.command import Command
from tests.support.installation import WAIT_S, eventually

HOUR = timedelta(hours=1)


def sharing(client, count=2):
    """New scopes that all include each other."""
    names = [f"scope-{uuid4().hex[:8]}" for _ in range(count)]
    return [client.scope(name, include=names) for name in names]


def note(scope, text, *sources, **options):
    return scope.remember(text, sources=sources, detect=False, **options)


def texts(*scopes):
    return {each.text for scope in scopes for each in scope.list()}


def loop(client):
    """A lineage that leaves her scope and comes back, beside a bystander in the team's."""
    mira, team = sharing(client)
    said = note(mira, "My export of Zanzibar times out")
    ticket = note(team, "CSV export times out", said)
    plan = note(team, "Page the export", ticket)
    reply = note(mira, "The team will page it", plan)
    other = note(team, "Standup is at nine")
    return SimpleNamespace(**locals())


def test_a_source_must_be_readable_and_in_an_included_scope(rig):
    mira, team = sharing(rig.client)
    said, alone = note(mira, "Said in private", confidence=0.4), rig.client.scope(team._ref)
    for write in (lambda: note(alone, "x", said), lambda: alone.cache.set("k", 1, sources=said)):
        with pytest.raises(ebbtide.NotFound):
            write()
    with pytest.raises(ebbtide.NotFound):
        team.remember("x", supersedes=said)

    own = note(team, "Heard here", confidence=0.4)
    made = note(team, "Made of both", said, own)
    reworded = alone.update(made, text="Made of the two")
    team.cache.set("k", 1, sources=said)

    assert made.sources == reworded.sources == [said.id, own.id]
    assert made.confidence > note(team, "Made of hers", said).confidence == 0.4
    assert team.cache.get("k") == 1
    mira.close(said)
    assert (team.cache.get("k"), team.get(reworded).stale) == (None, False)
    mira.retract(said, undo_window=HOUR)
    with pytest.raises(ebbtide.Refused):
        note(team, "Too late", said)


def test_descendants_everywhere_hide_at_once_come_back_and_go_under_one_receipt(rig):
    it = loop(rig.client)
    mira, team = it.mira, it.team
    entry = team.cache.set("advice", "page it", sources=it.said)
    mixed = note(team, "Both of them", it.said, it.other, strategy="join")
    for each in (mira, team):
        each.settle(WAIT_S)
        rig.sink.restore(each._ref, list(each.list()))
    before, points = texts(mira, team), rig.points(team.id)

    plan = mira.retract(it.said, dry_run=True).plan
    assert (plan.descendants, plan.descendant_count, plan.mixed) == ([it.reply.id], 5, 1)
    assert plan.other_scopes == {team.id: 4}
    lineage = mira.lineage(it.reply)
    assert [(each.id, each.text, each.other_scope) for each in lineage.ancestors] == [
        (it.said.id, it.said.text, None),
        (it.ticket.id, None, team.id),
        (it.plan.id, None, team.id),
    ]
    assert "Zanzibar" not in repr([team.lineage(it.plan), team.why(it.ticket)])
    assert f"in scope {mira.id}" in Command(rig, team._ref)("lineage", it.plan.id)

    held = mira.retract(it.said, undo_window=HOUR)
    assert (texts(mira, team), team.cache.get("advice")) == ({it.other.text}, None)
    assert team.why(it.plan).events[-1].detail["retraction"] == held.id
    eventually(lambda: held.state == "waiting")
    assert set(rig.points(team.id)) == set(rig.sink.texts[team._ref]) == {it.other.id}
    held.undo()
    team.settle(WAIT_S)
    assert (texts(mira, team), team.cache.get("advice"), rig.points(team.id)) == (before, "page it", points)
    assert len(rig.sink.texts[team._ref]) == 4

    ids = mira.id, team.id
    retraction = mira.retract_all()
    assert retraction.plan.other_scopes == {team.id: 4} and retraction.plan.mixed == 1
    receipt = retraction.wait(WAIT_S)

    assert {each: counts["erased"] for each, counts in receipt.scopes.items()} == {ids[0]: 2, ids[1]: 4}
    assert team.get(receipt.regenerated[mixed.id]).sources == [it.other.id]
    assert rig.rows(
        "SELECT DISTINCT text FROM content WHERE scope_id = ANY(%(ids)s::uuid[])", ids=list(ids)
    ) == [(it.other.text,)]
    assert rig.rt.cache.get(UUID(entry.id)) is None
    assert {it.ticket.id, it.plan.id, mixed.id}.isdisjoint({*rig.points(team.id), *rig.sink.texts[team._ref]})
    with rig.rt.db.connect() as sql:
        assert is_authentic(receipt.model_dump(mode="json"), receipts.signing_key(rig.rt, sql).public_key())


def test_conclusions_are_sorted_after_their_sources_in_whichever_scope(rig):
    it = loop(rig.client)
    bob = rig.client.scope(f"scope-{uuid4().hex[:8]}")
    his = note(bob, "Mine times out too")
    team = rig.client.scope(it.team._ref, include=[it.mira._ref, bob._ref])
    kept = note(team, "Two customers complain", it.said, his)
    rewritten = note(team, "A digest", it.said, his, strategy="join")
    on_kept = note(it.mira, "She is not alone", kept)
    doomed = note(it.mira, "Both hers, one way or another", it.said, it.plan)

    receipt = it.mira.retract(it.said, reason="incorrect").wait(WAIT_S)

    assert set(receipt.kept) == {kept.id, on_kept.id} and doomed.id in receipt.erased
    assert team.get(kept).confidence < kept.confidence
    again = team.get(receipt.regenerated[rewritten.id])
    assert (again.text, again.sources) == (his.text, [his.id])
    bob.retract(his)
    assert texts(it.mira, team) == {it.other.text}


def test_each_scope_approves_the_loss_of_its_own_constraint(rig):
    mira, team, legal = sharing(rig.client, 3)
    said = note(mira, "Never phone me")
    for scope in (team, legal):
        note(scope, "Do not phone Mira", said, kind="constraint")

    refused = mira.retract(said)
    assert (refused.state, mira.proposals(), texts(mira, team, legal)) == ("awaiting_approval", [], set())
    team.reject(*team.proposals())
    assert (refused.state, legal.proposals(), len(texts(mira, team, legal))) == ("undone", [], 2)

    retraction = mira.retract_all()
    team.approve(*team.proposals())
    assert retraction.state == "awaiting_approval"
    legal.retract_all().wait(WAIT_S)  # Nobody is left there to ask.
    assert retraction.wait(WAIT_S).counts["erased"] == 2


def test_a_retraction_that_finds_a_scope_busy_lets_go_of_its_own_and_sees_what_was_written(rig):
    pair = sharing(rig.client)
    for scope in pair:
        note(scope, "A first note")
    first, last = sorted(pair, key=lambda scope: scope.id)
    said = note(last, "Said")
    made = note(first, "Made", said)
    waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

    with ThreadPoolExecutor(1) as pool:
        with scopes.locked(rig.rt, UUID(first.id)):
            retracting = pool.submit(last.retract, said)
            eventually(lambda: rig.rows(waiting))
            note(last, "Written meanwhile", said)
        assert retracting.result().plan.descendant_count == 2
    assert made.text not in texts(first)


def test_writes_and_retractions_from_both_sides_at_once_neither_deadlock_nor_leak(rig):
    pair = sharing(rig.client)
    roots = [note(scope, f"Root {side}") for side, scope in enumerate(pair)]
    begun = threading.Barrier(4)

    def grow(side):
        tip = roots[side]
        for step in range(1, 1_000):
            try:
                tip = note(pair[(side + step) % 2], f"Step {step} of {side}", tip, roots[1 - side])
            except ebbtide.Refused:
                return step
            if step == 4:
                begun.wait(WAIT_S)
        raise AssertionError("No write was refused.")

    def retract(side):
        begun.wait(WAIT_S)
        retraction = pair[side].retract(roots[side])
        assert not [text for text in texts(*pair) if text.startswith("Step")]
        return retraction.wait(WAIT_S).counts["erased"]

    with ThreadPoolExecutor(4) as pool:
        steps, erased = pool.map(grow, (0, 1)), pool.map(retract, (0, 1))
        assert sum(erased) == sum(steps)
    ids = [each.id for each in pair]
    assert rig.rows("SELECT FROM content WHERE scope_id = ANY(%(ids)s::uuid[])", ids=ids) == []


def test_a_tombstone_stays_while_another_scope_descends_from_it(rig):
    clock = Clock()
    mira, team = sharing(rig.new_client(clock=clock))
    said = note(mira, "Said once")
    made = note(team, "Made of it", said)
    for scope in (mira, team):
        scope.set_policy(recovery_window="0s")
    mira.forget(said)
    for _ in range(2):
        night(mira, allow_large_prune=True)
        clock.advance(days=61)
    assert (mira.why(said).existence, texts(team)) == ("erased", {made.text})

    team.forget(made)
    for scope in (team, team, mira):
        night(scope, allow_large_prune=True)
        clock.advance(days=61)
    with pytest.raises(ebbtide.NotFound):
        mira.why(said)
    assert rig.rows("SELECT FROM far_edge WHERE memory_id = %(id)s", id=UUID(made.id)) == []


def test_exports_carry_the_edges_in_either_order_and_bring_back_nothing_retracted(rig, install):
    it = loop(rig.client)
    exports = {each._ref: Command(rig, each._ref)("export").encode() for each in (it.team, it.mira)}
    assert b"Zanzibar" not in exports[it.team._ref]
    there = install()
    for name, export in exports.items():
        Command(there, name)("import", "-", stdin=export)
    mira, team = (there.client.scope(each._ref) for each in (it.mira, it.team))
    assert (texts(mira, team), team.get(it.ticket).sources) == (texts(it.mira, it.team), [it.said.id])

    mira.retract(it.said)
    assert texts(mira, team) == {it.other.text}

    other = install()
    Command(other, mira._ref)("import", "-", stdin=exports[mira._ref])
    other.client.scope(mira._ref).retract(it.said)
    Command(other, team._ref)("import", "-", stdin=exports[team._ref])
    assert texts(other.client.scope(team._ref)) == {it.other.text}


def test_a_restored_backup_loses_the_far_descendants_again(install, shared_stack, tmp_path):
    installation = install()
    installation.rt.ledger.path.touch()
    site = Site(installation, shared_stack, tmp_path / "dump")
    team = installation.client.scope("team", include=["user:1"])
    note(team, "Check her passport", site.secret, kind="constraint")
    note(team, "Look in the drawer", site.bystander)
    site.back_up()
    erased = site.memory.retract(site.secret)
    team.approve(*team.proposals())
    erased.wait(WAIT_S)
    held = site.memory.retract(site.bystander, undo_window=HOUR)
    eventually(lambda: held.state == "waiting")

    site.restore()

    assert (texts(team), team.proposals()) == (set(), [])
    site.sweep()
    assert set(erased.wait(WAIT_S).scopes) == {site.memory.id, team.id}
    held.undo()
    assert texts(team) == {"Look in the drawer"}


def test_the_command_and_the_api_name_sources_in_included_scopes(rig):
    mira, team = sharing(rig.client)
    said, run = note(mira, "Said to support"), Command(rig, team._ref)
    source = ("--source", said.id, "--include", mira._ref)
    assert run.json("remember", "By the command", *source)["sources"] == [said.id]
    run("cache", "set", "a", "1", *source)
    assert f"in {mira._ref}" in run("recall", "support", "--include", mira._ref)

    made = {"sources": [said.id]}
    bodies = {
        "remember": {"text": "By the API", **made},
        "remember_many": {"memories": [{"text": "One of many", **made}]},
        "cache/set": {"key": "b", "value": 1, **made},
    }
    with Served(rig) as served:
        both, one = (served.caller("operator", team._ref, names) for names in ([team._ref, mira._ref], None))
        for verb, body in bodies.items():
            assert one.refusal(verb, include=[mira._ref], **body) == (403, "scope-forbidden")
            assert one.refusal(verb, **body) == (404, "not-found")
            both(verb, include=[mira._ref], **body)
        planned = served.caller("operator", mira._ref)("retract", ids=[said.id], dry_run=True)
    assert planned["plan"]["other_scopes"] == {team.id: 5}
    assert [each["id"] for each in planned["preview"]] == [said.id]
