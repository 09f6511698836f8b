"""What Valkey's failures count as. Cluster mode is in tests/production."""

from contextlib import closing
from datetime import timedelta
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
import valkey

from ebbtide.errors import Absent, BadCredentials
from ebbtide.stores.cache import ValueCache


@pytest.fixture
def user(servers):
    """Makes the URL of a user who has the given rights."""
    name, address = uuid4().hex, urlsplit(servers["cache_url"]).netloc.rpartition("@")[2]
    with valkey.from_url(servers["cache_url"]) as admin:

        def make(*rights, password="right", database=0):
            admin.execute_command("ACL SETUSER", name, "on", ">right", "~ebbtide:*", *rights)
            return f"valkey://{name}:{password}@{address}/{database}"

        yield make
        admin.acl_deluser(name)


def test_four_commands_are_enough_and_then_its_files_are_unknown(user):
    with closing(ValueCache(user("+get", "+set", "+del", "+exists"))) as cache:
        gone, kept = uuid4(), uuid4()
        for each in (gone, kept):
            cache.put(each, "a value", timedelta(minutes=1))
        cache.delete([gone])

        assert (cache.count([gone, kept]), cache.get(kept), cache.persists()) == (1, "a value", None)


@pytest.mark.parametrize(
    ("rights", "options", "kind"),
    [
        ("+@all", {"password": "wrong"}, BadCredentials),
        ("+get", {}, BadCredentials),
        ("+@all", {"database": 99}, Absent),
    ],
)
def test_a_failure_has_its_kind_and_names_the_setting(user, rights, options, kind):
    with (
        closing(ValueCache(user(rights, **options))) as cache,
        pytest.raises(kind, match="EBBTIDE_CACHE_URL"),
    ):
        cache.delete([uuid4()])
