"""Time as people say it."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.dates.questions import NOW, questions
from ebbtide.core.recall.rules import dates
from ebbtide.core.recall.rules.query_dates import MAX_PERIODS, periods


def read(query, now=NOW):
    """Each period as its first and last day, or with hours where it has them."""

    def written(period):
        if period.start.hour or period.end.hour:
            return f"{period.start:%F %H:%M} {period.end:%F %H:%M}"
        return " ".join(
            dict.fromkeys(f"{each:%F}" for each in (period.start, period.end - timedelta(days=1)))
        )

    return ", ".join(map(written, periods(query, now)))


def check(table, now=NOW):
    rows = dict(map(str.strip, line.split("|")) for line in table.strip().splitlines())
    assert {query: read(query, now) for query in rows} == rows


def test_the_labelled_questions_are_read_as_labelled():
    def days(text):
        found = [(each.start.date(), (each.end - timedelta(seconds=1)).date()) for each in periods(text, NOW)]
        return found[0] if found else None

    # Christmas is read as three days, and labelled as one.
    assert [text for text, meant in questions() if days(text) != meant] == ["What did I get last Christmas?"]


def test_phrases_combine():
    check("""
        last night                                    | 2026-03-17 17:00 2026-03-18 06:00
        Who rang last Friday morning?                 | 2026-03-13 04:00 2026-03-13 12:00
        on the evening of 3 March 2026                | 2026-03-03 17:00 2026-03-04 00:00
        an hour ago                                   | 2026-03-18 17:45 2026-03-18 19:15
        a week ago today                              | 2026-03-11
        two or three days ago                         | 2026-03-15 2026-03-16
        a year and two months ago                     | 2025-01-03 2025-02-02
        the week after next                           | 2026-03-30 2026-04-05
        the Tuesday before last                       | 2026-03-10
        the day before last Tuesday                   | 2026-03-16
        last week on Tuesday                          | 2026-03-10
        last year in June                             | 2025-06-01 2025-06-30
        the 5th of last month                         | 2026-02-05
        the twenty-first of May, 2023                 | 2023-05-21
        Tuesday, Sept. 3 2024                         | 2024-09-03
        at 2023-05-03T10:00                           | 2023-05-03
        on 3/4/2025                                   | 2025-03-04, 2025-04-03
        the winter of 2022                            | 2022-12-01 2023-02-28
        Q3 2025                                       | 2025-07-01 2025-09-30
        mid-June 2025                                 | 2025-06-11 2025-06-20
        the last week of May 2025                     | 2025-05-25 2025-05-31
        the first Monday of last month                | 2026-02-02
        the week of 4 March 2026                      | 2026-03-02 2026-03-08
        the weekend before 22 March 2024              | 2024-03-16 2024-03-17
        the week before 22 March 2024                 | 2024-03-15 2024-03-21
        March 2-6, 2026                               | 2026-03-02 2026-03-06
        from November to February 2025                | 2024-11-01 2025-02-28
        from last Friday to Monday                    | 2026-03-13 2026-03-16
        What has changed since November?              | 2025-11-01 2026-03-18
        this time last year                           | 2025-03-03 2025-04-02
        Compare yesterday and last Friday             | 2026-03-17, 2026-03-13
        What happened on 29 February?                 | 2024-02-29
        my last month’s rent                          | 2026-02-01 2026-02-28
        WHAT DID I DO YESTERDAY                       | 2026-03-17
        Did I see May last week?                      | 2026-03-09 2026-03-15
        Did I see June 2 days ago?                    | 2026-03-16
    """)


def test_the_tense_says_which_friday():
    check("""
        What did I do on Friday?                      | 2026-03-13
        What is the book I read on Friday?            | 2026-03-13
        What is planned on Friday?                    | 2026-03-20
        Where did we go this weekend?                 | 2026-03-14 2026-03-15
        Where are we going this weekend?              | 2026-03-21 2026-03-22
        What did I do on Wednesday?                   | 2026-03-18, 2026-03-11
        Suggest a novel like the one from last month  | 2026-02-01 2026-02-28
    """)


def test_what_only_looks_like_a_date_is_none():
    check("""
        What should I cook tonight?                   |
        What do I usually cook on Friday?             |
        Will the battery last two days?               |
        When did I last fall?                         |
        This may be wrong, but do I ski?              |
        What is in June's car?                        |
        Did I give Jan 20 dollars?                    |
        Did I buy it on Black Friday?                 |
        Do I watch Saturday Night Live?               |
        What did I spend on sun cream?                |
        What do I drink in the summer?                |
        Is it the second of the two?                  |
        on 31 June 2023                               |
        version 1.2.2024.5 of 2023-05-1234            |
    """)


def test_the_calendar_holds_at_its_edges():
    new_year = datetime(2027, 1, 1, 0, 30, tzinfo=ZoneInfo("Pacific/Auckland"))
    check(
        """
        last year   | 2026-01-01 2026-12-31
        last month  | 2026-12-01 2026-12-31
        this week   | 2026-12-28 2027-01-03
        tonight     | 2026-12-31 17:00 2027-01-01 06:00
        """,
        new_year,
    )
    check("last month | 2026-02-01 2026-02-28", NOW.replace(day=31))
    check("last weekend | 2026-03-07 2026-03-08", NOW.replace(day=15))
    [short] = periods("ten days ago", NOW)  # The clocks went forward.
    assert short.end.timestamp() - short.start.timestamp() == 23 * 3_600


WORDS = """the last this next past of in on from to between and since before after ago back early end first half few
    0 2 31 999 5th 1900 2024 2024-02 3/4/2025 day days night week weeks weekend month year years hours today tomorrow
    Monday Sun may March Feb. fall Q4 Christmas did is should , ? - ſun İn"""


@given(
    st.lists(st.sampled_from(WORDS.split()), max_size=8).map(" ".join),
    st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1), timezones=st.timezones()),  # noqa: DTZ001
)
def test_any_jumble_of_time_words_gives_sound_periods(query, now):
    found = periods(query, now)
    assert len(found) <= MAX_PERIODS
    assert all(each.start < each.end for each in found)


def test_nearness_steps_down_outside_a_period_and_fades_slower_after_it():
    [day] = periods("yesterday", NOW)
    start, end, two_days = day.start.timestamp(), day.end.timestamp(), 2 * dates.DAY_SECONDS
    times = np.array([start, end, end + two_days, start - two_days])
    first, midnight, after, before = dates.nearness(times, np.zeros(4), [day])
    assert 1 == first > midnight == dates.JUST_OUTSIDE > after > before > 0
    [summer] = periods("last summer", NOW)
    assert dates.nearness(np.array([summer.end.timestamp()]), np.zeros(1), [summer]) == [1]


def test_what_is_told_afterwards_counts_for_the_day_if_it_names_a_time(memory):
    at = "2025-05-04T09:00:00Z"
    told = memory.remember("Went kayaking yesterday", kind="episodic", at=at)
    done = memory.remember("Went swimming", kind="episodic", at=at)

    hits = memory.recall("Where did I go on 3 May 2025?")

    assert [hit.id for hit in hits] == [told.id, done.id]
    assert hits[0].parts["date"] > 3 * hits[1].parts["date"] > 0


def test_recall_picks_the_day_by_the_scopes_zone(memory):
    # At any hour, one of these zones is on another day than UTC.
    for zone in map(ZoneInfo, ("Pacific/Kiritimati", "Pacific/Pago_Pago")):
        memory.set_policy(timezone=zone.key)
        late = datetime.now(zone).replace(hour=23)
        dinners = {1: "lentil soup", 2: "mushroom risotto", 3: "fish pie", 7: "pad thai", 8: "pizza"}
        said = {
            ago: memory.remember(
                f"Had {dish} for dinner", kind="episodic", at=(late - timedelta(days=ago)).astimezone(UTC)
            ).id
            for ago, dish in dinners.items()
        }
        asked = {"last night": 1, "the day before yesterday": 2, "seven days ago": 7}
        asked[f"last {late - timedelta(days=3):%A}"] = 3
        for when, ago in asked.items():
            assert memory.recall(f"What did I have for dinner {when}?")[0].id == said[ago], when
        for each in said.values():
            memory.forget(each)


def test_last_month_is_the_month_before_this_one(memory):
    first = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0)
    earlier = (first - timedelta(days=1)).replace(day=2)
    wanted = memory.remember("Read the novel Middlemarch", kind="episodic", at=earlier)
    memory.remember("Read the novel Piranesi", kind="episodic", at=first)
    memory.remember("Read the novel Beloved", kind="episodic", at=earlier - timedelta(days=3))

    assert memory.recall("Which novel did I read last month?")[0].id == wanted.id
