"""Every command, under the heading that `ebbtide --help` gives it."""

from importlib import import_module
from typing import Annotated

import typer

# "name": "module:attribute", a function or a Typer of subcommands in this package.
COMMANDS = {
    "Run": {
        "up": "stack:up",
        "down": "stack:down",
        "status": "status:status",
        "worker": "stack:worker",
        "migrate": "stack:migrate",
    },
}


def build() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="rich")
    app.callback()(_root)
    for heading, commands in COMMANDS.items():
        for name, place in commands.items():
            module, attribute = place.split(":")
            command = getattr(import_module(f"ebbtide.cli.{module}"), attribute)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=heading)
            else:
                app.command(name, rich_help_panel=heading)(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ebbtide {version('ebbtide')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Memory for LLM agents that stays current and can take things back."""
