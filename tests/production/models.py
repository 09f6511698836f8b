"""An embedder's and a chat model's endpoints: mocks with vendors' limits, and the real embedder's vectors."""

import re
from contextlib import contextmanager

from ebbtide.settings import Settings
from ebbtide.stores.embedder import LocalEmbedder
from tests.production.link import Link
from tests.support.vendors import VENDORS, serving_as

_KEY = "models-key"


class Models:
    def __init__(self, closing):
        self.embedder, self.chat = (closing.enter_context(serving_as("vllm", key=_KEY)) for _ in range(2))
        local = LocalEmbedder(Settings.load().embedder, Settings.load())
        self.embedder.embed = lambda texts: local.embed(texts).tolist()
        self.embedder.embed(["ready"])
        self.chat.tag = lambda asked: {
            "facts": [
                {"value": city, "attribute": "home"} for city in re.findall("Leeds|Lisbon", asked["turn"])
            ]
        }
        self.links = [Link(server.server_port) for server in (self.embedder, self.chat)]
        self.settings = {
            "embedder": "served",
            "embedder_url": f"http://127.0.0.1:{self.links[0].port}/v1",
            "embedder_api_key": _KEY,
            "llm_model": "served",
            "llm_url": f"http://127.0.0.1:{self.links[1].port}/v1",
            "llm_api_key": _KEY,
        }

    def pose_as(self, name):
        self.embedder.vendor = VENDORS[name]
        if VENDORS[name].chats:
            self.chat.vendor = VENDORS[name]

    @contextmanager
    def refusing(self):
        self.embedder.key = self.chat.key = "rotated"
        try:
            yield
        finally:
            self.embedder.key = self.chat.key = _KEY
