import re
from datetime import timedelta
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ebbtide
from ebbtide.core.nightly.rules import gist, salience
from ebbtide.core.nightly.rules.decay import freshness
from ebbtide.domain.policy import Policies
from ebbtide.domain.records import Kind

YEAR = timedelta(days=365)
ages = st.timedeltas(-YEAR, 5_000 * YEAR)


@given(st.sampled_from(get_args(Kind)), ages, ages)
def test_freshness_never_rises_with_age_and_the_protected_never_fade(kind, one, other):
    assert 0 <= freshness(kind, max(one, other)) <= freshness(kind, min(one, other)) <= 1
    assert freshness(kind, one, protected=True) == 1


def test_each_kind_fades_in_its_own_way():
    assert freshness("episodic", YEAR) < freshness("semantic", YEAR) < freshness("constraint", YEAR) == 1
    assert freshness("task", YEAR, closed_for=timedelta(days=7)) == freshness("task", YEAR) / 2 == 0.5
    assert freshness("procedural", timedelta(0), helped=1, misled=3) < freshness("procedural", YEAR) == 1


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("Remember this: the gate code is 12", True),
        ("User: remember, I'm vegan", True),
        ("Don't forget that my passport expires in May", True),
        ("I remember that summer well", False),
        ("I'll never forget that trip", False),
        ("It was a day to remember.", False),
        ("Remember to have fun", False),
        ("Remember, you've got this!", False),
        ("Keep in mind that you did your best", False),
    ],
)
def test_a_request_to_remember_is_told_from_a_reminiscence(text, asks):
    assert bool(re.search(salience.ASKS_TO_BE_KEPT, text.lower())) == asks


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Ann manages Ben", "Ben manages Ann"),
        ("Retry if x > 3", "Retry if x < 3"),
        ("The dose is 1.5 mg", "The dose is 15 mg"),
        ("The password is Tiger", "The password is tiger"),
        ("Does not really like jazz", "Does not like jazz"),
        ("Takes vitamin A", "Takes vitamin"),
        ("Likes green", "Likes green?"),
    ],
)
def test_statements_that_may_differ_in_meaning_are_not_the_same(one, other):
    assert not gist.same(one, other)


def test_policy_runs_from_defaults_through_prefixes_and_a_name_to_overrides():
    tables = {"user:vip": {"hot_cap": 4}, "user:v*": {"hot_cap": 3}, "user:*": {"hot_cap": 2, "warm_cap": 9}}
    policies = Policies({"hot_cap": 1, "scopes": tables})

    caps = [policies.resolve(name, {}).hot_cap for name in ("team", "user:a", "user:vera", "user:vip")]

    assert caps == [1, 2, 3, 4]
    overridden = policies.resolve("user:vip", {"hot_cap": 5})
    assert (overridden.hot_cap, overridden.warm_cap) == (5, 9)


@pytest.mark.parametrize(
    "document", [{"hot_cap": 0}, {"hotcap": 5}, {"scopes": 3}, {"scopes": {"a": 1}}, {"max_age": "soon"}]
)
def test_a_bad_policy_is_refused(document):
    with pytest.raises(ebbtide.InvalidInput):
        Policies(document)
