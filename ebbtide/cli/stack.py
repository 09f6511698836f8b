"""Starting and stopping the local stack, a worker and the schema."""

from typing import TYPE_CHECKING, Annotated

import typer

from ebbtide.cli import status
from ebbtide.cli.options import Json, open_runtime
from ebbtide.cli.output import note, show, show_json
from ebbtide.errors import ConfigurationError

if TYPE_CHECKING:
    from ebbtide.settings import Settings


def up(json: Json = False) -> None:
    """Start the local stack in the background, and return when it is ready."""
    from ebbtide.local.stack import Stack

    stack = Stack(local_settings())
    stack.up(on_progress=note)
    if json:
        show_json({"services": stack.status()})
    else:
        show(status.services_table(stack.status()))
        show(f"\nTemporal UI: {(stack.connection() or {})['temporal_ui_url']}\nStop it with `ebbtide down`.")


def down(json: Json = False) -> None:
    """Stop the local stack. Its data stays."""
    from ebbtide.local.stack import Stack
    from ebbtide.settings import Settings

    settings = Settings.load()
    stack = Stack(settings)
    stack.down()
    if json:
        show_json({"services": stack.status()})
    else:
        show(f"The local stack in {settings.home} is stopped.")


def worker(
    migrate: Annotated[bool, typer.Option("--migrate", help="Migrate the database first.")] = False,
) -> None:
    """Run a worker in the foreground. It drains on SIGTERM."""
    from ebbtide import connection, logs
    from ebbtide.workers import process

    settings = connection.resolve()
    logs.configure(settings)
    process.run(settings, migrate=migrate)


def migrate(json: Json = False) -> None:
    """Create the tables, or bring them up to this version."""
    from ebbtide.core.index import spaces

    with open_runtime() as rt:
        spaces.install(rt)
    if json:
        show_json({"migrated": True})
    else:
        show("The database is up to date.")


def local_settings() -> "Settings":
    from ebbtide import connection
    from ebbtide.settings import Settings

    settings = Settings.load()
    if not connection.is_local(settings):
        raise ConfigurationError(
            "The EBBTIDE_*_URL settings name your own servers, and this command runs the local stack. "
            "Unset them, or run `ebbtide worker --migrate` on those servers."
        )
    return settings
