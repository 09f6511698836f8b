"""A conversation of ChatGPT's conversations.json."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from ebbtide.domain.checks import validated
from ebbtide.errors import InvalidInput
from ebbtide.transfer.formats import branches
from ebbtide.transfer.rows import Fields

# The others are code, browsing, reasoning and custom instructions.
_SPOKEN = ("text", "multimodal_text")
# Private-use characters enclose what the app draws as a citation, a card or a link.
_WIDGET = re.compile("\ue200([^\ue200\ue201]*)\ue201|[\ue203-\ue206]")


class _Author(BaseModel):
    role: str


class _Content(BaseModel):
    content_type: str = "text"
    parts: list[Any] | None = None


class _Message(BaseModel):
    author: _Author
    content: _Content | None = None
    create_time: float | str | None = None
    recipient: str | None = None
    channel: str | None = None
    metadata: dict[str, Any] | None = None


class _Node(BaseModel):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(BaseModel):
    id: str | None = None
    conversation_id: str | None = None
    create_time: float | str | None = None
    current_node: str | None = None
    mapping: dict[str, _Node]


def messages(fields: Fields) -> Iterator[tuple[Fields, Fields]]:
    conversation = validated(_Conversation, fields)
    outer = conversation.model_dump(include={"id", "conversation_id", "create_time"})
    parents = {name: node.parent for name, node in conversation.mapping.items()}
    leaves = [conversation.current_node] if conversation.current_node in parents else branches.leaves(parents)
    if len(leaves) > 1:
        raise InvalidInput("it has several branches, and `current_node` names none. Export it again.")
    for name in branches.ending_at(next(iter(leaves), None), parents):
        message = conversation.mapping[name].message
        if message and message.content and message.content.content_type in _SPOKEN and _is_shown(message):
            words = "\n".join(filter(None, map(_words, message.content.parts or [])))
            yield {"role": message.author.role, "content": words, "at": message.create_time or None}, outer


def _is_shown(message: _Message) -> bool:
    flags = message.metadata or {}
    return (
        message.author.role in ("user", "assistant")
        and message.recipient in (None, "all")
        and message.channel in (None, "final")
        and not flags.get("is_visually_hidden_from_conversation")
        and not flags.get("is_thinking_preamble_message")
    )


def _words(part: Any) -> str:
    if isinstance(part, dict) and part.get("content_type") == "audio_transcription":
        part = part.get("text")
    return _WIDGET.sub(_label, part).strip() if isinstance(part, str) else ""


def _label(widget: re.Match[str]) -> str:
    """A link or an entity stands for words of the sentence, and a citation for none."""
    kind, label, *_ = f"{widget[1] or ''}\ue202".split("\ue202")
    if kind == "entity":
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return str(json.loads(label)[1])
    return label if kind in ("entity", "url") else ""
