"""A scripted OpenAI-compatible server on loopback."""

import json
import threading
import zlib
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.installation import WAIT_S


@dataclass
class Raw:
    """A reply as it goes on the wire."""

    status: int
    body: str = ""
    headers: dict = field(default_factory=dict)


class Gate:
    """Holds a request until it is opened."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def hold(self):
        self.reached.set()
        assert self.opened.wait(WAIT_S)

    def await_request(self):
        assert self.reached.wait(WAIT_S)


def bag_of_words(texts, width=96):
    vectors = [[0.0] * width for _ in texts]
    for vector, text in zip(vectors, texts, strict=True):
        for word in text.lower().split():
            vector[zlib.crc32(word.strip(".,?").encode()) % width] += 1
    return vectors


class Endpoint(ThreadingHTTPServer):
    """`embed(texts)` gives vectors. `summarize(notes)`, `extract(notes)` and `tag(turn)` give the model's reply."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reset()

    def reset(self):
        self.embedded, self.chats, self.keys = [], [], set()
        self.embed = bag_of_words
        self.summarize = lambda notes: {"sentences": [{"text": notes[0]["text"], "sources": [1]}]}
        self.tag = lambda turn: {"facts": []}
        self.extract = lambda notes: {"facts": [], "preferences": []}

    def answer(self, request):
        if "input" in request:
            self.embedded += request["input"]
            reply = self.embed(request["input"])
            if isinstance(reply, Raw):
                return reply
            data = [{"index": index, "embedding": vector} for index, vector in enumerate(reply)]
            return Raw(200, json.dumps({"data": data}))
        self.chats.append(request)
        wanted = request["response_format"]["json_schema"]["schema"]["required"]
        script = {"sentences": self.summarize, "preferences": self.extract, "facts": self.tag}[wanted[-1]]
        reply = script(json.loads(request["messages"][-1]["content"]))
        if isinstance(reply, Raw):
            return reply
        content = json.dumps(reply) if isinstance(reply, dict) else reply
        return Raw(200, json.dumps({"choices": [{"message": {"role": "assistant", "content": content}}]}))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.keys.add(self.headers["authorization"])
        self.reply(self.server.answer(self.read_json()))

    def read_json(self):
        return json.loads(self.rfile.read(int(self.headers["content-length"])))

    def reply(self, reply):
        with suppress(ConnectionError):  # The client may have given up.
            self.send_response(reply.status)
            for name, value in {"content-type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
