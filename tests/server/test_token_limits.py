"""Tokens that expire, and tokens with a rate limit. Time passes by moving their dates back."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from ebbtide.core.ops import tokens
from tests.server.serving import Caller, Served
from tests.support.command import Command


def caller(served, *options, name=None):
    name = name or f"bot-{uuid4().hex[:8]}"
    secret = Command(served.installation)("token", "create", name, "--scope", "*", *options).strip()
    return Caller(served, name, secret, f"scope-{name}")


def let_pass(site, name, interval):
    site.rows(
        """UPDATE token SET expires_at = expires_at - %(by)s::interval, rested_at = rested_at - %(by)s::interval
           WHERE name = %(name)s""",
        by=interval,
        name=name,
    )


def test_a_token_ends_when_it_expires_and_gives_up_its_name(served, shared):
    run, api = Command(shared), caller(served, "--expires-in", "2h")
    let_pass(shared, api.name, "1 hour")
    assert api("whoami")["name"] == api.name
    assert "has that name already" in run.error("token", "create", api.name, "--scope", "*")

    let_pass(shared, api.name, "1 hour")

    assert api.refusal("whoami") == (401, "unauthorized")
    assert caller(served, name=api.name)("whoami")["name"] == api.name
    assert api.refusal("whoami") == (401, "unauthorized")
    old, new = (line for line in run("token", "list").splitlines() if line.startswith(api.name))
    assert "expired" in old and "expire" not in new


def test_a_token_over_its_limit_is_told_how_long_to_wait_and_writes_nothing(served, shared):
    api, other = caller(served, "--rate-limit", "1"), caller(served, "--rate-limit", "1")
    api("whoami")

    refused = api.send("remember", text="A note")

    wait_s = int(refused.headers["Retry-After"])
    assert (refused.status_code, refused.json()["code"]) == (429, "rate-limited") and 0 < wait_s <= 60
    assert list(api.memory.list()) == [] and other("whoami")
    let_pass(shared, api.name, f"{wait_s} seconds")
    assert [api.send("whoami").status_code for _ in range(2)] == [200, 429]


def test_servers_share_one_limit_and_rest_saves_up_no_more_than_it(served, shared):
    api = caller(served, "--rate-limit", "3")
    api("whoami")
    let_pass(shared, api.name, "1 day")

    with Served(shared) as second, ThreadPoolExecutor(8) as pool:
        both = [api, Caller(second, api.name, api.token, api.scope)]
        statuses = sorted(pool.map(lambda each: each.send("whoami").status_code, both * 6))

    assert statuses == [200] * 3 + [429] * 9


def test_a_restore_lifts_neither_an_expiry_nor_a_limit(install, shared_stack, tmp_path):
    site = install()
    _, brief = tokens.create(site.rt, "brief", "agent", ["*"], expires_in="1s")
    _, slow = tokens.create(site.rt, "slow", "agent", ["*"], rate_limit=1)
    database, dump = f"--dbname={site.options['postgres_url']}", tmp_path / "dump"
    subprocess.run(
        [shared_stack.program("pg_dump"), database, "--format=custom", f"--file={dump}"], check=True
    )
    site.rows("SELECT pg_sleep_until(expires_at) IS NULL FROM token WHERE name = 'brief'")
    site.rows("DROP SCHEMA ebbtide CASCADE")

    subprocess.run([shared_stack.program("pg_restore"), database, "--single-transaction", dump], check=True)

    grant = tokens.authenticate(site.rt, slow)
    assert tokens.authenticate(site.rt, brief) is None
    assert [tokens.spend(site.rt, grant) > 0 for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [
        ("--rate-limit", "0", "from 1 to"),
        ("--expires-in", "0s", "--expires-in"),
        ("--expires-in", "soon", "--expires-in"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(shared, option, value, advice):
    assert advice in Command(shared).error("token", "create", "never-made", "--scope", "*", option, value)
    assert "never-made" not in [each.name for each in tokens.listing(shared.rt)]
