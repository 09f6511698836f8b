"""What each of Qdrant's failures counts as, and that recall outlives them all."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ebbtide.core.recall.scope_search import SMALL_SCOPE
from ebbtide.stores import vectors


def qdrants(message):
    return json.dumps({"status": {"error": message}, "time": 0.0})


@pytest.fixture(scope="module")
def scripted():
    """Gives every request the `reply`, or none at all."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            if self.server.reply is None:
                self.rfile.read()
                return
            self.send_response(self.server.reply[0])
            self.send_header("retry-after", "1")
            self.end_headers()
            self.wfile.write(self.server.reply[1].encode())

        do_PUT = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def pets(shared, scripted):
    memory = shared.scope()
    texts = ["My tortoise is twelve", *(f"Parcel {number} left the depot" for number in range(SMALL_SCOPE))]
    memory.remember_many({"text": text, "kind": "episodic"} for text in texts)
    memory.settle()
    url = f"http://127.0.0.1:{scripted.server_port}"
    return shared.new_client(qdrant_url=url, recall_cache_mb=0).scope(memory._ref)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ((401, "Invalid API key or JWT"), "bad-credentials"),
        ((403, "ExpiredSignature"), "bad-credentials"),
        ((404, qdrants("Not found: Collection `ebbtide` doesn't exist!")), "absent"),
        ((400, qdrants("Wrong input: Vector dimension error: expected dim: 4, got 384")), "refused-item"),
        ((400, qdrants('Bad request: Limit exceeded 40 > 4 for "limit".')), "refused-item"),
        ((413, "<h1>Request Entity Too Large</h1>"), "refused-item"),
        ((400, qdrants("Bad request: Exact search disabled!. Help: Set exact=false.")), "unavailable"),
        ((400, qdrants('Bad request: Index required but not found for "scope_shelf"')), "unavailable"),
        ((400, "<h1>The plain HTTP request was sent to HTTPS port</h1>"), "unavailable"),
        ((429, qdrants("Rate limiting exceeded")), "unavailable"),
        ((302, ""), "unavailable"),
        ((503, "no available server"), "unavailable"),
        ((200, "<h1>Sign in</h1>"), "unavailable"),
        ((200, '{"result": null}'), "unavailable"),
        ((200, '{"result": []}'), "unavailable"),
        (None, "unavailable"),
    ],
)
def test_however_qdrant_fails_recall_falls_back_and_says_so(pets, scripted, monkeypatch, reply, kind):
    scripted.reply = reply
    if reply is None:
        monkeypatch.setattr(vectors, "RECALL_TIMEOUT_S", 0.2)

    hits = pets.recall("which pets do I own?")

    assert (hits[0].text, hits.unavailable) == ("My tortoise is twelve", [f"qdrant-{kind}"])
