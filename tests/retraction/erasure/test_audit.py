from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest

import ebbtide
from ebbtide.core.ops import audit
from tests.support.installation import WAIT_S

ATTEMPT = audit.Attempt("workflow", "run", "1", "erase", 1, [], "policy", "ok", counts={"items": 3})


def fill(site, count=5):
    for number in range(count):
        audit.append(site.rt, replace(ATTEMPT, activity_id=str(number)))


def tamper(site, statement):
    """As the table's owner can."""
    site.rows("ALTER TABLE audit DISABLE TRIGGER USER")
    site.rows(statement)


def test_the_database_refuses_to_change_the_trail(install):
    site = install()
    fill(site)

    for statement in ("UPDATE audit SET outcome = 'failed'", "DELETE FROM audit", "TRUNCATE audit"):
        with pytest.raises(ebbtide.EbbtideError, match="RaiseException"):
            site.rows(statement)

    assert audit.verify(site.rt) == audit.ChainCheck(5, None)


def test_a_change_to_any_column_is_found_at_its_row(install):
    site = install()
    fill(site)
    tamper(site, "CREATE TABLE sound AS TABLE audit")
    changes = {
        "at": "at + '1 microsecond'",
        "attempt": "9",
        "duration_ms": "9",
        "scope_ids": "ARRAY[gen_random_uuid()]",
        "counts": "'{}'",
        "hash": "sha256(hash)",
        "id": "9",
    }
    for column in site.rows("SELECT * FROM audit")[0]._fields:
        site.rows(f"UPDATE audit SET {column} = {changes.get(column, repr('other'))} WHERE id = 3")
        assert (column, audit.verify(site.rt).broken_at) == (column, 3)
        site.rows("TRUNCATE audit")
        site.rows("INSERT INTO audit TABLE sound")
    assert audit.verify(site.rt).broken_at is None


@pytest.mark.parametrize(("removed", "broken_at"), [("id = 2", 2), ("id > 3", 4), ("true", 1)])
def test_removed_rows_are_found_even_after_more_are_appended(install, removed, broken_at):
    site = install()
    fill(site)

    tamper(site, f"DELETE FROM audit WHERE {removed}")

    assert audit.verify(site.rt).broken_at == broken_at
    for number in range(5):
        audit.append(site.rt, replace(ATTEMPT, run_id=f"later {number}"))
    assert audit.verify(site.rt).broken_at == broken_at


def test_a_well_hashed_row_that_was_slipped_in_at_the_end_is_found(install):
    site = install()
    fill(site)

    site.rows("UPDATE installation SET audit_rows = 4, audit_hash = (SELECT hash FROM audit WHERE id = 4)")

    assert audit.verify(site.rt).broken_at == 5


def test_a_trail_that_was_written_anew_contradicts_the_receipts(install):
    site = install()
    site.start_worker()
    memory = site.scope()
    anchor = memory.retract(memory.remember("A note", kind="episodic")).wait(WAIT_S).audit_row
    site.stop_workers()
    assert audit.verify(site.rt).broken_at is None

    tamper(site, "TRUNCATE audit")
    site.rows("UPDATE installation SET audit_rows = 0, audit_hash = ''")
    fill(site, anchor + 1)

    assert audit.verify(site.rt).broken_at == anchor


def test_attempts_that_never_reported_are_written_down_as_lost_and_none_twice(install):
    site = install()

    audit.append(site.rt, replace(ATTEMPT, outcome="failed", error_code="outage"))
    audit.append(site.rt, replace(ATTEMPT, attempt=4))
    audit.append(site.rt, replace(ATTEMPT, attempt=3))

    assert [(row.attempt, row.outcome) for row in audit.rows(site.rt)] == [
        (1, "failed"),
        (2, "lost"),
        (3, "lost"),
        (4, "ok"),
    ]
    assert audit.verify(site.rt) == audit.ChainCheck(4, None)


def test_an_attempt_that_could_not_write_its_row_is_repeated_and_shows_as_lost(install, monkeypatch):
    site, append = install(), audit.append

    def unless_first_commit(rt, attempt):
        if (attempt.activity, attempt.attempt) == ("commit", 1):
            raise ebbtide.Unavailable("Postgres")
        append(rt, attempt)

    monkeypatch.setattr(audit, "append", unless_first_commit)
    site.start_worker()
    memory = site.scope()

    memory.retract(memory.remember("A note", kind="episodic")).wait(WAIT_S)

    assert [row.outcome for row in memory.audit() if row.activity == "commit"] == ["lost", "ok"]


def test_concurrent_attempts_make_one_chain_that_is_checked_across_pages(install, monkeypatch):
    site = install()
    monkeypatch.setattr(audit, "_PAGE", 7)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda run: audit.append(site.rt, replace(ATTEMPT, run_id=str(run))), range(49)))

    assert audit.verify(site.rt) == audit.ChainCheck(49, None)


def test_a_trimmed_trail_is_still_one_chain_and_still_guarded(install, monkeypatch):
    site = install()
    monkeypatch.setattr(audit, "_PAGE", 2)
    fill(site, 8)
    [(sixth,)] = site.rows("SELECT at FROM audit WHERE id = 6")

    assert [audit.trim(site.rt, sixth) for _ in range(2)] == [5, 0]

    assert audit.verify(site.rt) == audit.ChainCheck(3, None, trimmed=5)
    with pytest.raises(ebbtide.EbbtideError, match="RaiseException"):
        site.rows("DELETE FROM audit WHERE id = 6")
    tamper(site, "DELETE FROM audit WHERE id = 6")
    assert audit.verify(site.rt).broken_at == 6


def test_trimming_leaves_an_altered_row_to_be_found(install):
    site = install()
    fill(site)
    tamper(site, "UPDATE audit SET outcome = 'failed' WHERE id = 3")

    assert audit.trim(site.rt, datetime.now(UTC)) == 2

    assert audit.verify(site.rt).broken_at == 3
