"""Storing a conversation."""

import json as jsonlib
from typing import Annotated

import typer

from ebbtide.cli.options import Json, ScopeId, ScopeName, open_scope, text_or_stdin
from ebbtide.cli.output import note, show, show_json
from ebbtide.cli.views.memories import entry
from ebbtide.errors import InvalidInput

_EXAMPLE = """'[{"role": "user", "content": "Hello"}]'"""


def observe(
    messages: Annotated[
        str, typer.Argument(help="A JSON list of messages, or - to read it from standard input.")
    ],
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    session: Annotated[str | None, typer.Option(help="The conversation that they belong to.")] = None,
    json: Json = False,
) -> None:
    """Store chat messages. The worker finds their facts, and what those replace."""
    try:
        given = jsonlib.loads(text_or_stdin(messages))
    except (ValueError, RecursionError):
        raise InvalidInput(
            f"MESSAGES must be JSON, as in {_EXAMPLE}. `ebbtide import` reads files."
        ) from None
    with open_scope(scope, scope_id) as memory:
        turns = memory.observe(given, session=session)
    if json:
        show_json(turns)
    elif turns:
        show(*map(entry, turns))
    else:
        note("No message had a turn to store.")
