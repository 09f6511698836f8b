"""The night on demand, and the retrospective."""

from typing import Annotated

import typer

from ebbtide.cli.options import Json, ScopeId, ScopeName, open_client, open_scope
from ebbtide.cli.output import show_one
from ebbtide.cli.views import nights
from ebbtide.errors import InvalidInput


def maintain(
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change.")] = False,
    failed: Annotated[bool, typer.Option("--failed", help="Only the scopes that failed last time.")] = False,
    allow_large_prune: Annotated[
        bool, typer.Option("--allow-large-prune", help="Let prune erase an unusual share of a scope.")
    ] = False,
    json: Json = False,
) -> None:
    """Run the night now, for one scope or for all that are due."""
    if scope is None and scope_id is None:
        with open_client() as client:
            report = client.maintain(dry_run=dry_run, failed=failed, allow_large_prune=allow_large_prune)
    elif failed:
        raise InvalidInput("--failed chooses the scopes itself. Leave out either it or the scope.")
    else:
        with open_scope(scope, scope_id) as memory:
            report = memory.maintain(dry_run=dry_run, allow_large_prune=allow_large_prune)
    show_one(report, nights.report, json)
    if report.failures and not dry_run:
        raise typer.Exit(1)


def review(scope: ScopeName = None, scope_id: ScopeId = None, json: Json = False) -> None:
    """Look back: what is unsupported, dormant or due for review, and how the scope grows."""
    with open_scope(scope, scope_id) as memory:
        show_one(memory.review(), nights.review, json)
