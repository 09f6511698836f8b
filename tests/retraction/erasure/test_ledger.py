from concurrent.futures import ThreadPoolExecutor
from uuid import UUID, uuid4

import pytest

import ebbtide
from ebbtide.core.memories import states, tombstones
from ebbtide.core.ops import tokens
from ebbtide.core.retraction import ledger_replay
from ebbtide.core.scopes import locked
from ebbtide.stores.ledger import Erasure, FileLedger
from tests.support.installation import eventually


def erasure():
    return Erasure(uuid4(), "privacy", [uuid4(), uuid4()], uuid4())


def entries(ledger, position=0):
    return [entry for entry, _ in ledger.read(position) if entry]


def test_a_write_torn_at_any_byte_loses_no_other_entry(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    first, torn, later = erasure(), erasure(), erasure()
    ledger = FileLedger(tmp_path / "ledger")
    ledger.append(first)
    first_ends = ledger.head()[1]
    ledger.append(torn)
    whole = ledger.path.read_bytes()

    for size in range(len(whole)):
        ledger.path.write_bytes(whole[:size])
        seen = ledger.head()[1] if ledger.head()[0] else 0
        ledger.append(later)

        assert entries(ledger) == [first] * (size >= first_ends - 1) + [torn] * (size == len(whole) - 1) + [
            later
        ]
        assert entries(ledger, seen) == [later]


def test_concurrent_writers_make_one_ledger(tmp_path):
    written = [erasure() for _ in range(40)]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda entry: FileLedger(tmp_path / "new" / "ledger").append(entry), written))

    found = [entry for entry, _ in FileLedger(tmp_path / "new" / "ledger").read()]
    assert sorted(found, key=str) == sorted(written, key=str)


@pytest.mark.parametrize("content", ["a diary", "a diary\n", '{"format": 2, "ledger": "x"}\n'])
def test_another_file_is_refused_and_left_as_it_is(tmp_path, content):
    ledger = FileLedger(tmp_path / "diary")
    ledger.path.write_text(content)

    for use in (ledger.head, lambda: ledger.append(erasure())):
        with pytest.raises(ebbtide.ConfigurationError, match="not an erasure ledger"):
            use()

    assert ledger.path.read_text() == content


def test_a_ledger_that_cannot_be_read_stops_the_client(install, tmp_path):
    site = install(ledger_file=tmp_path)

    with pytest.raises(ebbtide.ConfigurationError, match="Cannot use the erasure ledger"):
        site.scope().recall("anything")


def test_a_replay_goes_on_past_unreadable_lines_and_counts_them(install, command):
    site = install()
    memory = site.scope()
    note, scope_id = memory.remember("A note", kind="episodic"), UUID(memory.id)
    site.rt.ledger.append(erasure())
    with site.rt.ledger.path.open("ab") as file:
        file.write(b'7\n\xff\xfe\n{"scope_id": "12')
    site.rt.ledger.append(Erasure(scope_id, "privacy", [UUID(note.id)]))

    ran = command(site.options, "ledger", "replay", "--json")

    assert ran.json == {"erased": 1, "held": 0, "undone": 0, "revoked": 0, "unreadable": 3}
    assert "Skipped 3 unreadable lines" in ran.err
    assert list(memory.list()) == []


def test_a_replay_that_races_a_prune_leaves_its_eviction_queued(install):
    site = install()
    memory = site.scope()
    ids = [UUID(memory.remember("A note", kind="episodic").id)]
    waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

    with ThreadPoolExecutor(1) as pool, locked(site.rt, UUID(memory.id)) as tx:
        states.enqueue(tx, tombstones.erase(tx, ids, "forgotten"), "index")
        site.rt.ledger.append(Erasure(tx.id, "forgotten", ids))
        replay = pool.submit(ledger_replay.catch_up, site.rt)
        eventually(lambda: site.rows(waiting))

    assert (replay.result(), site.rows("SELECT memory_id, task FROM outbox")) == ({}, [(*ids, "index")])
    with locked(site.rt, UUID(memory.id)) as tx:
        tombstones.erase(tx, ids, "privacy")
    assert site.rows("SELECT memory_id, task FROM outbox") == [(*ids, "index")]


def test_a_token_is_revoked_even_if_the_ledger_cannot_be_written(install, command, tmp_path):
    site = install(ledger_file=tmp_path)
    _, secret = tokens.create(site.rt, "leaked", "agent", ["*"])

    ran = command(site.options, "token", "revoke", "leaked")

    assert (ran.code != 0, "The token is revoked" in ran.err) == (True, True)
    assert tokens.authenticate(site.rt, secret) is None
