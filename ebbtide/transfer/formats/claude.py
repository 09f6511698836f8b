"""A conversation of Claude's conversations.json."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel

from ebbtide.domain.checks import validated
from ebbtide.domain.messages import text_of
from ebbtide.transfer.formats import branches
from ebbtide.transfer.rows import Fields

# What the export writes in the text where a tool was used.
_PLACEHOLDER = re.compile(r"(```\n)?This block is not supported on your current device yet\.(\n```)?")


class _Message(BaseModel):
    uuid: str | None = None
    parent_message_uuid: str | None = None
    sender: Literal["human", "user", "assistant", "system"]
    created_at: AwareDatetime | None = None
    text: str | None = None
    content: list[Any] | None = None


class _Account(BaseModel):
    uuid: str | None = None


class _Conversation(BaseModel):
    uuid: str | None = None
    created_at: AwareDatetime | None = None
    account: _Account | None = None
    current_leaf_message_uuid: str | None = None
    chat_messages: list[_Message]


def messages(fields: Fields) -> Iterator[tuple[Fields, Fields]]:
    conversation = validated(_Conversation, fields)
    # An organisation's export has all of its members' conversations.
    outer = conversation.model_dump(include={"uuid", "created_at"})
    outer["user_id"] = conversation.account and conversation.account.uuid
    for message in _current_branch(conversation):
        # `text` has the model's thinking in it too, so it serves only where there are no parts.
        words = _PLACEHOLDER.sub("", text_of(message.content or message.text)).strip()
        role = "user" if message.sender == "human" else message.sender
        yield {"role": role, "content": words, "at": message.created_at}, outer


def _current_branch(conversation: _Conversation) -> list[_Message]:
    """Older exports have no parents. Where none is marked as current, the branch written to last is."""
    by_id = {each.uuid: each for each in conversation.chat_messages if each.uuid}
    parents = {name: each.parent_message_uuid for name, each in by_id.items()}
    if parents.keys().isdisjoint(parents.values()):
        return conversation.chat_messages
    leaf = conversation.current_leaf_message_uuid
    if leaf not in parents:
        times = {name: each.created_at.timestamp() if each.created_at else 0 for name, each in by_id.items()}
        leaf = max(reversed(branches.leaves(parents)), key=times.__getitem__, default=None)
    return [by_id[name] for name in branches.ending_at(leaf, parents)]
