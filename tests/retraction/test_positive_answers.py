"""Something is gone only when its store has said so."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID, uuid4

import httpx
import pytest
import valkey

import ebbtide
from ebbtide.core.retraction.scrubbing import mirrors
from ebbtide.stores.vectors import VectorIndex
from tests.support.installation import WAIT_S, eventually


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if (answer := self.server.answer) is None:
            real = self.server.upstream.request(self.command, self.path, content=body)
            answer = real.status_code, real.content
        self.send_response(answer[0])
        self.end_headers()
        self.wfile.write(answer[1])

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(servers):
    """Stands before the vector service, and gives its own `answer` while it has one."""
    headers = {"api-key": servers["qdrant_api_key"]}
    with (
        httpx.Client(
            base_url=servers["qdrant_url"], headers=headers, trust_env=False, timeout=WAIT_S
        ) as upstream,
        ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        server.upstream, server.answer, server.url = upstream, None, f"http://127.0.0.1:{server.server_port}"
        pool.submit(server.serve_forever, 0.01)
        yield server
        server.shutdown()


@contextmanager
def answering(proxy, status, body):
    proxy.answer = status, body
    try:
        yield
    finally:
        proxy.answer = None


def failed(site, activity):
    query = "SELECT error_code FROM audit WHERE activity = %(name)s AND outcome = 'failed'"
    return eventually(lambda: site.rows(query, name=activity))[0].error_code


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (404, b"404 page not found"),
        (404, b'{"status": {"error": "Not found: no route"}}'),
        (404, b""),
        (200, b"<html>Sign in</html>"),
        (200, b"{}"),
    ],
)
def test_an_answer_that_is_not_qdrants_is_an_outage(proxy, status, body):
    index = VectorIndex.connect(proxy.url)
    calls = [
        lambda: index.delete("memories", [uuid4()]),
        lambda: index.shelves("memories", [uuid4()]),
        lambda: index.page("memories", None, None, 1),
        lambda: index.search("memories", uuid4(), [1], shelves=[0], limit=1),
        lambda: index.count("memories"),
        lambda: index.drop("memories"),
        index.scrub,
    ]

    with answering(proxy, status, body):
        for call in calls:
            with pytest.raises(ebbtide.Unavailable):
                call()


def test_a_qdrant_servers_words_for_a_missing_collection_are_believed(proxy):
    body = b'{"status":{"error":"Not found: Collection `memories` doesn\'t exist!"},"time":0.00001}'

    with answering(proxy, 404, body), pytest.raises(ebbtide.NotFound):
        VectorIndex.connect(proxy.url).count("memories")


def test_a_deletion_that_is_merely_acknowledged_is_not_done(proxy):
    body = b'{"result": {"operation_id": 1, "status": "acknowledged"}, "status": "ok"}'

    with answering(proxy, 200, body), pytest.raises(ebbtide.Unavailable, match="not applied"):
        VectorIndex.connect(proxy.url).delete("memories", [uuid4()])


def test_no_receipt_is_signed_while_a_proxy_answers_for_qdrant(proxy, install):
    site = install(qdrant_url=proxy.url)
    site.start_worker()
    memory = site.scope()
    note = memory.remember("A note", kind="episodic")
    memory.settle(WAIT_S)
    [(collection,)] = site.rows("SELECT collection FROM space")

    with answering(proxy, 404, b"404 page not found"):
        retraction = memory.retract(note)
        assert (failed(site, "evict"), retraction.receipt) == ("qdrant-unavailable", None)

    assert (retraction.wait(WAIT_S).erased, site.rt.vectors.count(collection)) == ([note.id], 0)


def test_a_worker_that_is_not_told_of_the_cache_vouches_for_nothing_in_it(install, servers):
    site = install(cache_url=None)
    site.start_worker()
    client = site.new_client(cache_url=servers["cache_url"])
    memory = client.scope("user:1")
    note = memory.remember("A note", kind="episodic")
    entry = memory.cache.set("advice", "From the note", sources=[note])

    retraction = memory.retract(note)

    assert (failed(site, "verify"), retraction.receipt) == ("valkey-unavailable", None)
    assert not mirrors.scrub(site.rt)["cache"].scrubbed
    site.stop_workers()
    site.settings = client._session.settings
    site.start_worker()
    assert retraction.wait(WAIT_S).stores["cache"].erased == 1
    assert client._session.runtime().cache.count([UUID(entry.id)]) == 0


@pytest.mark.parametrize(
    ("info", "config", "persists"),
    [
        ({"aof_enabled": 0, "rdb_saves": 0}, {"save": ""}, False),
        ({"aof_enabled": 0, "rdb_saves": 0}, {}, None),
        ({"aof_enabled": 0}, {"save": ""}, None),
        ({}, {"save": "60 1"}, True),
    ],
)
def test_what_valkey_leaves_unsaid_of_its_files_is_not_taken_for_a_no(
    shared, monkeypatch, info, config, persists
):
    monkeypatch.setattr(valkey.Valkey, "info", lambda *_: info)
    monkeypatch.setattr(valkey.Valkey, "config_get", lambda *_: config)

    assert shared.rt.cache.persists() is persists


def test_a_sink_whose_verify_answers_nothing_gets_no_receipt(install):
    class Mute:
        name = "mute"
        evict = restore = verify = staticmethod(lambda scope, items: None)

    site = install()
    site.start_worker(ebbtide.Extensions(sinks=[Mute()]))
    memory = site.scope()
    retraction = memory.retract(memory.remember("A note", kind="episodic"))

    with pytest.raises(ebbtide.WorkFailed):
        retraction.wait(WAIT_S)

    assert retraction.receipt is None
