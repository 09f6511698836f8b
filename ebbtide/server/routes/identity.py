"""What a token is, and which scopes it opens."""

from pydantic import BaseModel, Field

from ebbtide.core import scopes
from ebbtide.core.ops.tokens import Role
from ebbtide.server.access import Caller, Verbs
from ebbtide.server.fields import Name, Page, Paged, page

verb = Verbs("Token")


class Identity(BaseModel):
    name: str
    role: Role
    all_scopes: bool


class Scopes(Paged):
    prefix: Name | None = None
    after: Name | None = Field(default=None, description="The `next` of the page before.")


@verb("whoami", "agent")
def whoami(caller: Caller) -> Identity:
    """The token's name and role."""
    return Identity(name=caller.grant.name, role=caller.grant.role, all_scopes=caller.grant.all_scopes)


@verb("scopes", "agent")
def names(body: Scopes, caller: Caller) -> Page[str]:
    """The names of the scopes that the token opens, in order."""
    ordered = scopes.names(caller.backend.runtime(), body.after or "", body.prefix or "")
    return page(filter(caller.grant.opens, ordered), body.limit, str)
