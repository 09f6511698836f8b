"""What is left in the files under EBBTIDE_HOME."""

import struct
from datetime import timedelta

import pytest

from ebbtide.core.retraction.receipts import signing_key
from ebbtide.domain.receipt import is_authentic
from tests.retraction.erasure.marks import STORED, in_files, new_mark, new_marks, write_everything
from tests.support.installation import WAIT_S

pytestmark = pytest.mark.slow


def derivatives(own, memory_id):
    """The bytes that each store has made of a memory's text."""
    [(digest, terms, vector, collection)] = own.run(
        """SELECT digest, terms, vector, (SELECT collection FROM space) FROM memory
           JOIN content USING (scope_id, seq) JOIN keyword USING (scope_id, seq)
           JOIN embedding USING (scope_id, seq) WHERE id = %s""",
        memory_id,
    )
    [point] = own.client._session._rt.vectors._client.retrieve(collection, [memory_id], with_vectors=True)
    return {
        "digest": digest,
        "term": struct.pack("q", terms[0]),
        "vector": vector[:32],
        "point": struct.pack("8f", *point.vector[:8]),
    }


def test_after_a_scrub_no_file_holds_anything_of_a_retracted_scope(own, command):
    marks = new_marks()
    memory, roots = write_everything(own.client, marks)
    other = own.client.scope(new_mark())
    bystander = other.remember(control := new_mark(), kind="episodic")
    other.settle(WAIT_S)
    made = derivatives(own, roots[-3].id)
    controls = {f"control {name}": value for name, value in derivatives(own, bystander.id).items()}
    controls["control"] = control
    own.run("ANALYZE")
    own.run("CHECKPOINT")
    retraction = memory.retract_all()
    assert not any(store.scrubbed for store in retraction.wait(WAIT_S).stores.values())
    assert set(in_files(own.home, marks | made)) == {*STORED, *made}

    ran = command({"home": own.home}, "scrub", "--json")

    found = in_files(own.home, marks | made | controls)
    assert {name: files for name, files in found.items() if name not in controls} == {}
    assert set(found) == set(controls)
    assert (ran.code, ran.json["pending"]) == (0, 0)
    receipt = retraction.receipt
    assert {name for name, store in receipt.stores.items() if not store.scrubbed} == {"quoting"}
    assert is_authentic(receipt.model_dump(mode="json"), public_key(own))


def test_prune_scrubs_what_it_erases_and_what_was_retracted(own):
    marks = {name: new_mark() for name in ("pruned", "retracted", "kept")}
    memory = own.client.scope(new_mark())
    memory.set_policy(recovery_window=timedelta(0))
    pruned, retracted, _ = (memory.remember(mark, kind="episodic") for mark in marks.values())
    memory.settle(WAIT_S)
    made = derivatives(own, pruned.id)
    memory.forget(pruned)
    retraction = memory.retract(retracted)
    retraction.wait(WAIT_S)
    assert set(in_files(own.home, marks | made)) == {*marks, *made}

    assert own.client.maintain().counts["pruned"] == 1

    assert set(in_files(own.home, marks | made)) == {"kept"}
    assert retraction.receipt.stores["postgres"].scrubbed


def public_key(own):
    rt = own.client._session._rt
    with rt.db.connect() as sql:
        return signing_key(rt, sql).public_key()


def test_cache_churn_rewrites_nothing_and_a_retraction_still_reaches_its_bytes(own):
    marks = {name: new_mark() for name in ("overwritten", "expired")}
    memory = own.client.scope(new_mark())
    source = memory.remember("A note", kind="episodic")
    memory.cache.set("advice", marks["overwritten"], sources=[source])
    memory.cache.set("brief", marks["expired"], sources=[source], ttl=timedelta(milliseconds=1))
    own.client.scrub()
    files = "SELECT relfilenode FROM pg_class WHERE relnamespace = 'ebbtide'::regnamespace ORDER BY oid"
    before = own.run(files)

    memory.cache.set("advice", "newer advice")

    assert memory.maintain().reasons == {"pruned": {"cache-expired": 1}}
    assert (own.run(files), set(in_files(own.home, marks))) == (before, set(marks))
    retraction = memory.retract(source)
    retraction.wait(WAIT_S)
    own.client.scrub()
    assert (in_files(own.home, marks), retraction.receipt.stores["postgres"].scrubbed) == ({}, True)
