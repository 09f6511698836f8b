"""Terms, dates and the parts of a question."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.core.recall.rules import question
from ebbtide.domain.terms import analyse, keywords

NOW = datetime(2024, 6, 15, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("lodz cafe", "A CAFÉ in Łódź"),
        ("strasse", "Straße"),
        ("buying kayaks", "I bought a kayak"),
        ("苏州", "我住在苏州"),
        ("서울", "서울에서 살아요"),
        ("दिल्ली", "मैं दिल्ली में हूँ"),
        ("ord-17", "(ＯＲＤ-17)."),
        ("ann", "Ann’s"),
    ],
)
def test_a_text_holds_the_terms_of_another_spelling(query, text):
    assert set() < set(keywords(query)) <= set(analyse(text).terms)


@pytest.mark.parametrize(("one", "other"), [("A-17-B", "B-17-A"), ("C++", "C#"), ("v1.2", "v2.1")])
def test_identifiers_of_the_same_parts_differ(one, other):
    assert not set(keywords(one)) <= set(keywords(other))


def test_news_tells_more_than_a_question_and_that_more_than_thanks():
    texts = ["Bo: Wow, thanks, that's great!", "Bo: Did you adopt a dog?", "Bo: I adopted a dog last week."]
    thanks, asked, news = map(analyse, texts)
    assert thanks.information < asked.information < news.information
    assert (asked.speaker, asked.asks, news.asks) == ("bo", True, False)


@given(st.text())
def test_any_text_can_be_analysed_and_asked(text):
    analysis = analyse(text)
    assert 0 <= analysis.information <= 1
    assert len(set(analysis.terms)) == len(analysis.terms)
    assert len(question.parse(text, question.possible_speakers(text), NOW).clauses) <= 1 + question.MAX_PARTS


@pytest.mark.parametrize(
    ("query", "clauses"),
    [
        (
            "Where does Ann work, and what is Ann's dog called?",
            ["Where does I work", "what is my dog called"],
        ),
        ("What is my blood type and my address?", ["What is my blood type", "my address"]),
        ("Do I like salt and pepper?", []),
        ("Did I move, and why?", []),
    ],
)
def test_a_question_splits_only_where_each_part_has_a_subject(query, clauses):
    assert [clause.text for clause in question.parse(query, ["ann"], NOW).clauses[1:]] == clauses
