import pytest

from tests.chaos import checker, sabotage
from tests.chaos.history import History, Read, Retraction, Write
from tests.chaos.run import run
from tests.chaos.workload import Workload

pytestmark = pytest.mark.slow


def test_a_short_run_that_kills_each_service_breaks_no_promise(tmp_path):
    figures, violations = run(tmp_path, seed=1, kills=5, operations=400)

    assert violations == []
    assert len(figures["kills"]) == 5
    assert min(figures["judged"][rule] for rule in ("had to be hidden", "had to be readable")) > 50


@pytest.mark.parametrize(
    ("safeguard", "violation"),
    [
        ("holds", "retracted text read"),
        ("lineage", "retracted text read"),
        ("far-lineage", "retracted text read"),
        ("release", "not back after undo"),
    ],
)
def test_the_checker_fails_a_run_without_a_safeguard(install, safeguard, violation):
    site = install()
    sabotage.remove(site.options["postgres_url"], safeguard)
    workload = Workload(site.client, seed=2)

    # With one writer and no worker, the seed decides everything.
    with workload.running(writers=1):
        workload.allow(200)
        workload.wait_for(200)
    workload.read_everything()

    assert violation in {each.kind for each in checker.check(workload.history)[0]}


def verdict(write, retraction, *, seen):
    """Of one read, from time 10 to 11, of a memory written from 0 to 1."""
    write = Write("s", "mk1x", start=0, end=1, id="1", outcome=write)
    retractions = [Retraction("s", "R", ("mk1x",), **retraction)] if retraction else []
    found = (frozenset({"1"}), frozenset({"mk1x"})) if seen else ()
    violations, _ = checker.check(
        History([write], retractions, [Read("s", "get", 10, 11, ("mk1x",), *found)])
    )
    return "wrong" if violations else "right"


HELD = {"start": 2, "end": 3, "known_at": 3, "outcome": "acknowledged"}


@pytest.mark.parametrize(
    ("write", "retraction", "if_seen", "if_missing"),
    [
        ("acknowledged", None, "right", "wrong"),
        ("unknown", None, "right", "right"),
        ("acknowledged", HELD, "wrong", "right"),
        ("unknown", HELD, "wrong", "right"),
        ("acknowledged", HELD | {"end": 10.5, "known_at": 10.5}, "right", "right"),
        ("acknowledged", {"start": 2, "end": 3, "outcome": "unknown"}, "right", "right"),
        ("acknowledged", {"start": 2, "end": 3, "outcome": "refused"}, "right", "wrong"),
        ("acknowledged", HELD | {"undo": "acknowledged", "undo_start": 4, "undo_end": 5}, "right", "wrong"),
        ("acknowledged", HELD | {"undo": "unknown", "undo_start": 4}, "right", "right"),
        ("acknowledged", HELD | {"undo": "too-late", "undo_start": 4, "undo_end": 5}, "wrong", "right"),
    ],
)
def test_the_checker_allows_either_answer_just_where_the_outcome_is_open(
    write, retraction, if_seen, if_missing
):
    assert [verdict(write, retraction, seen=seen) for seen in (True, False)] == [if_seen, if_missing]
