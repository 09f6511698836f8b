"""One contract for the local service, qdrant-client's in-process mode, `ebbtide.testing` and any named server."""

import os
import socket
import traceback
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID, uuid4

import numpy as np
import pytest
from qdrant_client import QdrantClient, models
from qdrant_client.http.exceptions import UnexpectedResponse

from ebbtide.errors import BadCredentials, ConfigurationError, InvalidInput, NotFound, Unavailable
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from ebbtide.stores.vectors import Point, VectorIndex
from ebbtide.testing.index import MemoryIndex

pytestmark = pytest.mark.filterwarnings("ignore:(Payload indexes|Local mode):UserWarning")

SERVER_URL = os.environ.get("EBBTIDE_TEST_QDRANT_URL")
ANN, BOB = UUID(int=1), UUID(int=2)
WIDTH = 16


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    stack = Stack(Settings(home=tmp_path_factory.mktemp("vectors")))
    try:
        stack.up(["qdrant"])
        yield stack.connection()
    finally:
        stack.down()


@pytest.fixture(scope="module", params=["service", "memory", "testing", *(["server"] if SERVER_URL else [])])
def index(request):
    if request.param == "memory":
        index = VectorIndex(QdrantClient(":memory:"))
    elif request.param == "testing":
        index = MemoryIndex()
    elif request.param == "server":
        index = VectorIndex.connect(SERVER_URL, os.environ.get("EBBTIDE_TEST_QDRANT_API_KEY"), None)
    else:
        service = request.getfixturevalue("service")
        index = VectorIndex.connect(service["qdrant_url"], service["qdrant_api_key"], None)
    yield index
    index.close()


@pytest.fixture
def name(index):
    name = f"ebbtide-test-{uuid4().hex}"
    index.ensure(name, WIDTH)
    yield name
    index.drop(name)


def points(count, scope=ANN, shelf=0):
    random = np.random.default_rng([count, scope.int, shelf])
    vectors = random.integers(-127, 128, (count, WIDTH)).tolist()
    return [Point(UUID(bytes=random.bytes(16)), scope, shelf, vector) for vector in vectors]


def cosine(a, b):
    return np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def test_search_gives_the_exact_nearest_of_one_scope_on_the_named_shelves(index, name):
    wanted = points(300) + points(40, shelf=2)
    index.upsert(name, wanted + points(300, BOB) + points(100, shelf=1))
    queries = [point.vector for point in points(3, BOB)]

    results = index.search_many(name, ANN, queries, shelves=[0, 2], limit=30)

    for query, hits in zip(queries, results, strict=True):
        best = sorted(wanted, key=lambda point: -cosine(point.vector, query))[:30]
        assert hits == [(point.id, pytest.approx(cosine(point.vector, query), abs=1e-5)) for point in best]
    assert dict(index.search(name, ANN, queries[0], shelves=[0, 2], limit=30)) == pytest.approx(
        dict(results[0])
    )


def test_empty_requests_give_empty_answers(index, name):
    [point] = points(1)
    index.upsert(name, [point])
    index.upsert(name, [])
    index.delete(name, [])
    assert index.search(name, ANN, point.vector, shelves=[], limit=5) == []
    assert index.search(name, ANN, point.vector, shelves=[0], limit=0) == []
    assert index.search(name, BOB, point.vector, shelves=[0], limit=5) == []
    assert index.search_many(name, ANN, [], shelves=[0], limit=5) == []
    assert index.shelves(name, []) == {}
    assert index.count(name) == 1


def test_a_vector_of_zeros_is_stored_and_resembles_nothing(index, name):
    blank = Point(uuid4(), ANN, 0, [0] * WIDTH)
    index.upsert(name, [blank])
    assert index.search(name, ANN, [1] * WIDTH, shelves=[0], limit=5) == [(blank.id, 0)]


def test_writing_a_point_again_moves_it_to_its_new_shelf(index, name):
    [point] = points(1)
    index.upsert(name, [point])
    index.upsert(name, [Point(point.id, ANN, 3, point.vector)])
    assert index.shelves(name, [point.id, uuid4()]) == {point.id: 3}
    assert index.search(name, ANN, point.vector, shelves=[0], limit=5) == []
    assert index.search(name, ANN, point.vector, shelves=[3], limit=5) == [(point.id, pytest.approx(1))]


def test_delete_removes_only_the_named_points_and_ignores_missing_ones(index, name):
    gone, kept = points(2)
    index.upsert(name, [gone, kept, *points(3, BOB)])
    for _ in range(2):
        index.delete(name, [gone.id, uuid4()])
    assert [id_ for id_, _ in index.search(name, ANN, gone.vector, shelves=[0], limit=5)] == [kept.id]
    assert (index.count(name, ANN), index.count(name, BOB), index.count(name)) == (1, 3, 4)


@pytest.mark.parametrize("scope", [ANN, None])
def test_pages_cover_every_point_once_in_id_order(index, name, scope):
    stored = points(20) + points(5, shelf=4) + points(9, BOB)
    index.upsert(name, stored)
    seen = []
    for turn in range(10):
        page = index.page(name, scope, seen[-1][0] if seen else None, 7)
        assert len(page) <= 7
        seen += page
        if turn % 2:
            index.delete(name, [seen[-1][0]])  # the next page starts after a point that is gone
    assert seen == sorted((p.id, p.scope_id, p.shelf) for p in stored if scope in (None, p.scope_id))


def test_ensure_keeps_the_points_and_drop_touches_one_collection(index, name):
    index.upsert(name, points(3))
    index.ensure(name, WIDTH)
    index.ensure(f"{name}-other", 4)
    for _ in range(2):
        index.drop(f"{name}-other")
    assert index.count(name) == 3
    with pytest.raises(NotFound):
        index.count(f"{name}-other")


def test_a_missing_collection_is_not_found(index):
    [point] = points(1)
    for call in (
        lambda: index.upsert("ebbtide-missing", [point]),
        lambda: index.delete("ebbtide-missing", [point.id]),
        lambda: index.search("ebbtide-missing", ANN, point.vector, shelves=[0], limit=1),
        lambda: index.shelves("ebbtide-missing", [point.id]),
        lambda: index.page("ebbtide-missing", None, None, 1),
    ):
        with pytest.raises(NotFound):
            call()


def test_a_vector_of_the_wrong_width_is_refused_without_being_quoted(index, name):
    point = Point(uuid4(), ANN, 0, [-113, -114, -115])
    with pytest.raises(InvalidInput) as caught:
        index.upsert(name, [point])
    assert "-114" not in "".join(traceback.format_exception(caught.value)) + repr(point)
    assert index.count(name) == 0


def test_no_qdrant_whose_files_are_out_of_reach_claims_to_scrub(index, name, request):
    assert index.scrub() is (request.node.callspec.params["index"] in ("service", "testing"))


def test_workers_can_ensure_one_collection_at_once(service):
    index = VectorIndex.connect(service["qdrant_url"], service["qdrant_api_key"], None)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: index.ensure("raced", WIDTH), range(6)))
    assert index.count("raced") == 0


@pytest.mark.parametrize("use", ["search", "page", "count", "upsert"])
def test_a_collection_left_without_its_indexes_gets_them_at_its_next_use(service, use):
    index = VectorIndex.connect(service["qdrant_url"], service["qdrant_api_key"], None)
    name, [point] = f"half-made-{use}", points(1)
    index._client.create_collection(name, models.VectorParams(size=WIDTH, distance=models.Distance.COSINE))
    where = models.Filter(must=[models.FieldCondition(key="scope_shelf", match=models.MatchValue(value="a"))])
    with pytest.raises(UnexpectedResponse, match="Index required"):
        index._client.count(name, where)

    {
        "search": lambda: index.search(name, ANN, point.vector, shelves=[0], limit=1),
        "page": lambda: index.page(name, ANN, None, 1),
        "count": lambda: index.count(name, ANN),
        "upsert": lambda: index.upsert(name, [point]),
    }[use]()

    assert index._client.count(name, where).count == 0


@pytest.mark.parametrize(
    ("url", "port"),
    [("https://127.0.0.1", 443), ("https://127.0.0.1:6333", 6333), ("http://127.0.0.1", 6333)],
)
def test_a_url_with_no_port_goes_to_the_usual_one(url, port):
    assert VectorIndex.connect(url)._rest.client.host.endswith(f":{port}")


def test_a_wrong_key_names_its_setting(service):
    with pytest.raises(BadCredentials, match="EBBTIDE_QDRANT_API_KEY"):
        VectorIndex.connect(service["qdrant_url"], "wrong", None).ping()


def test_an_outage_shows_at_the_first_request_and_not_at_connect():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        index = VectorIndex.connect(f"http://127.0.0.1:{deaf.getsockname()[1]}", None, None)
        with pytest.raises(Unavailable, match="Qdrant"):
            index.ping()


def test_a_bad_url_or_certificate_file_names_its_setting(tmp_path):
    with pytest.raises(ConfigurationError, match="EBBTIDE_QDRANT_URL"):
        VectorIndex.connect("ftp://127.0.0.1", None, None)
    with pytest.raises(ConfigurationError, match="EBBTIDE_QDRANT_CA_FILE"):
        VectorIndex.connect("https://127.0.0.1", None, tmp_path / "missing.pem")
