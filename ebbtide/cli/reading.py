"""Commands that read memories and explain them."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ebbtide.cli.options import (
    Id,
    Include,
    Json,
    ScopeId,
    ScopeName,
    Where,
    json_value,
    open_client,
    open_scope,
    parsed,
    text_or_stdin,
)
from ebbtide.cli.output import note, show, show_each, show_one, text
from ebbtide.cli.views import memories
from ebbtide.domain.records import Kind, Status, Tier

if TYPE_CHECKING:
    from ebbtide import Hits

Query = Annotated[str, typer.Argument(help="What to look for, or - to read it from standard input.")]
Most = Annotated[int, typer.Option("--k", "-k", help="The most hits to give.")]


def recall(
    query: Query,
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    include: Include = None,
    k: Most = 5,
    token_budget: Annotated[int | None, typer.Option(help="The most tokens that the hits may take.")] = None,
    min_score: Annotated[float | None, typer.Option(help="The lowest score to give, from 0 to 1.")] = None,
    depth: Annotated[Tier | None, typer.Option(help="The deepest tier to search.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="TIME", help="What was true at this time.")] = None,
    kinds: Annotated[
        list[str] | None, typer.Option("--kind", help="Only this kind. Repeat for several.")
    ] = None,
    where: Where = None,
    environment: Annotated[str | None, typer.Option(help="Leave out other environments' procedures.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show the parts of each score.")] = False,
    prompt: Annotated[
        bool, typer.Option("--prompt", help="Print the context that a model would get.")
    ] = False,
    json: Json = False,
) -> None:
    """Give the memories that best answer a query."""
    with open_scope(scope, scope_id, include) as memory:
        hits = memory.recall(
            text_or_stdin(query),
            k=k,
            token_budget=token_budget,
            min_score=min_score,
            depth=depth,
            as_of=parsed("--as-of", "Instant", as_of),
            kinds=kinds,  # type: ignore[arg-type]
            where=json_value("--where", where),
            environment=environment,
        )
    if prompt:
        show_one(hits.as_prompt(), str, json)
    else:
        view = memories.explained_hit if explain else memories.hit
        show_each(hits, partial(view, with_scope=bool(include)), json, "Nothing relevant.")
        if hits.constraints and not json:
            show("", text("Constraints", "bold"), *map(memories.entry, hits.constraints))
    _warn(hits)


def find(
    query: Query,
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    include: Include = None,
    k: Annotated[
        int | None, typer.Option("--k", "-k", help="The most hits: 20, or 100 with --widen.")
    ] = None,
    widen: Annotated[
        bool, typer.Option("--widen", help="Give candidates for a whole topic, with reasons.")
    ] = False,
    where: Where = None,
    json: Json = False,
) -> None:
    """Search memories in every state, and change nothing."""
    with open_scope(scope, scope_id, include) as memory:
        hits = memory.find(text_or_stdin(query), k=k, widen=widen, where=json_value("--where", where))
    show_each(hits, partial(memories.hit, with_scope=bool(include)), json, "Nothing found.")
    _warn(hits)


def get(
    id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    key: Annotated[
        str | None, typer.Option(help="The current version of this key, in place of an id.")
    ] = None,
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    json: Json = False,
) -> None:
    """Show one memory."""
    with open_scope(scope, scope_id) as memory:
        show_one(memory.get(id, key=key), memories.card, json)


def list_memories(
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    status: Status | None = None,
    tier: Tier | None = None,
    kind: Kind | None = None,
    session: str | None = None,
    where: Where = None,
    after: Annotated[str | None, typer.Option(metavar="ID", help="Start after this memory.")] = None,
    json: Json = False,
) -> None:
    """List the live memories, in order of writing."""
    with open_scope(scope, scope_id) as memory:
        fields = json_value("--where", where)
        found = memory.list(status=status, tier=tier, kind=kind, session=session, where=fields, after=after)
        show_each(found, memories.entry, json, "No memories.")


def scopes(
    prefix: Annotated[str, typer.Option(help="Only the names that start so.")] = "", json: Json = False
) -> None:
    """List the scopes."""
    with open_client() as client:
        show_each(client.scopes(prefix=prefix), text, json, "No scopes.")


def why(id: Id, scope: ScopeName = None, scope_id: ScopeId = None, json: Json = False) -> None:
    """Show a memory's state, and each change with its reason."""
    with open_scope(scope, scope_id) as memory:
        show_one(memory.why(id), memories.why, json)


def history(id: Id, scope: ScopeName = None, scope_id: ScopeId = None, json: Json = False) -> None:
    """List the versions of a fact."""
    with open_scope(scope, scope_id) as memory:
        show_each(memory.history(id), memories.entry, json, "No version is readable.")


def lineage(id: Id, scope: ScopeName = None, scope_id: ScopeId = None, json: Json = False) -> None:
    """Draw what a memory came from, and what came from it."""
    with open_scope(scope, scope_id) as memory:
        show_one(memory.lineage(id), memories.lineage, json)


def forgotten(scope: ScopeName = None, scope_id: ScopeId = None, json: Json = False) -> None:
    """List what has expired, was deleted or was erased, and why."""
    with open_scope(scope, scope_id) as memory:
        show_each(memory.forgotten(), memories.forgotten, json, "Nothing was forgotten.")


def _warn(hits: "Hits") -> None:
    if hits.unavailable:
        note(
            f"Searched without {' and '.join(hits.unavailable)}, which did not answer. See `ebbtide status`."
        )
