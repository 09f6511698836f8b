"""What a tool is: a function of its caller, whose docstring and other arguments are what the model reads."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

from mcp.types import ToolAnnotations

from ebbtide import Scope

Permission = Literal["retract", "approve"]
Result = dict[str, Any]
# In MCP's terms, a tool is destructive unless all that it does is add. Each that writes can close or suppress a memory.
Effect = Literal["reads", "changes"]


@dataclass(frozen=True)
class Caller:
    scope: Scope
    allow: Collection[Permission] = ()
    # Recorded as who decided a proposal.
    name: str = "mcp"
    # Told the scope's id once a retraction has begun.
    note_retraction: Callable[[str], None] = lambda scope_id: None


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Result]
    hints: ToolAnnotations
    needs: Permission | None

    def is_among(self, allowed: Collection[Permission]) -> bool:
        return self.needs is None or self.needs in allowed


def tool(
    effect: Effect, *, idempotent: bool = False, needs: Permission | None = None
) -> Callable[[Callable[..., Result]], Tool]:
    """`idempotent` says that the same call again has no further effect."""
    hints = ToolAnnotations(
        read_only_hint=effect == "reads",
        destructive_hint=effect == "changes",
        idempotent_hint=idempotent or effect == "reads",
        open_world_hint=False,
    )
    return lambda function: Tool(function, hints, needs)
