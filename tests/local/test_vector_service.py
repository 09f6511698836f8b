import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID, uuid4

import httpx
import numpy as np
import pytest

from ebbtide.errors import Unavailable
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from ebbtide.stores.vectors import Point, VectorIndex

SCOPE = UUID(int=1)
VECTOR = [0.7319, 0.7319]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("vector-service")


@pytest.fixture(scope="module")
def stack(home):
    stack = Stack(Settings(home=home))
    try:
        stack.up(["qdrant"])
        yield stack
    finally:
        stack.down()


@pytest.fixture(scope="module")
def index(stack):
    return VectorIndex.connect(stack.connection()["qdrant_url"], stack.connection()["qdrant_api_key"], None)


@pytest.fixture(scope="module")
def http(stack, index):
    index.ensure("plain", 2)
    url, key = stack.connection()["qdrant_url"], stack.connection()["qdrant_api_key"]
    with httpx.Client(base_url=url, headers={"api-key": key}, trust_env=False) as client:
        yield client


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "plain/points/query", {"query": VECTOR, "score_threshold": 0.5}, 400),
        ("POST", "plain/points/query", {"query": VECTOR, "params": {"hnsw_ef": 5}}, 400),
        ("POST", "plain/points/query", {"query": VECTOR, "with_payload": ["shelf"]}, 400),
        ("POST", "plain/points/query", {"query": VECTOR, "limit": 10**9}, 400),
        ("POST", "plain/points/query", {"query": VECTOR, "made_up": "0.7319"}, 400),
        ("POST", "plain/points/query", {"query": [VECTOR, VECTOR]}, 400),
        ("POST", "plain/points/query", {"query": [0.7319, 1e300]}, 400),
        ("POST", "plain/points/count", {"filter": {"must_not": [{"has_id": [1]}]}}, 400),
        ("POST", "plain/points/count", {"filter": {"must": [{"key": "shelf", "range": {"gt": 1}}]}}, 400),
        ("POST", "plain/points/delete", {"filter": {}}, 400),
        ("PUT", "plain/points", {"points": [{"id": "0.7319", "vector": VECTOR}]}, 400),
        ("PUT", "plain/points", {"points": [{"id": 1, "vector": VECTOR}, {"id": 2, "vector": [1]}]}, 400),
        ("PUT", "plain/index", {"field_name": "text", "field_schema": "text"}, 400),
        ("PUT", "other", {"vectors": {"size": 2, "distance": "Dot"}}, 400),
        ("PUT", ".hidden", {"vectors": {"size": 2, "distance": "Cosine"}}, 400),
        ("PUT", "plain", {"vectors": {"size": 2, "distance": "Cosine"}}, 409),
        ("POST", "plain/snapshots", {}, 501),
        ("POST", "plain/points/count?consistency=all", {}, 501),
    ],
)
def test_what_is_not_implemented_is_refused_without_an_echo(http, index, home, method, path, body, status):
    response = http.request(method, f"/collections/{path}", json=body)
    assert response.status_code == status
    assert "0.7319" not in response.text + (home / "logs" / "qdrant.log").read_text()
    assert index.count("plain") == 0


def test_a_request_needs_the_key_and_at_most_32_mb(http):
    assert httpx.get(http.base_url.join("/collections"), trust_env=False).status_code == 401
    assert http.put("/collections/plain/points", content=b" " * (2**25 + 1)).status_code == 413


def points(count, seed):
    vectors = np.random.default_rng(seed).integers(-127, 128, (count, 32)).tolist()
    return [Point(uuid4(), SCOPE, 0, vector) for vector in vectors]


def stored_bytes(http, collection, point):
    request = {"ids": [str(point.id)], "with_vector": True}
    [record] = http.post(f"/collections/{collection}/points", json=request).json()["result"]
    return np.array(record["vector"], np.float32).tobytes()


def found(home, needles):
    contents = (path.read_bytes() for path in home.rglob("*") if path.is_file())
    return {name for content in contents for name, needle in needles.items() if needle in content}


def test_scrub_leaves_no_deleted_or_overwritten_bytes_even_after_a_kill(stack, index, http, home):
    index.ensure("scrubbed", 32)
    kept, replaced, *others = points(100, seed=1)
    deleted = Point(uuid4(), uuid4(), 0, points(1, seed=2)[0].vector)
    index.upsert("scrubbed", [kept, replaced, deleted, *others])
    needles = {
        "kept": stored_bytes(http, "scrubbed", kept),
        "replaced": stored_bytes(http, "scrubbed", replaced),
        "deleted": stored_bytes(http, "scrubbed", deleted),
        "payload": str(deleted.scope_id).encode(),
    }
    assert found(home, needles) == set(needles)
    index.upsert("scrubbed", [Point(replaced.id, SCOPE, 1, others[0].vector)])
    index.delete("scrubbed", [deleted.id])
    os.kill(stack.status()["qdrant"].pid, signal.SIGKILL)
    stack.up(["qdrant"])
    assert "deleted" in found(home, needles)

    assert index.scrub()

    assert found(home, needles) == {"kept"}
    assert index.count("scrubbed") == 100
    assert index.search("scrubbed", SCOPE, kept.vector, shelves=[0], limit=1)[0][0] == kept.id
    index.drop("scrubbed")
    assert found(home, needles) == set()


def test_searches_and_writes_go_on_during_a_scrub_and_none_is_lost(index):
    index.ensure("busy", 32)
    first, *stored = points(3000, seed=3)
    index.upsert("busy", [first, *stored])
    index.delete("busy", [first.id])
    expected = {point.id: 0 for point in stored}
    turns = 0
    with ThreadPoolExecutor(1) as pool:
        scrub = pool.submit(index.scrub)
        while not scrub.done() and turns < 1000:
            gone, moved, [new] = stored.pop(), stored.pop(), points(1, seed=[4, turns])
            index.delete("busy", [gone.id])
            index.upsert("busy", [new, Point(moved.id, SCOPE, 2, moved.vector)])
            del expected[gone.id]
            expected |= {new.id: 0, moved.id: 2}
            assert index.search("busy", SCOPE, new.vector, shelves=[0], limit=1)[0][0] == new.id
            turns += 1
    assert scrub.result()
    assert turns > 3
    assert {id_: shelf for id_, _, shelf in index.page("busy", None, None, 10_000)} == expected


def test_acknowledged_writes_survive_a_kill_in_the_middle_of_others(stack, index):
    index.ensure("killed", 32)
    written, deleted = [], []

    def write_until_killed():
        for turn in range(10_000):
            gone, *batch = points(20, seed=[5, turn])
            index.upsert("killed", [gone, *batch])
            written.extend(batch)
            index.delete("killed", [gone.id])
            deleted.append(gone.id)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write_until_killed)
        while len(deleted) < 5 and not writer.done():
            time.sleep(0.01)
        os.kill(stack.status()["qdrant"].pid, signal.SIGKILL)
        assert isinstance(writer.exception(), Unavailable)
    stack.up(["qdrant"])

    results = index.search_many("killed", SCOPE, [point.vector for point in written], shelves=[0], limit=1)
    assert [hits[0][0] for hits in results] == [point.id for point in written]
    assert index.shelves("killed", deleted) == {}
