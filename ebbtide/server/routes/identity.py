"""What a token is, and which scopes it opens."""

from itertools import takewhile

from pydantic import BaseModel, Field

from ebbtide.core import scopes
from ebbtide.core.tokens import Role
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
    prefix = body.prefix or ""
    # Just below the prefix, since a scope may be named the prefix itself.
    ordered = scopes.names(caller.backend.runtime(), max(body.after or "", prefix[:-1]))
    near = takewhile(lambda name: name[: len(prefix)] <= prefix, ordered)
    return page(
        (name for name in near if name.startswith(prefix) and caller.grant.opens(name)), body.limit, str
    )
