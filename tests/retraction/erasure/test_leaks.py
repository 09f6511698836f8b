"""Errors that quote content must not carry it into Temporal, the logs, the audit trail or an exception."""

import traceback

import pytest

import ebbtide
from tests.retraction.erasure.marks import in_files, new_mark
from tests.retraction.erasure.unruly import ERRORS
from tests.support.installation import WAIT_S, eventually

pytestmark = pytest.mark.slow


def assert_nowhere(own, mark, control, *errors):
    """`control` is something harmless that the same failure does leave in all three places."""
    for folder in ("temporal", "logs"):
        assert set(in_files(own.home / folder, {"mark": mark, "control": control})) == {"control"}
    [(records,)] = own.run(
        """SELECT concat((SELECT array_agg(a) FROM audit a), (SELECT array_agg(o) FROM outbox o),
                         (SELECT array_agg(r) FROM retraction r), (SELECT array_agg(e) FROM event e))"""
    )
    assert (mark in records, control in records) == (False, True)
    for error in errors:
        assert mark not in repr(error) + "".join(traceback.format_exception(error))


def failure_of(retraction):
    with pytest.raises(ebbtide.WorkFailed) as raised:
        retraction.wait(WAIT_S)
    return raised.value


def test_a_sinks_errors_lose_their_words(own):
    mark, retractions = new_mark(), {}
    for name in ERRORS:
        memory = own.client.scope(f"{name}:{mark}")
        retractions[name] = memory.retract(memory.remember(mark, kind="episodic"))

    outage = retractions.pop("outage")
    assert outage.wait(WAIT_S).stores["quoting"].erased == 1
    errors = [failure_of(each) for each in retractions.values()]

    assert {name: each.error_code for name, each in retractions.items()} == {
        "value": "unexpected-ValueError",
        "ours": "unexpected-Refused",
        "stop": "unexpected-RuntimeError",
        "exit": "sink-exited",
    }
    assert_nowhere(own, mark, "unexpected-ValueError", *errors)
    assert in_files(own.home / "logs", {"thread": "uncaught exception"})


@pytest.mark.parametrize(
    ("strategy", "code"), [("raises", "unexpected-ValueError"), ("babbles", "invalid-input")]
)
def test_a_strategys_errors_lose_their_words_and_do_not_delay_erasure(own, strategy, code):
    mark, memory = new_mark(), own.client.scope(new_mark())
    one, other = (memory.remember(f"{mark} {word}", kind="episodic") for word in ("one", "other"))
    mixed = memory.remember(f"{mark} both", sources=[one, other], strategy=strategy)

    retraction = memory.retract(one)

    assert retraction.wait(WAIT_S).erased == [one.id, mixed.id]
    eventually(
        lambda: own.run("SELECT 1 FROM outbox WHERE memory_id = %s AND error_code = %s", mixed.id, code)
    )
    assert_nowhere(own, mark, retraction.id)
    assert in_files(own.home / "logs", {"code": code})
    memory.retract_all().wait(WAIT_S)


def test_the_databases_errors_lose_their_words(own):
    mark, memory = new_mark(), own.client.scope(new_mark())
    stored = memory.remember(mark, kind="episodic")
    own.run(
        """CREATE FUNCTION quote() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '%', OLD; END $$;
           CREATE TRIGGER quoting BEFORE DELETE ON content FOR EACH ROW EXECUTE FUNCTION quote();
           ALTER TABLE content ADD CONSTRAINT quoting CHECK (false) NOT VALID"""
    )
    try:
        with pytest.raises(ebbtide.EbbtideError, match="CheckViolation") as refused:
            memory.remember(f"{mark} again", key=mark, metadata={mark: mark})
        retraction = memory.retract(stored)
        failed = failure_of(retraction)
    finally:
        own.run("DROP FUNCTION quote CASCADE; ALTER TABLE content DROP CONSTRAINT quoting")

    assert_nowhere(own, mark, "database-error", refused.value, failed)
    retraction.retry()
    assert retraction.wait(WAIT_S).erased == [stored.id]


def test_a_refused_call_does_not_quote_its_arguments(own):
    mark = new_mark()
    memory = own.client.scope(mark)
    first = memory.remember("One text", idempotency_key=mark)
    calls = [
        lambda: memory.remember(mark * 10_000),
        lambda: memory.remember(f"{mark}\0"),
        lambda: memory.remember(f"{mark}\ud800"),
        lambda: memory.remember(mark, idempotency_key=mark),
        lambda: memory.remember(mark, kind=mark),
        lambda: memory.remember(mark, sources=[mark]),
        lambda: memory.remember(mark, metadata={mark: object()}),
        lambda: memory.remember(mark, at=mark),
        lambda: memory.remember_many([mark]),
        lambda: memory.recall(mark, where=mark),
        lambda: memory.get(mark),
        lambda: memory.get(key=mark),
        lambda: memory.retract(key=mark),
        lambda: memory.retract(first, ref=f"about {mark}"),
        lambda: memory.cache.set(mark, {mark: object()}),
        lambda: own.client.scope(mark * 1_000),
    ]
    for call in calls:
        with pytest.raises(ebbtide.EbbtideError) as raised:
            call()
        assert mark not in repr(raised.value) + "".join(traceback.format_exception(raised.value))
