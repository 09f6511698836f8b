"""What a token is, and which scopes it opens."""

from uuid import UUID

from pydantic import BaseModel, Field

from ebbtide.core import scopes
from ebbtide.core.memories import browsing, conversations
from ebbtide.core.ops.tokens import Role
from ebbtide.errors import InvalidInput, NotFound
from ebbtide.server.access import Caller, Verbs
from ebbtide.server.fields import Body, Id, Name, Page, Paged, page

verb = Verbs("Token")


class Identity(BaseModel):
    name: str
    role: Role
    all_scopes: bool


class Scopes(Paged):
    prefix: Name | None = None
    after: Name | None = Field(default=None, description="The `next` of the page before.")


class Locate(Body):
    scope: Name | None = None
    id: Id | None = Field(default=None, description="Of a scope, a memory or a retraction.")


class Location(BaseModel):
    scope: str
    scope_id: str
    turn_id: str | None = Field(description="The turn that the memory is, or was drawn from.")


@verb("whoami", "agent")
def whoami(caller: Caller) -> Identity:
    """The token's name and role."""
    return Identity(name=caller.grant.name, role=caller.grant.role, all_scopes=caller.grant.all_scopes)


@verb("scopes", "agent")
def names(body: Scopes, caller: Caller) -> Page[str]:
    """The names of the scopes that the token opens, in order."""
    ordered = scopes.names(caller.backend.runtime(), body.after or "", body.prefix or "")
    return page(filter(caller.grant.opens, ordered), body.limit, str)


@verb("locate", "agent")
def locate(body: Locate, caller: Caller) -> Location:
    """The scope that an `id` belongs to, or the id of a `scope`, so that a link need hold no name. Give one."""
    some_id = UUID(body.id) if body.id else None
    ref: scopes.ScopeRef
    if body.scope is not None and some_id is None:
        rt, ref = caller.runtime_for(body.scope), body.scope
    elif body.scope is None and some_id is not None:
        rt = caller.backend.runtime()
        ref = browsing.scope_id_of(rt, some_id)
    else:
        raise InvalidInput("Give either a `scope` or an `id`.")
    with scopes.reading(rt, ref) as view:
        if view.name is None or not caller.grant.opens(view.name):
            raise NotFound("This token opens no such scope or memory. It may have been erased.")
        turn_id = some_id and conversations.said_in(view, [some_id]).get(some_id)
    return Location(scope=view.name, scope_id=str(view.id), turn_id=str(turn_id) if turn_id else None)
