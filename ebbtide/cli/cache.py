"""The application cache."""

from typing import Annotated

import typer

from ebbtide.cli.options import (
    Include,
    Json,
    ScopeId,
    ScopeName,
    Sources,
    json_value,
    open_scope,
    parsed,
    text_or_stdin,
)
from ebbtide.cli.output import as_json, note, show_one
from ebbtide.cli.views.words import facts

app = typer.Typer(no_args_is_help=True, help="Get and set values that retraction reaches.")


@app.command("set")
def set_value(
    key: str,
    value: Annotated[str, typer.Argument(help="The value, or - to read it from standard input.")],
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    sources: Sources = None,
    include: Include = None,
    ttl: Annotated[str | None, typer.Option(metavar="DURATION", help="Its lifetime, as in 10m.")] = None,
    parse: Annotated[bool, typer.Option("--parse", help="Read the value as JSON, not as text.")] = False,
    json: Json = False,
) -> None:
    """Store a value, with the memories that it was made from."""
    value = text_or_stdin(value)
    with open_scope(scope, scope_id, include) as memory:
        entry = memory.cache.set(
            key,
            json_value("With --parse, the value", value) if parse else value,
            sources=sources,
            ttl=parsed("--ttl", "PositiveDuration", ttl),
        )
    show_one(entry, lambda _: facts({"entry": entry.id, "expires": entry.expires_at}), json)


@app.command("get")
def get_value(key: str, scope: ScopeName = None, scope_id: ScopeId = None, json: Json = False) -> None:
    """Print a value. A miss prints nothing, or null with --json."""
    with open_scope(scope, scope_id) as memory:
        value = memory.cache.get(key)
    if value is None and not json:
        note("The cache has no such entry.")
    else:
        show_one(value, lambda _: value if isinstance(value, str) else as_json(value, indent=2), json)
