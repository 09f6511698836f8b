"""What the embedder and the language model share: an OpenAI-compatible server, and the kinds of its failures."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import SecretStr

from ebbtide.errors import Absent, BadCredentials, Unavailable

if TYPE_CHECKING:
    import openai

_ABOUT_THE_REQUEST = (400, 413, 422)
# Gemini answers a wrong key with 400.
_WRONG_KEY = re.compile(r"api[ _-]?key", re.IGNORECASE)
_READ_CHARS = 2_000


class Declined(Exception):
    """A reply that is not a success. Its words may quote content, so they are matched and never repeated."""

    def __init__(self, error: "openai.APIStatusError") -> None:
        super().__init__(error.status_code)
        self.status = error.status_code
        self._words = str(error.body)[:_READ_CHARS]
        asked = error.response.headers.get("retry-after", "")
        self.retry_after_s = int(asked[:9]) if asked.isdecimal() else 0

    @property
    def about_the_request(self) -> bool:
        """So it claims. Only a plain request that succeeds shows that the endpoint itself is sound."""
        return self.status in _ABOUT_THE_REQUEST

    def says(self, pattern: re.Pattern[str]) -> bool:
        return pattern.search(self._words) is not None


@dataclass(frozen=True)
class Service:
    """Its name in messages, and the names of its settings."""

    title: str
    url: str
    model: str
    key: str

    def failure(self, reply: Declined) -> Unavailable:
        """What is wrong with an endpoint that answers so, when no text is at fault."""
        said = f"It returned HTTP {reply.status}."
        if reply.status in (401, 403) or (reply.about_the_request and reply.says(_WRONG_KEY)):
            return BadCredentials(self.title, f"{said} Check {self.key}.")
        if reply.status in (404, 405):
            return Absent(self.title, f"{said} Check {self.model} and {self.url}, which usually ends in /v1.")
        if reply.about_the_request:
            return Unavailable(
                self.title, f"{said} It does so for any text. Check {self.model} and {self.url}."
            )
        if reply.status in (402, 429):
            return Unavailable(self.title, f"{said} Check the rate limit and the credit of {self.key}.")
        return self.outage(said)

    def outage(self, problem: str = "The request failed or timed out.") -> Unavailable:
        return Unavailable(self.title, f"{problem} Check the server at {self.url}.")


def open_client(url: str, key: SecretStr | None, timeout_s: float) -> "openai.OpenAI":
    import openai  # Slow to import, and most installations never need it.

    secret = key.get_secret_value() if key else "none"
    return openai.OpenAI(base_url=url, api_key=secret, max_retries=0, timeout=timeout_s)
