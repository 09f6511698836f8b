"""Recalling and listing memories."""

from typing import Annotated

from pydantic import BaseModel, Field

from ebbtide.core import scopes
from ebbtide.core.memories import browsing
from ebbtide.domain.checks import Metadata, Share
from ebbtide.domain.hits import Hit
from ebbtide.domain.records import Kind, Memory, Status, Tier
from ebbtide.server.access import Caller, Verbs
from ebbtide.server.fields import (
    MAX_PAGE,
    Id,
    InScope,
    InScopes,
    Instant,
    Name,
    Page,
    PagedInScope,
    Text,
    Whole,
    page,
)

verb = Verbs("Read")


class Search(InScopes):
    query: Text
    k: Annotated[int, Field(ge=1, le=MAX_PAGE), Whole] | None = None
    where: Metadata | None = None


class Find(Search):
    widen: bool = Field(default=False, description="Give candidates for a whole topic, each with a `reason`.")


class Recall(Search):
    token_budget: Annotated[int, Field(ge=0), Whole] | None = None
    min_score: Share | None = None
    depth: Tier | None = None
    as_of: Instant | None = None
    kinds: list[Kind] | None = Field(default=None, max_length=100)
    environment: Name | None = None


class Found(BaseModel):
    hits: list[Hit]
    unavailable: list[str] = Field(description="Services that did not answer. The search did without them.")


class Recalled(Found):
    constraints: list[Memory] = Field(description="The scope's constraints, whatever the query.")
    prompt: str = Field(description="The constraints and the hits as dated, delimited context for a model.")


class Get(InScope):
    id: Id | None = None
    key: Name | None = None


class Listing(PagedInScope):
    status: Status | None = None
    tier: Tier | None = None
    kind: Kind | None = None
    session: Name | None = None
    where: Metadata | None = None


class Counts(BaseModel):
    hot: int
    warm: int
    cold: int


@verb("recall", "agent")
def recall(body: Recall, caller: Caller) -> Recalled:
    """The memories that best answer the query: five, unless `k` says otherwise."""
    hits = caller.scope(body.scope, body.include).recall(**body.arguments())
    return Recalled(
        hits=hits, unavailable=hits.unavailable, constraints=hits.constraints, prompt=hits.as_prompt()
    )


@verb("find", "reviewer")
def find(body: Find, caller: Caller) -> Found:
    """Search all that is neither held nor erased, in every state, and change nothing."""
    hits = caller.scope(body.scope, body.include).find(**body.arguments())
    return Found(hits=hits, unavailable=hits.unavailable)


@verb("get", "agent")
def get(body: Get, caller: Caller) -> Memory:
    """A live memory by its `id`, or the current version of a `key`. Give one of the two."""
    return caller.scope(body.scope).get(body.id, key=body.key)


@verb("list", "agent")
def list_memories(body: Listing, caller: Caller) -> Page[Memory]:
    """The live memories that match, in order of writing."""
    return page(caller.scope(body.scope).list(**body.arguments("limit")), body.limit)


@verb("count", "agent")
def count(body: InScope, caller: Caller) -> Counts:
    """The number of live memories in each tier."""
    with scopes.reading(caller.runtime_for(body.scope), body.scope) as view:
        return Counts(**browsing.census(view))
