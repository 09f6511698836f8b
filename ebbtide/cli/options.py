"""The options that commands share, and what they open."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ebbtide.errors import InvalidInput

if TYPE_CHECKING:
    from ebbtide import Client, Scope
    from ebbtide.core.runtime import Runtime

MAX_STDIN_BYTES = 4_000_000

Id = Annotated[str, typer.Argument(metavar="ID", show_default=False)]
Sources = Annotated[
    list[str] | None,
    typer.Option("--source", metavar="ID", help="What it was made from. Repeat for several."),
]
Where = Annotated[str | None, typer.Option(metavar="JSON", help="Metadata that must match.")]
Timeout = Annotated[str | None, typer.Option(metavar="DURATION", help="Stop waiting after this, as in 30s.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ScopeName = Annotated[str | None, typer.Option("--scope", "-s", metavar="NAME", help="The scope.")]
ScopeId = Annotated[
    str | None, typer.Option("--scope-id", metavar="ID", help="The scope, by the id that Temporal shows.")
]
Include = Annotated[
    list[str] | None,
    typer.Option(
        "--include",
        metavar="NAME",
        help="Another scope to search, or that a source is in. Repeat for several.",
    ),
]


def open_client() -> "Client":
    from ebbtide import Client, logs
    from ebbtide.settings import Settings

    logs.configure(Settings.load())
    return Client()


@contextmanager
def open_scope(name: str | None, scope_id: str | None, include: list[str] | None = None) -> Iterator["Scope"]:
    if (name is None) == (scope_id is None):
        raise InvalidInput("Give either --scope NAME or --scope-id ID. `ebbtide scopes` lists the names.")
    with open_client() as client:
        yield client.scope(name, id=scope_id, include=include)


@contextmanager
def open_runtime() -> Iterator["Runtime"]:
    """The stores themselves, for an operator's command that the client has no verb for."""
    from ebbtide import connection, logs
    from ebbtide.core.runtime import Runtime

    settings = connection.resolve()
    logs.configure(settings)
    with closing(Runtime(settings)) as rt:
        yield rt


def parsed(name: str, type_name: str, value: str | None) -> Any:
    """An option's text as one of the types of `domain.checks`."""
    from ebbtide.domain import checks

    if value is None:
        return None
    if type_name.endswith("Duration") and value.replace(".", "", 1).isdecimal():
        value += "s"
    return checks.checked(name, getattr(checks, type_name), value)


def json_value(name: str, value: str | None) -> Any:
    try:
        return None if value is None else json.loads(value)
    except (ValueError, RecursionError):
        raise InvalidInput(f"""{name} must be JSON, as in '{{"topic": "work"}}'.""") from None


def text_or_stdin(value: str) -> str:
    """`-` stands for standard input, which keeps a text out of the shell's history."""
    if value != "-":
        return value
    data = sys.stdin.buffer.read(MAX_STDIN_BYTES + 1)
    if len(data) > MAX_STDIN_BYTES:
        raise InvalidInput(
            f"Standard input has over {MAX_STDIN_BYTES:,} bytes. `ebbtide import` reads files."
        )
    try:
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeError:
        raise InvalidInput("Standard input is not UTF-8. Convert it first.") from None
