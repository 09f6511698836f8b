"""Valkey in cluster mode."""

from contextlib import ExitStack, closing
from datetime import timedelta
from uuid import UUID

import pytest

from ebbtide.errors import BadCredentials, Unavailable
from ebbtide.stores.cache import ValueCache

pytestmark = pytest.mark.production

IDS = [UUID(int=number) for number in range(40)]


@pytest.fixture
def cache(cluster):
    with closing(ValueCache(cluster.settings["cache_url"])) as cache:
        for each in IDS:
            cache.put(each, str(each), timedelta(minutes=5))
        yield cache
        cache.delete(IDS)


def test_entries_on_every_node_are_read_counted_and_deleted(cache, cluster):
    assert all(node.dbsize() for node in cluster.nodes)
    assert [cache.get(each) for each in IDS] == list(map(str, IDS))

    cache.delete(IDS[1:])

    assert (cache.count(IDS), cache.get(IDS[0])) == (1, str(IDS[0]))


def test_one_node_that_writes_to_disk_counts(cache, cluster):
    assert cache.persists() is False
    cluster.nodes[2].config_set("save", "86400 1000000")
    try:
        assert cache.persists() is True
    finally:
        cluster.nodes[2].config_set("save", "")


@pytest.mark.parametrize("lost", [[0], [2], [0, 1, 2]])
def test_nothing_is_vouched_for_while_nodes_are_cut_off(cache, cluster, lost):
    with ExitStack() as faults:
        for place in lost:
            faults.enter_context(cluster.links[place].cut())
        for call in (cache.delete, cache.count, cache.count):
            with pytest.raises(Unavailable, match="EBBTIDE_CACHE_URL"):
                call(IDS)

    cache.delete(IDS)
    assert cache.count(IDS) == 0


def test_a_changed_password_is_named(cache, cluster):
    with cluster.refusing():
        for _ in range(2):
            with pytest.raises(BadCredentials, match="EBBTIDE_CACHE_URL"):
                cache.count(IDS)

    assert cache.count(IDS) == len(IDS)
