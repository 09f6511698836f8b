import json
from datetime import UTC, datetime

import pytest

from ebbtide.domain.strategies import FACT, PASSAGE
from ebbtide.transfer.report import BATCH
from tests.transfer.reader import SAMPLES

THREE = ["Zoë prefers oat milk, no sugar", "Works at Fenwick", 'Said "call me Zo" at the café']


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def imported(run):
    """Without the facts and passages that a worker may have drawn from turns by now."""
    return [each for each in run.memory.list() if each.strategy not in (FACT, PASSAGE)]


def texts(run):
    return [each.text for each in imported(run)]


@pytest.mark.parametrize(
    ("name", "format", "expected"),
    [
        ("memories.jsonl", "jsonl", THREE),
        ("memories.csv", "csv", THREE),
        ("mem0.json", "mem0", ["Zoë is vegetarian", "Plays the cello"]),
        (
            "graph.jsonl",
            "mcp-memory",
            ["Zoë: Speaks Welsh", "Zoë: Runs on Sundays", "Fenwick: company", "Zoë works at Fenwick"],
        ),
        ("chat.json", "chat", ["I moved to Zürich", "Welcome!"]),
        ("chatgpt.json", "chatgpt", ["I moved to Zürich", "Welcome to Zürich!", "I keep bees"]),
        ("claude.json", "claude", ["I moved to Zürich", "Welcome!", "I keep bees", "How many hives?"]),
    ],
)
def test_each_format_is_recognised_and_imported_once(run, name, format, expected):
    rehearsal = run.json("import", SAMPLES / name, "--dry-run")
    assert (rehearsal["format"], rehearsal["created"], run.memory.id) == (format, len(expected), None)

    assert run.json("import", SAMPLES / name, "--no-detect")["created"] == len(expected)
    again = run.json("import", SAMPLES / name)

    assert (again["created"], again["existing"]) == (0, len(expected))
    assert texts(run) == expected


def test_fields_reach_the_memory_and_unknown_ones_its_metadata(run):
    assert "Kept as metadata: source" in run("import", SAMPLES / "memories.csv", "--no-detect")
    run("import", SAMPLES / "chat.json", "--session", "tuesday")

    first, *_, last = imported(run)
    assert (first.kind, first.importance, first.pinned) == ("preference", 0.8, True)
    assert (first.valid_from, first.metadata) == (datetime(2026, 3, 14, tzinfo=UTC), {"source": "survey"})
    assert (last.kind, last.session, last.metadata) == ("episodic", "tuesday", {"role": "assistant"})
    assert (last.role, last.speaker) == ("assistant", "assistant")


def test_identical_rows_stay_two_and_a_longer_file_adds_just_its_new_rows(run):
    yes, no = ({"text": word, "kind": "episodic"} for word in ("yes", "no"))
    run("import", "-", stdin=jsonl(yes, yes))
    run("import", "-", stdin=jsonl(no, yes, yes, yes))
    assert texts(run) == ["yes", "yes", "no", "yes"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"text": "my-secret", "kind": "rumour"}, "`kind`"),
        ({"text": "my-secret", "sources": ["6f1f6c1e-0000-4000-8000-000000000000"]}, "not in this scope"),
        ({"text": "my-secret", "idempotency_key": "0"}, "another text"),
    ],
)
def test_a_bad_row_after_many_good_ones_is_named_and_nothing_is_written(run, bad, cause):
    good = [{"text": f"Note {number}", "idempotency_key": str(number)} for number in range(BATCH + 1)]
    message = run.error("import", "-", stdin=jsonl(*good, bad))
    assert f"Line {BATCH + 2}:" in message and cause in message and "my-secret" not in message
    assert run.memory.id is None


def test_an_interrupted_import_goes_on_where_it_stopped(run, monkeypatch):
    from ebbtide import Unavailable
    from ebbtide.core.memories import write

    def fail_after_one_batch(tx, drafts, write=write.write):
        if tx.last_seq:
            raise Unavailable("Postgres")
        return write(tx, drafts)

    rows = jsonl({"text": "a", "kind": "task"}, {"text": "b", "kind": "task"})
    with monkeypatch.context() as patch:
        patch.setattr("ebbtide.transfer.report.BATCH", 1)
        patch.setattr(write, "write", fail_after_one_batch)
        assert "Postgres" in run.error("import", "-", stdin=rows)
    assert texts(run) == ["a"]

    run("import", "-", stdin=rows)
    assert texts(run) == ["a", "b"]


def test_a_retracted_row_stays_gone_whatever_its_metadata_or_spacing(run):
    run(
        "import",
        "-",
        stdin=jsonl({"text": "Has a cat", "kind": "task"}, {"text": "Has a dog", "kind": "task"}),
    )
    run.memory.retract(next(run.memory.list())).wait()

    report = run.json("import", "-", stdin=b"text,seen\nHas  a cat,twice\nHas a dog,once\n")

    assert (report["created"], report["existing"], report["erased"]) == (0, 1, 1)
    assert texts(run) == ["Has a dog"]


def test_importing_again_after_retract_all_brings_back_not_even_the_name(run):
    run("import", SAMPLES / "chat.json")
    run.memory.retract_all().wait()
    assert run.json("import", SAMPLES / "chat.json")["erased"] == 2
    assert run.memory.id is None


def test_two_users_of_a_mem0_dump_never_share_a_scope(run):
    dump = [{"id": name, "memory": f"Is {name}", "user_id": name} for name in ("ann", "bo")]
    data = json.dumps({"results": dump}).encode()
    assert "--user-id" in run.error("import", "-", stdin=data)
    assert run.json("import", "-", "--user-id", "bo", "--no-detect", stdin=data)["skipped"] == 1
    assert texts(run) == ["Is bo"]


def test_a_file_that_cannot_be_read_is_named(run, tmp_path):
    assert "No such file" in run.error("import", tmp_path / "missing.csv")
    assert "directory" in run.error("import", tmp_path)


def test_two_senders_turns_both_stay_and_the_report_counts_the_undated(run):
    talk = [
        {"sender": "Mira", "content": "I live in Ghent."},
        {"sender": "Tomas", "content": "I live in Turin."},
    ]
    assert run.json("import", "-", stdin=jsonl({"messages": talk}))["undated"] == 2
    run.memory.settle()
    assert [(each.role, each.speaker, each.status) for each in imported(run)] == [
        ("user", "Mira", "active"),
        ("user", "Tomas", "active"),
    ]


# Each file with the texts and keys that release 0.1.0 made of it.
RELEASED = json.loads((SAMPLES / "released.json").read_bytes())


@pytest.mark.parametrize("name", RELEASED)
def test_a_file_that_the_last_release_imported_adds_nothing_and_revives_nothing(run, tmp_path, name):
    (tmp_path / name).write_text(RELEASED[name]["file"])
    *kept, last = (
        run.memory.remember(text, kind="task", idempotency_key=key) for text, key in RELEASED[name]["stored"]
    )
    run.memory.retract(last)

    report = run.json("import", tmp_path / name)

    assert (report["created"], report["erased"]) == (0, 1)
    assert texts(run) == [each.text for each in kept]
