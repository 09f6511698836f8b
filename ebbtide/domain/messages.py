"""Chat messages in OpenAI's shape, as drafts of turns."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from ebbtide.domain.checks import MAX_BATCH, Name, checked, validated
from ebbtide.domain.draft import Draft
from ebbtide.errors import InvalidInput

SKIPPED_ROLES = ("system", "developer", "tool", "function")
_TEXT_PARTS = ("text", "input_text", "output_text")
_SHAPE = 'Give a list such as [{"role": "user", "content": "Hello"}].'


def turns(messages: Iterable[Any], session: str | None) -> list[Draft]:
    """A draft for each message in which a user or an assistant said something."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise InvalidInput(f"`messages` is a {type(messages).__name__}. {_SHAPE}")
    session = None if session is None else checked("session", Name, session)
    drafts = []
    for place, message in enumerate(islice(messages, MAX_BATCH + 1)):
        if place == MAX_BATCH:
            raise InvalidInput(f"One call takes at most {MAX_BATCH:,} messages. Split them into several.")
        try:
            draft = _turn(_fields(message), session)
        except InvalidInput as error:
            problem = str(error).replace("`text`", "`content`").replace("`speaker`", "`name`")
            raise InvalidInput(f"Message {place}: {problem} Nothing was written.") from None
        if draft:
            drafts.append(draft)
    return drafts


def text_of(content: Any) -> str:
    """The words of a message's content. Images, audio and tool calls have none."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list | tuple):
        raise InvalidInput(f"`content` must be a string or a list of parts, not {type(content).__name__}.")
    parts = [{"text": part} if isinstance(part, str) else _fields(part) for part in content]
    texts = [part.get("text") for part in parts if part.get("type", "text") in _TEXT_PARTS]
    if not all(isinstance(text, str) for text in texts):
        raise InvalidInput("a text part of `content` has no `text`.")
    return "\n".join(map(str, texts))


def _fields(item: Any) -> Mapping[str, Any]:
    """The `openai` package gives its replies as pydantic models, which callers append to their history."""
    fields = item.model_dump() if hasattr(item, "model_dump") else item
    if not isinstance(fields, Mapping):
        raise InvalidInput(f"it holds a {type(item).__name__} where a dict belongs. {_SHAPE}")
    return fields


def _turn(message: Mapping[str, Any], session: str | None) -> Draft | None:
    role = message.get("role")
    if isinstance(role, str):
        role = role.strip().lower()
    # The Responses API lists calls, their results and reasoning as items with neither a role nor words.
    is_item = role is None and message.get("type", "message") != "message" and not message.get("content")
    if role in SKIPPED_ROLES or is_item or message.get("type") == "reasoning":
        return None
    if role not in ("user", "assistant"):
        raise InvalidInput("`role` must be user, assistant, system or tool. Put a person's name in `name`.")
    if "content" not in message and role == "user":
        raise InvalidInput("it has no `content`.")
    text = text_of(message.get("content"))
    if not text.strip():
        return None
    given = {
        "speaker": message.get("name") or None,
        "at": message.get("at"),
        "metadata": message.get("metadata"),
    }
    key = _key(session, message.get("id"))
    own = {"text": text, "kind": "episodic", "role": role, "session": session, "idempotency_key": key}
    return validated(Draft, given | own)


def _key(session: str | None, given: Any) -> str | None:
    """Within the session, since many applications number each conversation's messages from zero."""
    if given is None:
        return None
    named = checked("id", Name, str(given) if not isinstance(given, Mapping | list | bool) else given)
    return "turn:" + hashlib.sha256(json.dumps([session, named]).encode()).hexdigest()
