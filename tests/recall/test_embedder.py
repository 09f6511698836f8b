import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from uuid import uuid4

import numpy as np
import pytest

from ebbtide.core.recall.dense import Dense, Queries
from ebbtide.core.runtime import Space
from ebbtide.errors import ConfigurationError, Unavailable
from ebbtide.settings import Settings
from ebbtide.stores import model_files
from ebbtide.stores.embedder import open_embedder

SETTINGS = Settings.load()


@pytest.fixture(scope="module")
def default():
    return open_embedder(SETTINGS.embedder, None, SETTINGS)


@pytest.fixture
def endpoint():
    """A server whose `reply(texts)` gives a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            server.requests.append(texts)
            status, body = server.reply(texts)
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.embedder = open_embedder("remote", f"http://127.0.0.1:{server.server_port}/v1", SETTINGS)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_vector_fills_its_range_and_does_not_depend_on_its_batch(default):
    batch = default.embed(["tea " * 25_000, "I like tea", "🐢"])
    assert batch.dtype == np.int8
    assert np.abs(batch).max(axis=1).tolist() == [127] * 3
    assert (batch[1] == default.embed(["I like tea"])[0]).all()


def test_a_folder_serves_as_a_model_once_it_has_both_files(default, tmp_path):
    graph, tokenizer = model_files.model_files(SETTINGS.embedder, SETTINGS.downloads)
    shutil.copy(graph, tmp_path / "model.onnx")
    with pytest.raises(ConfigurationError, match=r"tokenizer\.json"):
        open_embedder(str(tmp_path), None, SETTINGS).embed(["tea"])
    shutil.copy(tokenizer, tmp_path)
    assert (open_embedder(str(tmp_path), None, SETTINGS).embed(["tea"]) == default.embed(["tea"])).all()


def test_a_default_model_with_another_checksum_is_refused(monkeypatch):
    monkeypatch.setitem(model_files.ENGLISH.sha256, "tokenizer.json", "0")
    with pytest.raises(ConfigurationError, match="checksum"):
        open_embedder(SETTINGS.embedder, None, SETTINGS).embed(["tea"])


def test_an_endpoint_is_asked_in_batches_and_its_rows_are_put_in_order(endpoint):
    def reply(texts):
        rows = [{"index": at, "embedding": [int(text) / 127, 1]} for at, text in enumerate(texts)]
        return 200, {"data": rows[::-1]}

    endpoint.reply = reply
    assert endpoint.embedder.embed([str(number) for number in range(100)])[:, 0].tolist() == list(range(100))
    assert list(map(len, endpoint.requests)) == [64, 36]


@pytest.mark.parametrize(
    "reply",
    [
        (429, {"error": {"message": "hush"}}),
        (503, "hush"),
        (200, {}),
        (200, "hush"),
        (200, {"data": []}),
        (200, {"data": [{"index": 0, "embedding": ["hush"]}]}),
        (200, {"data": [{"index": 0, "embedding": []}]}),
    ],
)
def test_a_bad_reply_is_not_retried_or_quoted(endpoint, reply):
    endpoint.reply = lambda _: reply
    with pytest.raises(Unavailable) as caught:
        endpoint.embedder.embed(["hush"])
    assert "hush" not in str(caught.value)
    assert caught.value.__context__ is None
    assert len(endpoint.requests) == 1


def test_a_model_that_finds_all_texts_alike_is_put_on_the_usual_scale(default, endpoint):
    def reply(texts):
        rows = [[*(row / np.linalg.norm(row)), *[0.15] * 100] for row in default.embed(texts).astype(float)]
        return 200, {"data": [{"index": at, "embedding": row} for at, row in enumerate(rows)]}

    endpoint.reply = reply
    rt = SimpleNamespace(embedder=lambda _: endpoint.embedder)
    dense = Dense(rt, uuid4(), Queries(rt, Space(1, "remote", None, ""), ["I like tea"]))
    dense.embed_queries()
    vectors = [row.tobytes() for row in endpoint.embedder.embed(["I like tea", "The bridge is shut"])]
    assert dense.similarities(vectors)[0] == pytest.approx([1, 0], abs=0.2)
