"""Commands that write a memory or change one."""

from typing import Annotated

import typer

from ebbtide.cli.options import (
    Id,
    Include,
    Json,
    ScopeId,
    ScopeName,
    Sources,
    Timeout,
    json_value,
    open_scope,
    parsed,
    text_or_stdin,
)
from ebbtide.cli.output import note, show_one
from ebbtide.cli.views.memories import card
from ebbtide.domain.records import Kind, Memory, Outcome, Role

At = Annotated[
    str | None, typer.Option(metavar="TIME", help="When, as in 2026-03-01T09:00:00Z. Default: now.")
]
Importance = Annotated[float | None, typer.Option(help="From 0 to 1.")]
Metadata = Annotated[str | None, typer.Option(metavar="JSON", help="A JSON object of your own.")]


def remember(
    text: Annotated[str, typer.Argument(help="The memory, or - to read it from standard input.")],
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    kind: Annotated[
        Kind | None, typer.Option(help="Default: semantic, or constraint if it replaces one.")
    ] = None,
    key: Annotated[str | None, typer.Option(help="A newer memory with this key closes the older.")] = None,
    supersedes: Annotated[list[str] | None, typer.Option(metavar="ID", help="What it replaces.")] = None,
    sources: Sources = None,
    include: Include = None,
    strategy: Annotated[str | None, typer.Option(help="How it was derived, as name@version.")] = None,
    importance: Importance = None,
    confidence: Annotated[float | None, typer.Option(help="From 0 to 1.")] = None,
    pinned: Annotated[bool, typer.Option("--pinned", help="It neither fades nor sinks.")] = False,
    at: At = None,
    ttl: Annotated[str | None, typer.Option(metavar="DURATION", help="Its lifetime, as in 12h.")] = None,
    session: Annotated[str | None, typer.Option(help="The conversation that it belongs to.")] = None,
    metadata: Metadata = None,
    idempotency_key: Annotated[str | None, typer.Option(help="A repeat with it writes nothing.")] = None,
    environment: Annotated[str | None, typer.Option(help="Where a procedure is valid.")] = None,
    endorsed: Annotated[bool | None, typer.Option(help="Whether the user stands behind it.")] = None,
    detect: Annotated[bool, typer.Option(help="Look for a fact that it changes.")] = True,
    role: Annotated[Role | None, typer.Option(help="Whether a user or an assistant said it.")] = None,
    speaker: Annotated[str | None, typer.Option(help="The name of whoever said it.")] = None,
    json: Json = False,
) -> None:
    """Store a memory."""
    with open_scope(scope, scope_id, include) as memory:
        written = memory.remember(
            text_or_stdin(text),
            kind=kind,
            key=key,
            supersedes=supersedes,
            sources=sources,
            strategy=strategy,
            importance=importance,
            confidence=confidence,
            pinned=pinned,
            at=parsed("--at", "Instant", at),
            ttl=parsed("--ttl", "PositiveDuration", ttl),
            session=session,
            metadata=json_value("--metadata", metadata),
            idempotency_key=idempotency_key,
            environment=environment,
            endorsed=endorsed,
            detect=detect,
            role=role,
            speaker=speaker,
        )
    show_one(written, card, json)


def settle(
    scope: ScopeName = None, scope_id: ScopeId = None, timeout: Timeout = None, json: Json = False
) -> None:
    """Wait until a scope's writes are indexed and examined."""
    with open_scope(scope, scope_id) as memory:
        memory.settle(parsed("--timeout", "Duration", timeout))
    show_one({"settled": True}, lambda _: "Nothing is pending.", json)


def update(
    id: Id,
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    text: Annotated[
        str | None, typer.Option(help="New words, as a new version; - reads standard input.")
    ] = None,
    pinned: Annotated[bool | None, typer.Option(help="Keep it from fading and sinking, or stop.")] = None,
    importance: Importance = None,
    metadata: Metadata = None,
    ttl: Annotated[str | None, typer.Option(metavar="DURATION", help="Its lifetime from now.")] = None,
    json: Json = False,
) -> None:
    """Change a memory's text, pin, importance, metadata or lifetime."""
    with open_scope(scope, scope_id) as memory:
        fields, life = json_value("--metadata", metadata), parsed("--ttl", "PositiveDuration", ttl)
        words = None if text is None else text_or_stdin(text)
        _changed(
            memory.update(id, text=words, pinned=pinned, importance=importance, metadata=fields, ttl=life),
            json,
        )


def close(
    id: Id, scope: ScopeName = None, scope_id: ScopeId = None, at: At = None, json: Json = False
) -> None:
    """Record that a memory stopped being true."""
    with open_scope(scope, scope_id) as memory:
        _changed(memory.close(id, parsed("--at", "Instant", at)), json)


def reopen(id: Id, scope: ScopeName = None, scope_id: ScopeId = None, json: Json = False) -> None:
    """Make a closed or suppressed memory active again."""
    with open_scope(scope, scope_id) as memory:
        _changed(memory.reopen(id), json)


def feedback(
    id: Id,
    outcome: Annotated[Outcome, typer.Argument()],
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    json: Json = False,
) -> None:
    """Say that a memory was confirmed, helped or misled."""
    with open_scope(scope, scope_id) as memory:
        _changed(memory.feedback(id, outcome), json)


def forget(id: Id, scope: ScopeName = None, scope_id: ScopeId = None, json: Json = False) -> None:
    """Soft-delete a memory, with its summaries and facts."""
    with open_scope(scope, scope_id) as memory:
        _changed(memory.forget(id), json)


def restore(id: Id, scope: ScopeName = None, scope_id: ScopeId = None, json: Json = False) -> None:
    """Bring back a forgotten or expired memory."""
    with open_scope(scope, scope_id) as memory:
        _changed(memory.restore(id), json)


def _changed(memory: Memory, json: bool) -> None:
    show_one(memory, card, json)
    if memory.awaiting_approval:
        note("A change to a constraint waits for approval. See `ebbtide proposals`.")
