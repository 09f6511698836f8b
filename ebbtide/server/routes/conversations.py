"""Reading conversations back."""

from uuid import UUID

from pydantic import Field

from ebbtide.core import scopes
from ebbtide.core.memories import conversations
from ebbtide.core.memories.conversations import Conversation, Turn
from ebbtide.server.access import Caller, Verbs
from ebbtide.server.fields import Id, Page, PagedInScope, page

verb = Verbs("Read")


class Turns(PagedInScope):
    id: Id = Field(description="The turn to start at, or a fact that was drawn from it.")
    backward: bool = Field(default=False, description="Give the turns before it instead, the latest first.")


@verb("conversations", "agent")
def listing(body: PagedInScope, caller: Caller) -> Page[Conversation]:
    """The sessions that have a live turn, the latest begun first. Turns with no session come last, as one."""
    after = UUID(body.after) if body.after else None
    with scopes.reading(caller.runtime_for(body.scope), body.scope) as view:
        return page(conversations.listing(view, after, body.limit + 1), body.limit)


@verb("conversation", "agent")
def conversation(body: Turns, caller: Caller) -> Page[Turn]:
    """A session's turns in order of writing, each with the facts drawn from it and what replaced them."""
    after = UUID(body.after) if body.after else None
    with scopes.reading(caller.runtime_for(body.scope), body.scope) as view:
        turns = conversations.turns(
            view,
            UUID(body.id),
            after,
            body.limit + 1,
            backward=body.backward,
            forgotten=caller.sees_forgotten,
        )
    return page(turns, body.limit)
