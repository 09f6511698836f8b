"""What rate limits, a ledger in a bucket and the doctor ask of Postgres, through the pooler."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ebbtide.core.ops import tokens
from ebbtide.core.ops.doctor import postgres as postgres_checks
from ebbtide.core.ops.doctor.findings import Examination
from ebbtide.core.retraction import ledger_replay
from ebbtide.core.runtime import Runtime
from ebbtide.settings import Settings

pytestmark = pytest.mark.production


@pytest.fixture(scope="module")
def rt(postgres, object_storage, tmp_path_factory):
    url, home = postgres.url(postgres.new_database()), tmp_path_factory.mktemp("home")
    with closing(Runtime(Settings.load(postgres_url=url, home=home, **object_storage.settings()))) as rt:
        rt.db.migrate()
        yield rt


def test_a_rate_limit_holds_and_leaves_later_commits_durable(rt):
    grant = tokens.authenticate(rt, tokens.create(rt, "slow", "agent", ["*"], rate_limit=2)[1])

    with ThreadPoolExecutor(8) as pool:
        waits = list(pool.map(lambda _: tokens.spend(rt, grant), range(16)))

    with rt.db.connect() as sql:
        settings = {sql.value("SELECT current_setting('synchronous_commit')") for _ in range(16)}
    assert (waits.count(0), settings) == (2, {"on"})


def test_a_table_that_was_loaded_anew_sends_a_client_back_to_the_bucket(rt):
    tokens.create(rt, "leaked", "agent", ["*"])
    tokens.revoke(rt, "leaked")
    ledger_replay.catch_up(rt)
    rt.ledger.last_look.head = None, 0  # As in a client that has not seen the entry.

    with rt.db.transaction() as sql:
        sql.execute("TRUNCATE ledger_mark")
        sql.execute("UPDATE token SET revoked_at = NULL")

    assert ledger_replay.catch_up(rt) == {"revoked": 1}


def test_the_doctor_sees_the_pooler_and_tls(rt):
    exam = Examination()

    postgres_checks.examine(exam, rt)

    found = {each.check: each.found for each in exam.findings}
    assert "over TLS" in found["connection"] and "Through a pooler" in found["pooling"]
    assert [each.check for each in exam.findings if each.level != "ok"] == ["log"]
