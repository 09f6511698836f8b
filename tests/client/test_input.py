import socket
from datetime import datetime, timedelta
from functools import reduce
from uuid import uuid4

import pytest

import ebbtide

MARK = "zebra-mark"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": " \n"}, "`text` is empty"),
        ({"text": MARK * 20_000}, "the limit is 100,000"),
        ({"text": f"{MARK}\0"}, "NUL byte at position 10"),
        ({"text": f"{MARK}\ud800"}, "surrogate"),
        ({"text": MARK.encode()}, "must be a string"),
        ({"kind": MARK}, "`kind`: Input should be 'working'"),
        ({"at": datetime(2025, 1, 1)}, "has no time zone"),  # noqa: DTZ001
        ({"ttl": timedelta(0)}, "`ttl`"),
        ({"confidence": float("nan")}, "`confidence`"),
        ({"importance": 2}, "`importance`"),
        ({"sources": [MARK]}, "must be ids"),
        ({"sources": [uuid4()]}, "not in this scope"),
        ({"strategy": f"{MARK} and more"}, "`strategy`"),
        ({"metadata": {MARK: object()}}, "must be JSON"),
        ({"metadata": {MARK: "\0"}}, "NUL byte"),
        ({"metadata": reduce(lambda inner, _: {MARK: inner}, range(5_000), {})}, "nested more than 32"),
        ({"knid": "task"}, "`knid` is not known"),
    ],
)
def test_a_bad_item_names_its_fault_quotes_no_content_and_writes_nothing(client, arguments, message):
    memory = client.scope("bad-input")

    with pytest.raises(ebbtide.EbbtideError, match=message) as raised:
        memory.remember_many([{"text": "A sound one"}, {"text": MARK} | arguments])

    assert MARK not in str(raised.value)
    assert (list(memory.list()), memory.id) == ([], None)


@pytest.mark.parametrize(
    "verb", ["get", "why", "history", "lineage", "forget", "restore", "close", "reopen", "retract"]
)
def test_an_id_of_another_scope_is_not_found(shared, memory, verb):
    theirs = shared.scope().remember("Theirs", kind="episodic")
    memory.remember("Ours", kind="episodic")

    with pytest.raises(ebbtide.NotFound):
        getattr(memory, verb)(theirs.id)


def test_a_bad_policy_figure_is_refused_and_none_takes_an_override_back(memory):
    with pytest.raises(ebbtide.InvalidInput, match="`hot_kap` is not known"):
        memory.set_policy(hot_kap=1)

    assert memory.set_policy(hot_cap=7, max_age="2w").max_age == timedelta(days=14)
    assert (memory.set_policy(hot_cap=None).hot_cap, memory.policy().max_age) == (2_000, timedelta(days=14))


def test_half_a_configuration_is_refused(tmp_path):
    with pytest.raises(ebbtide.ConfigurationError, match="Set EBBTIDE_QDRANT_URL and EBBTIDE_TEMPORAL_URL"):
        ebbtide.Client(home=tmp_path, postgres_url="postgresql:///any")


def test_without_a_stack_the_error_says_how_to_start_one_unless_that_is_forbidden(tmp_path):
    with pytest.raises(ebbtide.Unavailable, match="ebbtide up"):
        ebbtide.Client(home=tmp_path)
    with pytest.raises(ebbtide.ConfigurationError, match="forbids the local stack"):
        ebbtide.Client(home=tmp_path, allow_local=False)


@pytest.fixture
def dead_address():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_postgres_being_down_is_a_short_error(shared, dead_address):
    client = shared.new_client(postgres_url=f"postgresql://user:{MARK}@{dead_address}/any")

    with pytest.raises(ebbtide.Unavailable, match="Postgres is not answering") as raised:
        client.scope("any").remember("Anything")

    assert MARK not in str(raised.value)


def test_a_schema_from_a_later_release_is_refused(install):
    site = install()
    site.rows("UPDATE alembic_version SET version_num = '9999'")

    for attempt in (lambda: site.scope().remember("Anything"), site.rt.db.migrate):
        with pytest.raises(ebbtide.ConfigurationError, match="Upgrade Ebbtide"):
            attempt()
