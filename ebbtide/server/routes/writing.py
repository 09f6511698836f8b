"""Writing and changing memories."""

from contextlib import suppress
from datetime import timedelta

from pydantic import BaseModel, Field

from ebbtide.core.memories import withholding
from ebbtide.domain.checks import Metadata, Share, StrategyName
from ebbtide.domain.records import Kind, Memory, Outcome, Role
from ebbtide.errors import Timeout
from ebbtide.server.access import Caller, Verbs
from ebbtide.server.fields import Body, Ids, InScope, InScopes, Instant, Lifetime, Name, OneId, Text, Wait

MAX_BATCH = 5_000

verb = Verbs("Write")


class NewMemory(Body):
    text: Text
    kind: Kind | None = None
    key: Name | None = None
    supersedes: Ids | None = None
    sources: Ids | None = None
    strategy: StrategyName | None = None
    importance: Share | None = None
    confidence: Share | None = None
    pinned: bool | None = None
    at: Instant | None = None
    ttl: Lifetime | None = None
    session: Name | None = None
    metadata: Metadata | None = None
    idempotency_key: Name | None = None
    environment: Name | None = None
    endorsed: bool | None = None
    detect: bool | None = None
    role: Role | None = None
    speaker: Name | None = None


class Remember(NewMemory, InScopes):
    pass


class RememberMany(InScopes):
    memories: list[NewMemory] = Field(max_length=MAX_BATCH, fail_fast=True)


class Remembered(BaseModel):
    memories: list[Memory]


class Settle(InScope):
    timeout: Wait | None = None


class Settled(BaseModel):
    settled: bool


class Update(OneId):
    text: Text | None = None
    pinned: bool | None = None
    importance: Share | None = None
    metadata: Metadata | None = None
    ttl: Lifetime | None = None


class Close(OneId):
    at: Instant | None = None


class Feedback(OneId):
    outcome: Outcome


@verb("remember", "agent")
def remember(body: Remember, caller: Caller) -> Memory:
    """Store a memory. It is durable, and can be recalled, when this answers."""
    return caller.scope(body.scope, body.include).remember(**body.arguments())


@verb("remember_many", "agent")
def remember_many(body: RememberMany, caller: Caller) -> Remembered:
    """Store all of them or none."""
    scope = caller.scope(body.scope, body.include)
    return Remembered(memories=scope.remember_many(each.arguments() for each in body.memories))


@verb("settle", "agent")
def settle(body: Settle, caller: Caller) -> Settled:
    """Wait, 30 s unless told otherwise, until the scope's background work is done."""
    scope = caller.scope(body.scope)
    with caller.backend.waiting(), suppress(Timeout):
        scope.settle(timedelta(seconds=30) if body.timeout is None else body.timeout)
        return Settled(settled=True)
    return Settled(settled=False)


@verb("feedback", "agent")
def feedback(body: Feedback, caller: Caller) -> Memory:
    """`misled` suppresses it; `helped` and `confirmed` lift that, and `confirmed` restarts its decay."""
    return caller.scope(body.scope).feedback(body.id, body.outcome)


@verb("close", "agent")
def close(body: Close, caller: Caller) -> Memory:
    """Record that it stopped being true, now or at `at`."""
    return caller.scope(body.scope).close(body.id, body.at)


@verb("forget", "agent")
def forget(body: OneId, caller: Caller) -> Memory:
    """Soft-delete it, with its summaries and facts. `retract` takes all else that was derived from it."""
    scope = caller.scope(body.scope)
    readable = caller.sees_forgotten or scope.why(body.id).existence == "live"
    memory = scope.forget(body.id)
    return memory if readable else withholding.emptied(memory)


@verb("update", "reviewer")
def update(body: Update, caller: Caller) -> Memory:
    """Change what is given. `text` writes a new version, `metadata` replaces the old, `ttl` counts from now."""
    return caller.scope(body.scope).update(**body.arguments())


@verb("reopen", "reviewer")
def reopen(body: OneId, caller: Caller) -> Memory:
    """Make a closed or suppressed memory active again."""
    return caller.scope(body.scope).reopen(body.id)


@verb("restore", "reviewer")
def restore(body: OneId, caller: Caller) -> Memory:
    """Bring back a forgotten or expired memory, within the recovery window."""
    return caller.scope(body.scope).restore(body.id)
