import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from ebbtide.core import extension_calls
from ebbtide.core.extension_calls import Busy, Exited, ExtensionCalls, Hung
from tests.support.installation import WAIT_S, eventually


@pytest.fixture
def over():
    event = threading.Event()
    yield event
    event.set()


def strand(calls, scope_id, over):
    calls.timeout_s = 0.001
    with pytest.raises(Hung, match="did not return"):
        calls.run("sink", "notes", scope_id, over.wait)
    calls.timeout_s = WAIT_S


def test_hung_calls_are_bounded_for_a_scope_and_for_a_sink(over):
    calls, unlucky = ExtensionCalls(WAIT_S), uuid4()
    for _ in range(extension_calls.MAX_HUNG_PER_SCOPE):
        strand(calls, unlucky, over)
    with pytest.raises(Hung, match="not called"):
        calls.run("sink", "notes", unlucky, list)
    assert calls.run("sink", "notes", uuid4(), list) == calls.run("sink", "other", unlucky, list) == []

    while not calls.exhausted():
        strand(calls, uuid4(), over)
    assert calls.hung("sink") == extension_calls.MAX_HUNG
    with pytest.raises(Hung, match="not called"):
        calls.run("sink", "notes", uuid4(), list)
    assert calls.run("sink", "other", uuid4(), list) == []

    over.set()
    eventually(lambda: not calls.hung("sink"))
    assert calls.run("sink", "notes", unlucky, list) == []


def test_slow_sinks_of_many_scopes_leave_room_for_strategies(over):
    calls, most = ExtensionCalls(WAIT_S), extension_calls.MAX_RUNNING_PER_KIND
    with ThreadPoolExecutor(most) as pool:
        try:
            for _ in range(most):
                pool.submit(calls.run, "sink", "notes", uuid4(), over.wait)
            eventually(lambda: len(calls.scopes_running("sink")) == most)
            with pytest.raises(Busy):
                calls.run("sink", "notes", uuid4(), list)
            assert calls.run("strategy", "join", uuid4(), list) == []
        finally:
            over.set()


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (SystemExit, Exited),
        (KeyboardInterrupt, Exited),
        (asyncio.CancelledError, Exited),
        (TimeoutError, TimeoutError),
    ],
)
def test_an_exit_becomes_an_error_and_a_sinks_own_timeout_stays_an_outage(raised, seen):
    def work():
        raise raised("content")

    with pytest.raises(seen) as caught:
        ExtensionCalls(WAIT_S).run("sink", "notes", uuid4(), work)
    assert seen is raised or "content" not in str(caught.value)
