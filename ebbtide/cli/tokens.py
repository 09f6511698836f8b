"""The HTTP server's tokens."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ebbtide.cli.options import Json, open_runtime
from ebbtide.cli.output import note, show, show_json, table, text
from ebbtide.cli.views.words import counted, when
from ebbtide.errors import ConfigurationError

if TYPE_CHECKING:
    from ebbtide.core.ops.tokens import Token
    from ebbtide.core.runtime import Runtime

app = typer.Typer(help="Make, list and revoke tokens for `ebbtide serve`.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what holds it. Its decisions are recorded by this.")],
    scope: Annotated[
        list[str],
        typer.Option(
            "--scope",
            "-s",
            metavar="PATTERN",
            help="An exact name, a prefix such as 'user:*', or '*' for all. Repeat it for several.",
        ),
    ],
    role: Annotated[
        Literal["agent", "reviewer", "operator"],
        typer.Option(help="A reviewer may also decide and restore, and an operator also retract."),
    ] = "agent",
    json: Json = False,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    from ebbtide.core.ops import tokens

    with _current() as rt:
        token, secret = tokens.create(rt, name, role, scope)
    if json:
        show_json(asdict(token) | {"token": secret})
    else:
        print(secret)
        note(f"Keep it now: it cannot be shown again. Role: {role}. Opens: {_reach(token)}.")
    if any(each in name for each in scope):
        note("Its name contains a scope's name, and no retraction erases the name of a token.")


@app.command("list")
def list_tokens(json: Json = False) -> None:
    """List the tokens. The names of their scopes are not stored, so they are counted."""
    from ebbtide.core.ops import tokens

    with _current() as rt:
        found = tokens.listing(rt)
    if json:
        show_json(found)
    elif not found:
        note("There are no tokens. `ebbtide token create` makes one.")
    else:
        rows = table("name", "role", "opens", "created", "revoked", "id")
        for each in found:
            revoked = when(each.revoked_at) if each.revoked_at else ""
            rows.add_row(
                *map(text, (each.name, each.role, _reach(each), when(each.created_at), revoked, each.id))
            )
        show(rows)


@app.command()
def revoke(name: Annotated[str, typer.Argument(help="The token's name.")], json: Json = False) -> None:
    """Revoke a token. Every server refuses it from the next request on."""
    from ebbtide.core.ops import tokens

    with _current() as rt:
        token = tokens.revoke(rt, name)
    if json:
        show_json(token)
    else:
        show(f"Revoked {token.name}.")


@contextmanager
def _current() -> Iterator["Runtime"]:
    """The stores, with the revocations that a restore took back."""
    from ebbtide.core.retraction import ledger_replay

    with open_runtime() as rt:
        rt.db.require_schema()
        # A ledger that cannot be read must not stand in the way of a revocation. It stops every server.
        with suppress(ConfigurationError):
            ledger_replay.catch_up(rt)
        yield rt


def _reach(token: "Token") -> str:
    if token.all_scopes:
        return "all scopes"
    counts = ((token.exact_scopes, "exact scope", "exact scopes"), (token.prefixes, "prefix", "prefixes"))
    return " and ".join(counted(*each) for each in counts if each[0])
