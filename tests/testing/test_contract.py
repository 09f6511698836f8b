"""One story of each feature, against `ebbtide.testing` and against the full stack with a worker."""

import asyncio
import time
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest

import ebbtide
from ebbtide.testing import make_hit, make_memory
from tests.support import installation
from tests.testing.sinks import Notebook, joined

# Real time has to pass for an undo window on the full stack.
WINDOW = timedelta(seconds=1)


@pytest.fixture(scope="module")
def full_stack(servers, tmp_path_factory):
    site = installation.Installation(servers, tmp_path_factory.mktemp("home"))
    site.notebook = Notebook()
    site.start_worker(ebbtide.Extensions([site.notebook], {"trips": joined}))
    yield site
    site.close()


@pytest.fixture(params=["testing", pytest.param("full-stack", marks=pytest.mark.slow)])
def site(request):
    """`advance` moves the time that expiry and the night go by, and `outwait` that of undo windows."""
    if request.param == "testing":
        inline, notebook = request.getfixturevalue("ebbtide_installation"), Notebook()
        inline.extend(ebbtide.Extensions([notebook], {"trips": joined}))
        advance = outwait = inline.clock.advance
        client, options = inline.client, {}
    else:
        real, shifts = request.getfixturevalue("full_stack"), []
        client = real.new_client(clock=lambda: datetime.now(UTC) + sum(shifts, timedelta()))
        advance, options, notebook = shifts.append, real.options, real.notebook
        notebook.__init__()

        def outwait(window):
            time.sleep(window.total_seconds())

    return SimpleNamespace(
        client=client, options=options, notebook=notebook, advance=advance, outwait=outwait
    )


@pytest.fixture
def memory(site):
    return site.client.scope(f"user:{uuid4().hex}")


def texts(found):
    return [each.text for each in found]


def test_a_later_statement_closes_the_one_that_it_replaces(memory):
    old = memory.remember("Mira lives in Leeds")
    memory.remember("Mira keeps bees")
    new = memory.remember("Mira has moved to Ghent and lives there now")
    memory.settle()

    assert texts(memory.recall("Where does Mira live?", k=1)) == [new.text]
    assert (memory.get(old).status, memory.get(old).superseded_by) == ("closed", new.id)


def test_a_turn_gives_facts_which_go_with_it(memory):
    [turn] = memory.observe([{"role": "user", "content": "I live in Ghent, by the way."}])
    memory.settle()
    [fact] = memory.list(kind="semantic")
    assert (fact.sources, "Ghent" in fact.text) == ([turn.id], True)

    assert fact.id in memory.retract(turn).wait().erased
    assert memory.recall("Ghent") == []


def test_the_caps_are_kept_and_find_reaches_the_cold_tier(memory):
    memory.set_policy(hot_cap=1, warm_cap=0, detect_changes=False)
    memory.remember_many([{"text": each} for each in ("Mira keeps bees", "The car is blue", "Rent is due")])
    memory.maintain()

    assert sorted(each.tier for each in memory.list()) == ["cold", "cold", "hot"]
    assert texts(memory.find("beekeeping and honey", k=1)) == ["Mira keeps bees"]
    assert texts(memory.find("colour of the vehicle", k=1)) == ["The car is blue"]


def test_a_retraction_reaches_sinks_the_cache_and_other_scopes_and_regenerates(site, memory):
    memory.set_policy(detect_changes=False)
    rome, oslo = memory.remember("Rome"), memory.remember("Oslo")
    profile = memory.remember(joined([rome, oslo]), sources=[rome, oslo], strategy="trips")
    memory.cache.set("advice", "Pack for Rome", sources=[rome])
    [name] = {hit.scope for hit in memory.recall("Rome")}
    team = site.client.scope(f"team:{uuid4().hex}", include=[name])
    note = team.remember("Someone went to Rome", sources=[rome])
    site.notebook.restore(name, [rome, oslo])
    memory.settle()

    receipt = memory.retract(rome).wait()

    assert {rome.id, profile.id, note.id} <= set(receipt.erased)
    assert set(receipt.stores) == {"postgres", "qdrant", "cache", "notebook"}
    assert memory.get(receipt.regenerated[profile.id]).text == "Trips: Oslo"
    assert (site.notebook.pages, memory.cache.get("advice"), list(team.list())) == (
        {oslo.id: "Oslo"},
        None,
        [],
    )
    steps = [row.activity for row in memory.audit() if "-retract-" in row.workflow_id]
    assert steps == [
        "begin-retraction",
        *["evict"] * 3,
        "commit",
        "erase",
        "recompute",
        "verify",
        "issue-receipt",
    ]


def test_an_undo_puts_everything_back_and_is_too_late_after_the_window(site, memory):
    secret = memory.remember("The door code is 4711")
    first = memory.retract(secret, undo_window=timedelta(days=7))
    memory.settle()
    assert (first.state, memory.recall("door code")) == ("waiting", [])
    first.undo()
    memory.settle()
    assert (texts(memory.recall("door code")), site.notebook.pages) == (
        [secret.text],
        {secret.id: secret.text},
    )

    second = memory.retract(secret, undo_window=WINDOW)
    site.outwait(WINDOW)

    assert second.wait().committed_at >= second.undo_until
    with pytest.raises(ebbtide.TooLate):
        second.undo()


def test_a_sink_that_raises_fails_the_retraction_until_it_is_retried(site, memory):
    site.notebook.error = ValueError("The door code is 4711")
    retraction = memory.retract(memory.remember("The door code is 4711"))
    with pytest.raises(ebbtide.WorkFailed, match="unexpected-ValueError"):
        retraction.wait()
    assert (site.notebook.evictions, memory.recall("door code")) == (3, [])

    site.notebook.error = None
    retraction.retry()

    assert retraction.wait().counts["erased"] == 1


def test_an_outage_of_a_sink_is_waited_out(site, memory):
    site.notebook.error = ConnectionError()
    retraction = memory.retract(memory.remember("The door code is 4711"))
    installation.eventually(lambda: site.notebook.evictions > 3)
    assert retraction.state == "held"

    site.notebook.error = None

    assert retraction.wait().counts["erased"] == 1


def test_a_constraint_is_retracted_only_by_approval(memory):
    rule = memory.remember("Never book red-eye flights", kind="constraint")
    retraction = memory.retract(rule, reason="incorrect")
    memory.settle()
    assert retraction.state == "awaiting_approval"

    memory.approve(*memory.proposals())

    assert retraction.wait().targets == [rule.id]


def test_what_expires_is_hidden_then_soft_deleted_and_then_pruned(site, memory):
    pin = memory.remember("The locker is number 12", ttl=timedelta(days=2))
    memory.cache.set("locker", 12, ttl=timedelta(hours=1))
    site.advance(timedelta(days=1))
    assert (texts(memory.recall("locker")), memory.cache.get("locker")) == ([pin.text], None)

    site.advance(timedelta(days=2))
    assert memory.recall("locker") == []
    assert memory.maintain().changed
    assert memory.why(pin).existence == "deleted"

    site.advance(timedelta(days=31))
    assert site.client.maintain().failures == []
    assert memory.why(pin).existence == "erased"


def test_a_large_prune_is_reported_as_a_failure_until_it_is_allowed(site, memory):
    memory.set_policy(prune_guard_count=0, detect_changes=False)
    notes = memory.remember_many(
        [{"text": f"Note {number}", "ttl": timedelta(days=1)} for number in range(4)]
    )
    site.advance(timedelta(days=2))
    memory.maintain()
    site.advance(timedelta(days=31))

    assert [(each.step, each.scope_id) for each in site.client.maintain().failures] == [("prune", memory.id)]
    memory.maintain(allow_large_prune=True)

    assert {memory.why(each).existence for each in notes} == {"erased"}


def test_a_string_is_erased_everywhere_and_scrubbed(site):
    key, scopes = f"sk_{uuid4().hex}", [site.client.scope(f"user:{uuid4().hex}") for _ in range(2)]
    for each in scopes:
        each.remember(f"My key is {key}")

    everywhere = site.client.retract_everywhere(containing=key)
    everywhere.wait()
    site.client.scrub()

    assert [list(each.list()) for each in scopes] == [[], []]
    assert [each.receipt.stores["qdrant"].scrubbed for each in everywhere.retractions] == [True, True]


def test_a_reindex_keeps_what_recall_finds(site, memory):
    memory.remember("Mira keeps bees")
    memory.settle()

    assert site.client.reindex().outcome == "completed"
    assert texts(memory.recall("beekeeping")) == ["Mira keeps bees"]


def test_the_async_client_serves_concurrent_tasks(site):
    async def story(client):
        memory = client.scope(f"user:{uuid4().hex}")
        secret = await memory.remember("The door code is 4711")
        before = await memory.recall("door code")
        receipt = await (await memory.retract(secret)).wait()
        return texts(before), receipt.erased == [secret.id], await memory.list()

    async def main():
        async with ebbtide.AsyncClient(**site.options) as client:
            return await asyncio.gather(*(story(client) for _ in range(3)))

    assert asyncio.run(main()) == [(["The door code is 4711"], True, [])] * 3


def test_the_builders_give_what_the_real_verbs_give(memory):
    real = memory.remember("Mira keeps bees")
    [hit] = memory.recall("bees")
    own = {name: getattr(real, name) for name in ("id", "created_at", "valid_from", "confirmed_at")}

    assert asdict(make_memory(real.text, **own)) == asdict(real)
    assert make_hit(real.text, **own, score=hit.score, parts=hit.parts, scope=hit.scope) == hit
    assert ebbtide.Hits([make_hit(real.text, valid_from=real.valid_from)]).as_prompt().count(real.text) == 1
