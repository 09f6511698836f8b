"""mem0's dumps, MCP's graphs and Markdown."""

from datetime import UTC, datetime, timedelta

import pytest

from ebbtide import InvalidInput
from ebbtide.domain.checks import MAX_DURATION
from ebbtide.transfer import markdown_rows
from tests.transfer.reader import SAMPLES, read


def test_mem0s_typescript_names_read_as_its_python_names():
    dump = (SAMPLES / "mem0-typescript.json").read_text()
    assert read(dump) == read(dump.replace("createdAt", "created_at").replace("userId", "user_id"))
    assert [each.at.year for each in read(dump)] == [2025, 2023]


@pytest.mark.parametrize(
    "owner", [lambda name: {"userId": name}, lambda name: {"metadata": {"userId": name}}]
)
def test_mem0s_users_stay_apart_wherever_it_names_them(owner):
    dump = [{"id": name, "memory": f"Is {name}", **owner(name)} for name in ("ann", "bo")]
    with pytest.raises(InvalidInput, match="--user-id"):
        read(dump)
    assert [each.text for each in read(dump, user_id="bo")] == ["Is bo"]


@pytest.mark.parametrize("name", ["updated_at", "updatedAt"])
def test_an_update_dates_a_mem0_fact_and_does_not_make_it_another_row(name):
    row = {"id": "a", "memory": "Lives in Turin", "created_at": "2023-05-01T10:00:00-07:00"}
    (before,), (after,) = read([row]), read([row | {name: "2025-05-01T10:00:00Z"}])
    assert (before.at.year, after.at.year) == (2023, 2025)
    assert before.idempotency_key == after.idempotency_key


@pytest.mark.parametrize("place", [lambda fields: fields, lambda fields: {"metadata": fields}])
def test_a_mem0_row_lasts_to_the_end_of_its_expiration_date(place):
    def ttls(date):
        return [
            each.ttl for each in read([{"id": 1, "memory": "On a trial", **place({"expiration_date": date})}])
        ]

    assert (ttls("2020-01-31"), ttls(None), ttls("9999-12-31")) == ([], [None], [MAX_DURATION])
    end = datetime.now(UTC) + ttls("2090-01-31")[0]
    assert abs(end - datetime(2090, 2, 1, tzinfo=UTC)) < timedelta(hours=1)
    with pytest.raises(InvalidInput, match="`expiration_date`"):
        ttls("soon")


def test_mcp_rows_need_no_type():
    mira = {"name": "Mira", "entityType": "person", "observations": ["Keeps bees"]}
    works = {"from": "Mira", "to": "Fenwick", "relationType": "works_at"}
    for data in ([mira, works], {"entities": [mira], "relations": [works]}):
        assert [each.text for each in read(data)] == ["Mira: Keeps bees", "Mira works at Fenwick"]


def test_markdown_gives_each_note_with_what_stands_above_it():
    drafts = read(SAMPLES / "notes.md")
    assert [each.text for each in drafts] == [
        "Zoë maintains this project.",
        "Git > Never: push to main",
        "Git > Never: commit secrets\n- not even test keys",
        "Git: Run the tests with:\n```sh\n# all of them\nmake test\n```",
        "Git > Hosts: Name: oak; Use: staging",
        "Moved to Postgres 18",
    ]
    assert [(each.at, each.detect) for each in drafts[-2:]] == [
        (None, False),
        (datetime(2026, 3, 14, tzinfo=UTC), True),
    ]
    windows = "\ufeff" + (SAMPLES / "notes.md").read_text().replace("\n", "\r\n")
    assert read(windows, format="markdown") == drafts


def test_markdown_with_no_name_or_past_the_limit_is_refused():
    with pytest.raises(InvalidInput, match="--format markdown"):
        read("# Mira\n- Keeps bees\n")
    assert read("# Mira\n- Keeps bees\n", format="markdown")[0].text == "Mira: Keeps bees"
    with pytest.raises(InvalidInput, match="up to 1,000,000 characters"):
        read("a" * (markdown_rows.MAX_CHARS + 1), format="markdown")
