"""The optional language model, behind an OpenAI-compatible endpoint."""

import json
import time
from typing import Any

from ebbtide.errors import ConfigurationError, EbbtideError, Unavailable
from ebbtide.settings import Settings

MAX_REPLY_TOKENS = 2_000
MAX_REPLY_BYTES = 1_000_000
MAX_PAUSE_S = 300
# A model that hangs then takes at most a fifth of the night, however many summaries are due.
_PAUSE_PER_WASTED_S = 4
# These are about one request, such as one that is too long. Other statuses are about the endpoint.
_REQUEST_REFUSED = (400, 413, 422)


class UnusableReply(EbbtideError):
    """The model answered, but not as it was asked to."""

    code = "unusable-reply"


def open_language_model(settings: Settings) -> "LanguageModel | None":
    if (settings.llm_url is None) != (settings.llm_model is None):
        raise ConfigurationError("Set both EBBTIDE_LLM_URL and EBBTIDE_LLM_MODEL, or neither.")
    if settings.llm_url is None or settings.llm_model is None:
        return None
    if not settings.llm_url.startswith(("http://", "https://")):
        raise ConfigurationError("EBBTIDE_LLM_URL must look like https://host/v1.")
    return LanguageModel(settings.llm_url, settings.llm_model, settings)


class LanguageModel:
    def __init__(self, url: str, name: str, settings: Settings) -> None:
        import openai  # Slow to import, and most installations never need it.

        key = settings.llm_api_key
        self.name = name
        self._timeout_s = settings.llm_timeout_s
        self._paused_until = 0.0
        self._client = openai.OpenAI(
            base_url=url,
            api_key=key.get_secret_value() if key else "none",
            max_retries=0,
            timeout=self._timeout_s,
        )

    def ask(self, instructions: str, data: str, schema: dict[str, Any]) -> str:
        """The reply's text. The endpoint's own errors may quote the prompt, so none is repeated or chained."""
        import openai

        started, asked_pause_s = time.monotonic(), 0
        if started < self._paused_until:
            raise Unavailable("The language model", "It failed a moment ago, and is left alone for now.")
        try:
            body = self._post(instructions, data, schema, started + self._timeout_s)
        except openai.APIStatusError as error:
            if error.status_code in _REQUEST_REFUSED:
                raise UnusableReply(f"It refused the request with HTTP {error.status_code}.") from None
            problem = f"It returned HTTP {error.status_code}."
            retry_after = error.response.headers.get("retry-after", "")
            asked_pause_s = int(retry_after[:9]) if retry_after.isdecimal() else 0
        except UnusableReply:
            raise
        except Exception:  # Once the body has begun, the transport's errors come through untranslated.
            problem = "The request failed or timed out."
        else:
            return _text_of(body)
        now = time.monotonic()
        self._paused_until = now + min(max(asked_pause_s, _PAUSE_PER_WASTED_S * (now - started)), MAX_PAUSE_S)
        advice = "Check EBBTIDE_LLM_URL, EBBTIDE_LLM_MODEL and EBBTIDE_LLM_API_KEY."
        raise Unavailable("The language model", f"{problem} {advice}")

    def _post(self, instructions: str, data: str, schema: dict[str, Any], deadline: float) -> bytes:
        """Read in pieces, since the client's timeout is for each read and lets a trickle run for ever."""
        body = bytearray()
        with self._client.chat.completions.with_streaming_response.create(
            model=self.name,
            messages=[{"role": "system", "content": instructions}, {"role": "user", "content": data}],
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": schema},
            },
            max_completion_tokens=MAX_REPLY_TOKENS,
        ) as response:
            for piece in response.iter_bytes():
                body += piece
                if len(body) > MAX_REPLY_BYTES:
                    raise UnusableReply(f"Its reply has over {MAX_REPLY_BYTES:,} bytes.")
                if time.monotonic() > deadline:
                    raise TimeoutError
        return bytes(body)


def _text_of(body: bytes) -> str:
    try:
        text = json.loads(body)["choices"][0]["message"]["content"]
    except (ValueError, LookupError, TypeError, RecursionError):
        text = None
    if not isinstance(text, str):
        raise UnusableReply("Its reply is no chat completion with a text.")
    return text
