"""The options that commands share, and what they open."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from ebbtide.errors import InvalidInput

if TYPE_CHECKING:
    from ebbtide import Client, Scope
    from ebbtide.core.runtime import Runtime

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ScopeName = Annotated[str | None, typer.Option("--scope", "-s", metavar="NAME", help="The scope.")]
ScopeId = Annotated[
    str | None, typer.Option("--scope-id", metavar="ID", help="The scope, by the id that Temporal shows.")
]


def open_client() -> "Client":
    from ebbtide import Client, logs
    from ebbtide.settings import Settings

    logs.configure(Settings.load())
    return Client()


@contextmanager
def open_scope(name: str | None, scope_id: str | None) -> Iterator["Scope"]:
    if (name is None) == (scope_id is None):
        raise InvalidInput("Give either --scope NAME or --scope-id ID. `ebbtide scopes` lists the names.")
    with open_client() as client:
        yield client.scope(name, id=scope_id)


@contextmanager
def open_runtime() -> Iterator["Runtime"]:
    """The stores themselves, for an operator's command that the client has no verb for."""
    from ebbtide import connection, logs
    from ebbtide.core.runtime import Runtime

    settings = connection.resolve()
    logs.configure(settings)
    with closing(Runtime(settings)) as rt:
        yield rt
