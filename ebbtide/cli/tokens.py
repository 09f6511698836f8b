"""The tokens of the HTTP API and of MCP over HTTP."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ebbtide.cli.options import Json, open_runtime, parsed
from ebbtide.cli.output import note, show, show_json, table, text
from ebbtide.cli.views.words import counted, when
from ebbtide.errors import ConfigurationError, Unavailable

if TYPE_CHECKING:
    from ebbtide.core.ops.tokens import Token
    from ebbtide.core.runtime import Runtime

app = typer.Typer(help="Make, list and revoke tokens for the HTTP API and MCP.", no_args_is_help=True)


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
    expires_in: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Refuse it after this long, as in 30d.")
    ] = None,
    rate_limit: Annotated[
        int | None, typer.Option(metavar="N", help="At most this many requests a minute, over all servers.")
    ] = None,
    json: Json = False,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    from ebbtide.core.ops import tokens

    lifetime = parsed("--expires-in", "PositiveDuration", expires_in)
    with _current() as rt:
        token, secret = tokens.create(rt, name, role, scope, expires_in=lifetime, rate_limit=rate_limit)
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
        rows = table("name", "role", "opens", "a minute", "created", "ends", "id")
        for each in found:
            rate = f"{each.rate_limit:,}" if each.rate_limit else ""
            cells = each.name, each.role, _reach(each), rate, when(each.created_at), _end(each), each.id
            rows.add_row(*map(text, cells))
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
        # A ledger that cannot be read must not stand in the way of a revocation.
        with suppress(ConfigurationError, Unavailable):
            ledger_replay.catch_up(rt)
        yield rt


def _reach(token: "Token") -> str:
    if token.all_scopes:
        return "all scopes"
    counts = ((token.exact_scopes, "exact scope", "exact scopes"), (token.prefixes, "prefix", "prefixes"))
    return " and ".join(counted(*each) for each in counts if each[0])


def _end(token: "Token") -> str:
    if token.revoked_at and token.revoked_at != token.expires_at:
        return f"revoked {when(token.revoked_at)}"
    if token.expires_at:
        return f"{'expired' if token.expired else 'expires'} {when(token.expires_at)}"
    return ""
