"""The optional language model, behind an OpenAI-compatible endpoint."""

import json
import re
import time
from dataclasses import dataclass, replace
from typing import Any

from ebbtide.errors import ConfigurationError, EbbtideError, Unavailable
from ebbtide.settings import Settings
from ebbtide.stores.endpoints import Declined, Service, open_client

# Enough for any reply. A model that needs more, to reason first, is then given EBBTIDE_LLM_MAX_TOKENS.
FIRST_REPLY_TOKENS = 2_000
MAX_REPLY_BYTES = 1_000_000
MAX_PAUSE_S = 300
# A model that hangs then takes at most a fifth of the night, however many summaries are due.
_PAUSE_PER_WASTED_S = 4
_SERVICE = Service("The language model", "EBBTIDE_LLM_URL", "EBBTIDE_LLM_MODEL", "EBBTIDE_LLM_API_KEY")
_PLAIN_DATA = '[{"number": 1, "text": "The tide is out."}]'
_PLAIN_REPLY_TOKENS = 16
_NAMES_THE_LIMIT = re.compile(r"max_(completion_)?tokens")


@dataclass(frozen=True)
class _Limit:
    """Ollama ignores the newer name, OpenAI's reasoning models refuse the older, and Gemini refuses the pair."""

    tokens: int
    name: str = "max_tokens"


@dataclass(frozen=True)
class _Prompt:
    instructions: str
    data: str
    schema: dict[str, Any]
    deadline: float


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
        self.name = name
        self._timeout_s = settings.llm_timeout_s
        self._most_tokens = settings.llm_max_tokens
        self._limit = _Limit(min(FIRST_REPLY_TOKENS, self._most_tokens))
        self._paused_until = 0.0
        self._client = open_client(url, settings.llm_api_key, self._timeout_s)

    def ask(self, instructions: str, data: str, schema: dict[str, Any]) -> str:
        """The reply's text. The endpoint's own errors may quote the prompt, so none is repeated or chained."""
        started, asked_pause_s = time.monotonic(), 0
        if started < self._paused_until:
            raise Unavailable(_SERVICE.title, "It failed a moment ago, and is left alone for now.")
        try:
            reply = self._complete(_Prompt(instructions, data, schema, started + self._timeout_s))
        except UnusableReply:
            raise
        except Exception:  # Once the body has begun, the transport's errors come through untranslated.
            failure = _SERVICE.outage("The request failed, or took over EBBTIDE_LLM_TIMEOUT_S.")
        else:
            if isinstance(reply, str):
                return reply
            failure, asked_pause_s = _SERVICE.failure(reply), reply.retry_after_s
        now = time.monotonic()
        self._paused_until = now + min(max(asked_pause_s, _PAUSE_PER_WASTED_S * (now - started)), MAX_PAUSE_S)
        raise failure

    def _complete(self, prompt: _Prompt) -> str | Declined:
        """The text, or a refusal that is not this prompt's fault. A limit that works is kept."""
        reply, limit = self._post_by_either_name(prompt, self._limit)
        if _spent_on_reasoning(reply, limit) and limit.tokens < self._most_tokens:
            limit = replace(limit, tokens=self._most_tokens)
            reply = self._post(prompt, limit)
        if isinstance(reply, Declined):
            return self._blame(prompt, reply) if reply.about_the_request else reply
        if _cut_short(reply):
            raise UnusableReply(
                f"It had not finished after {limit.tokens:,} tokens (EBBTIDE_LLM_MAX_TOKENS)."
            )
        self._limit = limit
        return _text_of(reply)

    def _blame(self, prompt: _Prompt, refusal: Declined) -> Declined:
        """Episodes are given up after a few refusals, so first see whether a plain prompt is refused too."""
        plain = replace(prompt, data=_PLAIN_DATA)
        reply, _ = self._post_by_either_name(plain, replace(self._limit, tokens=_PLAIN_REPLY_TOKENS))
        if isinstance(reply, Declined):
            return reply
        raise UnusableReply(
            f"It refused this prompt with HTTP {refusal.status}, and takes others. "
            "Check that the window of EBBTIDE_LLM_MODEL holds a prompt and EBBTIDE_LLM_MAX_TOKENS."
        )

    def _post_by_either_name(self, prompt: _Prompt, limit: _Limit) -> tuple[Any, _Limit]:
        reply = self._post(prompt, limit)
        if isinstance(reply, Declined) and limit.name == "max_tokens" and reply.says(_NAMES_THE_LIMIT):
            limit = replace(limit, name="max_completion_tokens")
            reply = self._post(prompt, limit)
        return reply, limit

    def _post(self, prompt: _Prompt, limit: _Limit) -> Any:
        """The reply's first choice, or `Declined`.

        It is read in pieces, since the client's timeout is for each read and lets a trickle run for ever.
        """
        import openai

        body = bytearray()
        try:
            with self._client.chat.completions.with_streaming_response.create(
                model=self.name,
                messages=[
                    {"role": "system", "content": prompt.instructions},
                    {"role": "user", "content": prompt.data},
                ],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "reply", "strict": True, "schema": prompt.schema},
                },
                extra_body={limit.name: limit.tokens},
                timeout=max(prompt.deadline - time.monotonic(), 0.001),
            ) as response:
                for piece in response.iter_bytes():
                    body += piece
                    if len(body) > MAX_REPLY_BYTES:
                        raise UnusableReply(f"Its reply has over {MAX_REPLY_BYTES:,} bytes.")
                    if time.monotonic() > prompt.deadline:
                        raise TimeoutError
        except openai.APIStatusError as error:
            return Declined(error)
        try:
            return json.loads(body)["choices"][0]
        except (ValueError, LookupError, TypeError, RecursionError):
            return None


def _cut_short(choice: Any) -> bool:
    return isinstance(choice, dict) and choice.get("finish_reason") == "length"


def _spent_on_reasoning(choice: Any, limit: _Limit) -> bool:
    """A model that merely repeats itself fills its reply, and more room would only waste more time."""
    if not _cut_short(choice):
        return False
    text = choice.get("message", {}).get("content") or ""
    return len(text) < limit.tokens or "<think>" in text


def _text_of(choice: Any) -> str:
    try:
        text = choice["message"]["content"]
    except (LookupError, TypeError):
        text = None
    if not isinstance(text, str):
        raise UnusableReply("Its reply is no chat completion with a text.")
    return text
