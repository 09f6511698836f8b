"""The review queue and a scope's policy."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ebbtide.cli.options import Id, Json, ScopeId, ScopeName, open_scope
from ebbtide.cli.output import show_each, show_one
from ebbtide.cli.views.memories import proposal
from ebbtide.cli.views.words import facts, worded
from ebbtide.errors import InvalidInput

if TYPE_CHECKING:
    from ebbtide.domain.policy import Policy

By = Annotated[str, typer.Option(metavar="NAME", help="Who decided.")]
Why = Annotated[str | None, typer.Option(help="Why.")]


def proposals(
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    state: Literal["open", "approved", "rejected", "withdrawn"] = "open",
    json: Json = False,
) -> None:
    """List the changes that wait for a decision."""
    with open_scope(scope, scope_id) as memory:
        show_each(memory.proposals(state=state), proposal, json, f"No {state} proposals.")


def approve(
    id: Id,
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    by: By = "cli",
    reason: Why = None,
    json: Json = False,
) -> None:
    """Make a proposed change."""
    with open_scope(scope, scope_id) as memory:
        show_one(memory.approve(id, by=by, reason=reason), proposal, json)


def reject(
    id: Id,
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    by: By = "cli",
    reason: Why = None,
    json: Json = False,
) -> None:
    """Turn a proposed change down."""
    with open_scope(scope, scope_id) as memory:
        show_one(memory.reject(id, by=by, reason=reason), proposal, json)


def policy(scope: ScopeName = None, scope_id: ScopeId = None, json: Json = False) -> None:
    """Show the policy in force for a scope."""
    with open_scope(scope, scope_id) as memory:
        _show(memory.policy(), json)


def set_policy(
    figures: Annotated[
        list[str],
        typer.Argument(metavar="NAME=VALUE...", help="As in hot_cap=200. NAME= takes an override back."),
    ],
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    json: Json = False,
) -> None:
    """Override figures of the policy for one scope."""
    overrides = {}
    for figure in figures:
        name, equals, value = figure.partition("=")
        if not equals:
            raise InvalidInput("Give each figure as NAME=VALUE, as in hot_cap=200 or recovery_window=7d.")
        overrides[name.replace("-", "_")] = value or None
    with open_scope(scope, scope_id) as memory:
        _show(memory.set_policy(**overrides), json)


def _show(policy: "Policy", json: bool) -> None:
    figures = policy.model_dump() | {"version": policy.version}
    show_one(figures, lambda _: facts({name: worded(value) for name, value in figures.items()}), json)
