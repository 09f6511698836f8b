"""A memory is dated by the day on which it was said, where it was said."""

import json
from datetime import UTC, datetime
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pytest

from ebbtide.domain import prompt
from ebbtide.domain.policy import Policies, Policy
from ebbtide.errors import InvalidInput
from ebbtide.integrations.mcp import build
from tests.integrations.talking import talk
from tests.nightly.support import REMARKS, night, say, summaries
from tests.server.serving import Served
from tests.support.command import Command

EVENING = "2026-03-03T19:00:00-08:00"
CALIFORNIA = "America/Los_Angeles"


def began(memory):
    return memory.valid_from.isoformat()


def test_an_offset_is_kept_by_the_prompt_and_by_later_versions(memory):
    said = memory.remember("Dentist tomorrow", kind="episodic", at=EVENING)
    old = memory.remember("Lives in Ghent", key="city", at="2020-01-01T12:00:00Z")
    memory.remember("Lives in Fresno", key="city", at=EVENING)

    assert "- [2026-03-03] Dentist tomorrow" in memory.recall("dentist").as_prompt()
    assert "true until 2026-03-03" in prompt.render([], [memory.get(old)])
    assert began(memory.update(said, text="Dentist tomorrow at ten")) == EVENING


def test_facts_and_passages_have_their_turns_offset(memory):
    long = "I live in Fresno. " + " ".join(
        f"Crate {number} went out on the early van." for number in range(80)
    )
    memory.observe([{"role": "user", "content": each, "at": EVENING} for each in ("I work at Oriel.", long)])
    memory.settle()

    with memory._session.reading(memory._ref) as view:
        rows = view.rows(
            """SELECT strategy, offset_minutes FROM memory JOIN content USING (scope_id, seq)
               WHERE scope_id = %(scope)s"""
        )
    assert len({row.strategy for row in rows}) == 3
    assert {row.offset_minutes for row in rows} == {-480}


def test_a_time_in_utc_is_read_in_the_scopes_zone_and_stays_there_after_a_move(memory, shared):
    earlier = memory.remember("From before it had a zone", at="2026-03-04T03:00:00Z")
    assert earlier.valid_from.tzinfo is UTC
    memory.set_policy(timezone=CALIFORNIA)
    summer = memory.remember("In summer", at="2026-07-04T03:00:00Z")
    london = memory.remember("In London", at=datetime(2026, 3, 4, 3, tzinfo=ZoneInfo("Europe/London")))
    nowhere = memory.remember("At no real offset", at="2026-03-04T23:00:00+20:00")

    assert began(memory.get(earlier)) == began(nowhere) == EVENING
    assert began(london) == "2026-03-04T03:00:00+00:00"
    assert (
        memory.remember("Just now").valid_from.utcoffset() == datetime.now(ZoneInfo(CALIFORNIA)).utcoffset()
    )
    memory.set_policy(timezone="Asia/Tokyo")
    assert began(memory.get(summer)) == "2026-07-03T20:00:00-07:00"

    scope_id = UUID(memory.id)
    memory.retract_all().wait()
    assert "timezone" not in shared.rows("SELECT policy FROM scope WHERE id = %(id)s", id=scope_id)[0].policy


def test_the_hour_that_comes_twice_keeps_its_order(memory):
    zone = ZoneInfo(CALIFORNIA)
    second = memory.remember("Gate 2", key="gate", at=datetime(2025, 11, 2, 1, 10, fold=1, tzinfo=zone))
    first = memory.remember("Gate 1", key="gate", at=datetime(2025, 11, 2, 1, 50, tzinfo=zone))

    assert first.valid_from < second.valid_from == first.valid_to


def test_repeats_and_summaries_go_by_the_local_day(memory):
    memory.set_policy(timezone=CALIFORNIA)
    # The last two share a day in UTC, and the first two in California.
    times = ["2026-03-03T17:00:00Z", "2026-03-04T03:00:00Z", "2026-03-04T17:00:00Z"]
    runs = [memory.remember("Went for a run", kind="episodic", session="runs", at=at) for at in times]
    said = [say(memory, [text], session="chat", at=at)[0] for text, at in zip(REMARKS, times, strict=False)]

    night(memory)

    morning, evening, next_day = (memory.get(each).group for each in runs)
    assert morning == evening != next_day
    [summary] = summaries(memory)
    assert (summary.sources, began(summary)) == ([each.id for each in said[:2]], EVENING)


def test_imports_and_exports_keep_the_day(shared, tmp_path):
    here, there = (Command(shared, f"scope-{uuid4().hex[:8]}") for _ in range(2))
    assert here.json("set-policy", "timezone=America/New_York")["timezone"] == "America/New_York"
    rows = {"Dentist": EVENING, "Quiz": "2026-03-14", "Call": "2026-03-04T03:00:00Z"}
    (tmp_path / "rows.json").write_text(json.dumps([{"text": text, "at": at} for text, at in rows.items()]))

    here("import", tmp_path / "rows.json", "--no-detect")
    here("export", tmp_path / "export.jsonl")
    there("import", tmp_path / "export.jsonl")

    for run in (here, there):
        assert {each.text: began(each) for each in run.memory.list()} == {
            "Dentist": EVENING,
            "Quiz": "2026-03-14T00:00:00+00:00",
            "Call": "2026-03-03T22:00:00-05:00",
        }
    assert "2026-03-04" not in here("list")


def test_http_and_mcp_keep_the_offset(shared):
    with Served(shared) as served:
        api = served.caller("operator")
        assert api("set_policy", overrides={"timezone": "Asia/Tokyo"})["figures"]["timezone"] == "Asia/Tokyo"
        api("observe", messages=[{"role": "assistant", "content": "Noted.", "at": EVENING}])

    async def conversation(call, _):
        return await call("remember", text="Dentist tomorrow", kind="episodic", at=EVENING)

    assert talk(build(api.memory), conversation)["valid_from"] == EVENING
    assert [began(each) for each in api.memory.list()] == [EVENING] * 2


def test_a_zone_must_be_a_known_name_and_a_time_must_have_one(memory):
    for name in ("PST", "America", "America/Springfield", "localtime", "../UTC", "+02:00", "", "A" * 999):
        with pytest.raises(InvalidInput, match=r"`timezone` is not a known time zone.*America/Los_Angeles"):
            memory.set_policy(timezone=name)
    memory.set_policy(timezone=CALIFORNIA)
    with pytest.raises(InvalidInput, match="`at` has no time zone"):
        memory.remember("Dentist", at="2026-03-03T19:00")

    policies = Policies({"scopes": {"us:*": {"timezone": CALIFORNIA}}})
    assert policies.resolve("us:1", {}).zone == ZoneInfo(CALIFORNIA)
    assert policies.resolve("us:1", {}).version != policies.default.version == Policy(timezone="UTC").version
