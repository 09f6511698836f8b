"""Storing a conversation."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ebbtide.domain.checks import Metadata
from ebbtide.domain.records import Memory
from ebbtide.server.access import Caller, Verbs
from ebbtide.server.fields import Body, InScope, Instant, Name
from ebbtide.server.routes.writing import MAX_BATCH

verb = Verbs("Write")


class Message(Body):
    """In OpenAI's shape. Other fields, such as `tool_calls`, are ignored."""

    model_config = ConfigDict(extra="ignore")

    role: Literal["user", "assistant", "system", "developer", "tool", "function"]
    content: str | list[dict[str, Any]] | None = None
    name: Name | None = None
    at: Instant | None = None
    id: Name | int | None = None
    metadata: Metadata | None = None


class Observe(InScope):
    messages: list[Message] = Field(max_length=MAX_BATCH, fail_fast=True)
    session: Name | None = None


class Observed(BaseModel):
    memories: list[Memory]


@verb("observe", "agent")
def observe(body: Observe, caller: Caller) -> Observed:
    """Store chat messages as turns. A worker then finds the facts in them, and what those replace."""
    messages = [each.model_dump(exclude_unset=True) for each in body.messages]
    return Observed(memories=caller.scope(body.scope).observe(messages, session=body.session))
