"""Faults that users of other memory systems have reported."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

import ebbtide
from ebbtide.workflows.messages import Done, Sweep
from tests.retraction.rig import Gate
from tests.support.installation import WAIT_S, eventually

MARK = "zanzibar7731"
LAST_YEAR = datetime.now(UTC) - timedelta(days=365)


def every_read(memory, ids):
    """The answer of each read path, as text."""
    reads = {
        **{
            depth: lambda depth=depth: memory.recall("passphrase", depth=depth)
            for depth in ("hot", "warm", "cold")
        },
        "as_of": lambda: memory.recall("passphrase", as_of=LAST_YEAR + timedelta(days=1)),
        "prompt": lambda: [memory.recall("passphrase").as_prompt()],
        "find": lambda: memory.find("passphrase"),
        "key": lambda: [memory.get(key="passphrase")],
        "list": memory.list,
        "forgotten": memory.forgotten,
        "proposals": memory.proposals,
        "cache": lambda: [memory.cache.get("answer")],
        **{
            verb: lambda verb=verb: each_of(getattr(memory, verb), ids)
            for verb in ("get", "why", "history", "lineage")
        },
    }
    answers = {}
    for name, read in reads.items():
        with suppress(ebbtide.NotFound):
            answers[name] = repr(list(read()))
    return answers


def each_of(read, ids):
    for each in ids:
        with suppress(ebbtide.NotFound):
            yield read(each)


def test_no_read_path_shows_a_retracted_text_while_it_is_held_or_after(rig):
    memory = rig.scope()
    marked = {"key": "passphrase", "metadata": {"hint": MARK}, "detect": False}
    old = memory.remember(f"The passphrase was {MARK}", at=LAST_YEAR, **marked)
    new = memory.remember(f"The passphrase is {MARK} twice", **marked)
    other = memory.remember("A passphrase should be long", kind="episodic")
    rule = memory.remember(f"Never say {MARK}", kind="constraint", sources=[new, other], detect=False)
    note = memory.remember(f"Wrote {MARK} down", kind="episodic", sources=[new])
    memory.cache.set("answer", MARK, sources=[new])
    memory.update(rule, metadata={"why": MARK})
    memory.forget(note)
    memory.settle(WAIT_S)
    ids = [each.id for each in (old, new, other, rule, note)]
    before = every_read(memory, ids)
    assert (len(before), [name for name, answer in before.items() if MARK not in answer]) == (15, [])
    gate = rig.hook(memory, "begin-retraction", "before", Gate())

    retraction = memory.retract(key="passphrase")
    held = every_read(memory, ids)
    gate.open()
    memory.approve(memory.proposals()[0])
    retraction.wait(WAIT_S)

    for answers in (held, every_read(memory, ids)):
        assert [name for name, answer in answers.items() if MARK in answer] == []
        assert other.text in answers["hot"]


def test_a_retry_of_the_write_and_the_night_do_not_bring_it_back(memory):
    episodes = [
        {
            "text": f"Told the broker {word} on the phone",
            "kind": "episodic",
            "at": LAST_YEAR,
            "idempotency_key": word,
        }
        for word in (MARK, "no", "maybe", "later", "never", "yes")
    ]
    marked = memory.remember_many(episodes)[0]
    memory.maintain()
    memory.retract(marked).wait(WAIT_S)

    with pytest.raises(ebbtide.Refused):
        memory.remember(**episodes[0])
    memory.maintain()

    assert MARK not in repr([*memory.list(), *memory.find(MARK)])


def test_what_was_committed_with_no_worker_is_served_and_then_finished_by_the_sweep(install):
    site = install()
    # Its wake-ups go to a queue that nobody polls, as if Temporal had missed them.
    memory = site.new_client(task_queue=f"{site.settings.task_queue}-lost").scope("unattended")
    kept, gone = memory.remember_many({"text": text, "kind": "episodic"} for text in ("Plays the oboe", MARK))
    retraction = memory.retract(gone)
    assert [each.id for each in memory.recall("which instrument?")] == [kept.id]

    site.start_worker()
    site.run_workflow("sweep", Sweep(), Done)

    assert eventually(lambda: retraction.receipt).erased == [gone.id]
    eventually(lambda: not site.rows("SELECT FROM outbox"))
    [space] = site.rows("SELECT collection FROM space")
    assert [str(row[0]) for row in site.rt.vectors.page(space.collection, None, None, 10)] == [kept.id]


def test_twenty_identical_writes_at_once_give_one_hit(memory):
    with ThreadPoolExecutor(20) as pool:
        written = list(pool.map(lambda _: memory.remember("Drinks oolong tea", detect=False), range(20)))

    assert len({each.id for each in written}) == 20
    assert [hit.text for hit in memory.recall("tea", k=20)] == ["Drinks oolong tea"]


def test_a_ttl_passes_while_no_worker_runs(install):
    site = install()
    memory = site.client.scope("brief")
    note = memory.remember("The door code is 4711", ttl=timedelta(hours=1))
    assert [each.id for each in memory.recall("door code")] == [note.id]

    later = site.new_client(clock=lambda: datetime.now(UTC) + timedelta(hours=2)).scope("brief")

    assert [*later.recall("door code"), *later.list()] == []
    with pytest.raises(ebbtide.NotFound):
        later.get(note)


def test_scopes_with_similar_names_see_and_change_only_their_own(client):
    scopes = {name: client.scope(name) for name in ("ann_lee", "ann-lee", "Ann_Lee", "%")}
    notes = {name: scope.remember(f"Likes tea, says {name}", key="drink") for name, scope in scopes.items()}
    for name, scope in scopes.items():
        scope.cache.set("drink", name)
    for trespass in (
        lambda: scopes["%"].get(notes["ann_lee"]),
        lambda: scopes["%"].retract(notes["ann_lee"]),
        lambda: scopes["%"].remember("Borrowed", sources=[notes["ann_lee"]]),
        lambda: scopes["%"].cache.set("borrowed", 1, sources=[notes["ann_lee"]]),
    ):
        with pytest.raises(ebbtide.NotFound):
            trespass()

    scopes.pop("%").retract_all().wait(WAIT_S)
    scopes.pop("ann_lee").retract(key="drink").wait(WAIT_S)

    for name, scope in scopes.items():
        assert [each.id for each in (*scope.list(), *scope.recall("tea"))] == [notes[name].id] * 2
        assert scope.cache.get("drink") == name
