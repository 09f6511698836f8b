import json
import stat
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import UUID

import pytest

import ebbtide
from ebbtide.stores.ledger import Erasure
from tests.support.command import Command

MARK = "zebra-quartz"


def year(number):
    return datetime(number, 1, 1, tzinfo=UTC)


def texts(memory):
    return [each.text for each in memory.list()]


@pytest.fixture
def family(run):
    """A statement, and what came from it through a cache entry, beside a bystander."""
    said = run.memory.remember(f"I said {MARK}", kind="episodic")
    entry = run.memory.cache.set("advice", f"cached {MARK}", sources=[said])
    derived = run.memory.remember(f"Advised on {MARK}", kind="episodic", sources=[entry])
    run.memory.remember("Has a cat", detect=False)
    return SimpleNamespace(said=said, derived=derived, export=run("export").encode())


def test_an_empty_stack_gets_everything_back(run, install, family, tmp_path):
    memory = run.memory
    for number, employer in ((2024, "Oriel"), (2020, "Fenwick")):
        memory.remember(f"Works at {employer}", key="employer", at=year(number), detect=False)
    for _ in range(2):
        memory.remember("Likes tea", session="s", metadata={"n": [1]}, environment="home", detect=False)
    deleted = memory.forget(memory.remember("An old note", kind="task", ttl=timedelta(days=1)))
    memory.feedback(memory.remember("Restart it", kind="procedural", detect=False), "misled")
    memory.update(memory.remember("Never fly", kind="constraint", detect=False), metadata={"asked": 1})
    memory.set_policy(hot_cap=4, warm_cap=1)
    memory.maintain()
    assert {each.tier for each in memory.list()} == {"hot", "warm", "cold"}
    run("export", tmp_path / "export.jsonl")
    assert stat.S_IMODE((tmp_path / "export.jsonl").stat().st_mode) == 0o600
    empty = install()
    there = Command(empty, "restored")

    there("import", tmp_path / "export.jsonl")

    assert list(there.memory.list()) == list(memory.list())
    assert list(there.memory.forgotten()) == list(memory.forgotten())
    assert there.memory.proposals() == memory.proposals() != []
    assert there.memory.policy() == memory.policy()
    assert there.memory.why(deleted).events[:-1] == memory.why(deleted).events
    assert there.memory.restore(deleted).text == "An old note"
    assert there.json("import", tmp_path / "export.jsonl")["created"] == 0
    empty.start_worker()
    there.memory.settle()
    assert there.memory.recall("employer Oriel", k=1, depth="cold")[0].text == "Works at Oriel"
    assert family.derived.id in there.memory.retract(family.said).wait().erased


def test_a_turn_keeps_its_speaker_and_an_export_of_version_1_still_opens(run, shared):
    run.memory.remember("Hello", kind="episodic", role="user", speaker="Mira", detect=False)
    export = run("export")
    header, *records = map(json.loads, export.splitlines())
    added = {"role", "speaker", "subject", "attribute", "value", "outdated_with"}
    older = [
        header | {"version": 1},
        *({k: v for k, v in each.items() if k not in added} for each in records),
    ]

    for data, said_by in ((export, ("user", "Mira")), ("\n".join(map(json.dumps, older)), (None, None))):
        copy = Command(shared, f"{run.scope}-{said_by[0]}")
        copy("import", "-", stdin=data.encode())
        assert [(each.text, each.role, each.speaker) for each in copy.memory.list()] == [("Hello", *said_by)]


def test_a_rewording_still_goes_with_its_original_after_an_import(run, shared):
    run.memory.update(run.memory.remember("Locker 12", metadata={"code": MARK}), text="Locker 21")
    copy = Command(shared, run.scope + "-copy")
    copy("import", "-", stdin=run("export").encode())

    old, new = copy.memory.list()

    assert (new.sources, copy.memory.retract(old, dry_run=True).plan.descendants) == ([], [new.id])


def test_an_export_has_nothing_held_erased_or_cached(run, family):
    assert f"cached {MARK}".encode() not in family.export
    retraction = run.memory.retract(family.said, undo_window=timedelta(hours=1))
    held = run("export")
    assert MARK not in held and family.said.id not in held and "Has a cat" in held

    retraction.undo()
    run.memory.retract(family.said).wait()
    assert MARK not in run("export")


@pytest.mark.parametrize("window", [timedelta(0), timedelta(hours=1)])
def test_an_older_export_revives_nothing_in_any_scope(run, shared, family, window):
    retraction = run.memory.retract(family.said, undo_window=window)
    if not window:
        retraction.wait()
    for into in (run, Command(shared, run.scope + "-copy")):
        assert into.json("import", "-", stdin=family.export)["erased"] == 2
        assert texts(into.memory) == ["Has a cat"]


def test_after_retract_all_an_export_brings_back_not_even_the_name(run, shared, family):
    copy = Command(shared, run.scope + "-copy")
    copy("import", "-", stdin=family.export)
    for each in (copy, run):
        each.memory.retract_all().wait()
        assert each.json("import", "-", stdin=family.export)["erased"] == 3
        assert each.memory.id is None


def test_a_copy_has_its_own_ids_and_lineage_and_is_made_once(run, shared, family):
    copy = Command(shared, run.scope + "-copy")
    assert [copy.json("import", "-", stdin=family.export)["created"] for _ in range(2)] == [3, 0]
    said = next(copy.memory.list())
    assert replace(said, id=family.said.id) == run.memory.get(family.said) != said

    copy.memory.retract(said).wait()
    copy("import", "-", stdin=family.export)

    assert texts(copy.memory) == ["Has a cat"]
    assert len(texts(run.memory)) == 3


def test_what_another_stack_derived_from_an_erased_memory_is_left_out(run, install, family):
    there = Command(install(), "elsewhere")
    there("import", "-", stdin=family.export)
    (entry,) = there.memory.get(family.derived).sources
    newer = there.memory.remember(f"More on {MARK}", sources=[family.derived], detect=False)
    there.memory.remember("Has a dog", detect=False)
    there.memory.remember("Is unsure", key="mood", at=year(2020), detect=False)
    there.memory.remember(f"Is {MARK}", key="mood", at=year(2021), sources=[newer], detect=False)
    calm = there.memory.remember("Is calm", key="mood", at=year(2022), detect=False)
    run.memory.retract(entry).wait()

    run("import", "-", stdin=there("export").encode())

    assert texts(run.memory) == [f"I said {MARK}", "Has a cat", "Has a dog", "Is unsure", "Is calm"]
    assert next(run.memory.list(status="closed")).superseded_by == calm.id


def test_tombstones_travel_and_bar_an_older_export(run, install, family):
    kept = run.memory.remember("Mixed", sources=[family.said, list(run.memory.list())[-1]], detect=False)
    run.memory.retract(family.said, reason="incorrect").wait()
    newer, there = run("export").encode(), Command(install(), "restored")

    there("import", "-", stdin=newer)
    there("import", "-", stdin=family.export)

    assert texts(there.memory) == ["Has a cat", "Mixed"]
    assert there.memory.get(kept).sources == kept.sources
    assert there.memory.why(family.said).existence == "erased"


def test_a_newer_export_names_what_was_retracted_since(run, install, family):
    there = Command(install(), "restored")
    there("import", "-", stdin=family.export)
    run.memory.retract(family.said).wait()
    report = there.json("import", "-", stdin=run("export").encode())
    assert report["retracted_elsewhere"] == [family.said.id, family.derived.id]


def test_the_ledger_bars_what_a_new_database_has_no_tombstone_for(run, install, family):
    empty = install()
    empty.rt.ledger.append(Erasure(UUID(run.memory.id), "privacy", [UUID(family.said.id)]))
    there = Command(empty, "restored")
    there("import", "-", stdin=family.export)
    assert texts(there.memory) == ["Has a cat"]


def test_a_retraction_between_the_check_and_the_write_is_obeyed(run, shared, family, tmp_path):
    from ebbtide.transfer import importing
    from ebbtide.transfer.rows import Options

    def retract_once_checked(done, total):
        if total is None:
            run.memory.retract(family.said)

    (tmp_path / "export").write_bytes(family.export)
    copy = shared.scope()
    importing.run(copy, tmp_path / "export", Options(), dry_run=False, progress=retract_once_checked)
    assert texts(copy) == ["Has a cat"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda lines: lines[:-1], "without its end record"),
        (lambda lines: lines[:1] + lines[2:], "on no earlier line"),
        (lambda lines: lines + lines, "Import each export by itself"),
        (lambda lines: [json.dumps(json.loads(lines[0]) | {"version": 3}), *lines[1:]], "Upgrade"),
    ],
)
def test_a_damaged_export_is_refused_whole(run, shared, family, damage, cause):
    copy = Command(shared, run.scope + "-copy")
    assert cause in copy.error(
        "import", "-", stdin="\n".join(damage(family.export.decode().splitlines())).encode()
    )
    assert copy.memory.id is None


def test_a_failed_export_leaves_the_earlier_file(run, family, tmp_path, monkeypatch):
    def fail(*_):
        raise ebbtide.Unavailable("Postgres")

    (tmp_path / "export").write_text("earlier")
    monkeypatch.setattr("ebbtide.transfer.exporting._paged", fail)
    run.error("export", "-o", tmp_path / "export")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
