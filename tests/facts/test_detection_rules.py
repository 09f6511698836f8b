"""The decisions that are made around the model's scores."""

import pytest

from ebbtide.core.facts.rules.verdicts import MAX_NEIGHBOURS, Verdict, decide, worth_scoring
from ebbtide.domain.detection import Score, Thresholds

THRESHOLDS = Thresholds(close=0.98, unsure=0.5)
SURE_DUPLICATE = Score(replaces=0.0, duplicate=1.0)


@pytest.mark.parametrize(
    ("score", "verdict"),
    [
        (Score(0.98, 0.0), Verdict.REPLACES),
        (Score(0.97, 0.0), Verdict.UNSURE),
        (Score(0.49, 0.0), Verdict.COEXISTS),
        (Score(0.0, 0.6), Verdict.COEXISTS),
        (Score(1.0, 0.0, known_language=False), Verdict.UNSURE),
        (Score(0.9, 0.0, known_language=False), Verdict.COEXISTS),
        (Score(0.0, 1.0, known_language=False), Verdict.COEXISTS),
        (None, Verdict.COEXISTS),
    ],
)
def test_only_a_sure_score_of_readable_text_closes_or_groups(score, verdict):
    assert decide("The door is red", "The door is crimson", score, THRESHOLDS) is verdict


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("User likes green", "User dislikes green"),
        ("I like green", "I don't like green"),
        ("Anna likes green", "Anne likes green"),
        ("Anna likes green", "User likes green"),
        ("I work with Anna", "I work with Anna and Ben"),
        ("Anna owes Ben money", "Ben owes Anna money"),
        ("I have two cats", "I have three cats"),
        ("She is thirteen", "She is thirty"),
        ("The limit is 1.5 GB", "The limit is 15 GB"),
        ("The freezer is at -18", "The freezer is at 18"),
        ("The fee is $40", "The fee is €40"),
        ("The match ended 3 to 1", "The match ended 1 to 3"),
        ("Write to ann@example.com", "Write to ann@example.org"),
        ("The service is in C++", "The service is in C#"),
    ],
)
def test_statements_that_differ_in_a_particular_never_group_however_sure_the_model(one, other):
    assert decide(one, other, SURE_DUPLICATE, THRESHOLDS) is Verdict.COEXISTS
    assert decide(other, one, SURE_DUPLICATE, THRESHOLDS) is Verdict.COEXISTS


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("User likes green", "Green is a colour the user likes."),
        ("I have two cats", "I've got 2 cats"),
        ("Noor's rent is 1,200", "Noor pays 1200 in rent"),
        ("I dislike green", "I do not like green"),
    ],
)
def test_rewordings_group_when_the_model_is_sure(one, other):
    assert decide(one, other, SURE_DUPLICATE, THRESHOLDS) is Verdict.DUPLICATE


def test_only_a_few_near_neighbours_are_scored_nearest_first():
    crowd = [(number, 0.6 + number / 1000) for number in range(50)]
    assert worth_scoring(crowd) == list(range(49, 49 - MAX_NEIGHBOURS, -1))
    assert worth_scoring([("far behind", 0.3), ("near", 0.9)]) == ["near"]
    assert worth_scoring([("changed", 0.5), ("repeat", 0.99)]) == ["repeat", "changed"]
    assert worth_scoring([("unrelated", 0.05)]) == []
