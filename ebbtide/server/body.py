"""Reading a JSON body, and refusing it as soon as the bytes so far pass a limit."""

import asyncio
import json
import re
from itertools import accumulate
from typing import Any, NoReturn

from starlette.requests import ClientDisconnect, Request

from ebbtide.domain.checks import MAX_JSON_DEPTH
from ebbtide.server.problems import Rejected

MAX_BODY_BYTES = 16_000_000
# Room for the deepest metadata inside an item of `remember_many`.
MAX_BODY_DEPTH = MAX_JSON_DEPTH + 8
# Parsed, each takes some thirty times the bytes that it took to send.
MAX_BODY_CONTAINERS = 1_000_000
BODY_PATIENCE_S = 60

_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_STEPS = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_NOT_BRACKETS = bytes(set(range(256)) - set(_STEPS))


class Nesting:
    """Follows the brackets of JSON that arrives in pieces, passing over those inside strings."""

    def __init__(self) -> None:
        self.deepest = self.brackets = self._depth = 0
        self._in_string, self._half_escape = False, b""

    def feed(self, chunk: bytes) -> None:
        plain = _ESCAPE.sub(b"", self._half_escape + chunk)
        self._half_escape = b"\\" if plain.endswith(b"\\") else b""
        parts = plain.split(b'"')
        brackets = b"".join(parts[self._in_string :: 2]).translate(None, _NOT_BRACKETS)
        self._in_string ^= len(parts) % 2 == 0
        depths = list(accumulate(map(_STEPS.__getitem__, brackets), initial=self._depth))
        self.deepest, self._depth = max(self.deepest, max(depths)), depths[-1]
        self.brackets += len(brackets)


class JsonRequest(Request):
    """FastAPI reads the body through these two methods, which give it what `load` accepted."""

    _raw: bytes
    _parsed: Any

    async def body(self) -> bytes:
        return self._raw

    async def json(self) -> Any:
        return self._parsed

    async def load(self) -> None:
        if self.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
            raise Rejected(415, "not-json", "Send a JSON body, with `Content-Type: application/json`.")
        _limit_size(int(self.headers.get("content-length", 0)))
        try:
            async with asyncio.timeout(BODY_PATIENCE_S):
                self._raw = await self._receive_within_limits()
        except (TimeoutError, ClientDisconnect):
            raise Rejected(408, "slow-body", f"The body did not arrive in {BODY_PATIENCE_S} s.") from None
        try:
            self._parsed = json.loads(self._raw.decode("utf-8-sig"), parse_constant=_refuse_constant)
        except ValueError as error:
            place = f" (at character {error.pos})" if isinstance(error, json.JSONDecodeError) else ""
            raise Rejected(400, "invalid-json", f"The body is not JSON in UTF-8{place}.") from None

    async def _receive_within_limits(self) -> bytes:
        received, nesting = bytearray(), Nesting()
        async for chunk in self.stream():
            _limit_size(len(received) + len(chunk))
            nesting.feed(chunk)
            if nesting.deepest > MAX_BODY_DEPTH:
                raise Rejected(413, "too-deep", f"The body is nested over {MAX_BODY_DEPTH} deep. Flatten it.")
            if nesting.brackets > 2 * MAX_BODY_CONTAINERS:
                raise Rejected(
                    413,
                    "too-large",
                    f"The body has over {MAX_BODY_CONTAINERS:,} arrays and objects. Split it.",
                )
            received += chunk
        return bytes(received)


def _limit_size(size_bytes: int) -> None:
    if size_bytes > MAX_BODY_BYTES:
        raise Rejected(413, "too-large", f"The body is over {MAX_BODY_BYTES:,} bytes. Split the request.")


def _refuse_constant(_: str) -> NoReturn:
    raise ValueError
