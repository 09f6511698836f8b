"""The scripted endpoint, with the limits and reply shapes of real OpenAI-compatible servers.

They are taken from those servers' source and from reports of their replies. None of the servers was run.

    with serving_as("tei", key="k3y") as server: ...
"""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, replace

from tests.support.endpoint import Endpoint, Handler, Raw

CHARS_PER_TOKEN = 4
_LIMITS = ("max_tokens", "max_completion_tokens")


@dataclass(frozen=True)
class Vendor:
    """A refusal is a status and a message. With no `window_tokens`, the server cuts a long text itself."""

    error_shape: str = "openai"
    most_texts: int | None = None
    too_many: tuple[int, str] = (400, "batch size is invalid")
    window_tokens: int | None = None
    too_long: tuple[int, str] = (400, "This model's maximum context length is exceeded.")
    wrong_key: tuple[int, str] = (401, "Unauthorized")
    omits_index_zero: bool = False
    chats: bool = True
    heeded_limits: tuple[str, ...] = _LIMITS
    refuses_max_tokens: bool = False
    refuses_both_limits: bool = False
    # Spent before the reply, and counted within its limit.
    reasoning_tokens: int = 0


VENDORS = {
    "vllm": Vendor(window_tokens=512),
    "tei": Vendor(
        error_shape="flat",
        most_texts=32,
        too_many=(413, "batch size > maximum allowed batch size 32"),
        window_tokens=512,
        too_long=(413, "Input validation error: `inputs` must have less than 512 tokens."),
        chats=False,
    ),
    "gemini": Vendor(
        error_shape="list",
        most_texts=100,
        too_many=(400, "at most 100 requests can be in one batch"),
        wrong_key=(400, "API key not valid. Please pass a valid API key."),
        omits_index_zero=True,
        refuses_both_limits=True,
    ),
    "ollama": Vendor(heeded_limits=("max_tokens",)),
    "dashscope": Vendor(most_texts=10),
    "llama.cpp": Vendor(window_tokens=512, too_long=(500, "input is too large to process.")),
    "openai": Vendor(most_texts=2048, window_tokens=8192, refuses_max_tokens=True, reasoning_tokens=3000),
}


class VendorEndpoint(Endpoint):
    """Set `key` or `models` to refuse others. `statuses` and `reply_limits` say what each request met."""

    def __init__(self, vendor, key=None, models=None):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.vendor, self.key, self.models = vendor, key, models

    def reset(self):
        super().reset()
        self.statuses, self.reply_limits = [], []

    def answer_as_vendor(self, request, authorization):
        self.keys.add(authorization)
        if self.key is not None and authorization != f"Bearer {self.key}":
            return self._error(*self.vendor.wrong_key)
        if self.models is not None and request["model"] not in self.models:
            return self._error(404, f"The model `{request['model']}` does not exist.")
        return self._embeddings(request) if "input" in request else self._chat(request)

    def _embeddings(self, request):
        vendor, texts = self.vendor, request["input"]
        if vendor.most_texts and len(texts) > vendor.most_texts:
            return self._error(*vendor.too_many)
        if vendor.window_tokens and max(map(len, texts)) > vendor.window_tokens * CHARS_PER_TOKEN:
            return self._error(*vendor.too_long)
        reply = self.answer(request)
        if reply.status != 200 or not vendor.omits_index_zero:
            return reply
        body = json.loads(reply.body)
        del body["data"][0]["index"]
        return Raw(200, json.dumps(body))

    def _chat(self, request):
        vendor = self.vendor
        if not vendor.chats:
            return Raw(404)
        if vendor.refuses_max_tokens and "max_tokens" in request:
            advice = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
            return self._error(400, f"Unsupported parameter: {advice}")
        if vendor.refuses_both_limits and all(name in request for name in _LIMITS):
            return self._error(400, "max_tokens and max_completion_tokens cannot both be set")
        limit = next((request[name] for name in vendor.heeded_limits if name in request), None)
        self.reply_limits.append(limit)
        if limit is None or limit > vendor.reasoning_tokens:
            return self.answer(request)
        choice = {"message": {"role": "assistant", "content": ""}, "finish_reason": "length"}
        usage = {"completion_tokens": limit, "completion_tokens_details": {"reasoning_tokens": limit}}
        return Raw(200, json.dumps({"choices": [choice], "usage": usage}))

    def _error(self, status, message):
        error = {"message": message, "code": status}
        shapes = {"openai": {"error": error}, "flat": error, "list": [{"error": error}]}
        return Raw(status, json.dumps(shapes[self.vendor.error_shape]))


class _Handler(Handler):
    def do_POST(self):
        request = self.read_json()
        reply = self.server.answer_as_vendor(request, self.headers["authorization"])
        self.server.statuses.append(reply.status)
        self.reply(reply)


@contextmanager
def serving_as(name, *, key=None, models=None, **changes):
    """`changes` replace fields of the named `Vendor`."""
    with VendorEndpoint(replace(VENDORS[name], **changes), key, models) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
