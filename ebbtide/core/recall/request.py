"""What a caller asked for, and which memories that admits."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ebbtide.core.memories.filters import Condition, Where
from ebbtide.core.memories.read import LIVE
from ebbtide.domain.checks import Instant, Name, Share, Text
from ebbtide.domain.records import Kind, Tier
from ebbtide.domain.shelves import CLOSED, COLD, DELETED, HOT, WARM

MAX_K = 5_000
_SHELVES = {"hot": (HOT,), "warm": (HOT, WARM), "cold": (HOT, WARM, COLD)}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    query: Text
    k: int = Field(default=5, ge=1, le=MAX_K)
    token_budget: int | None = Field(default=None, ge=0)
    min_score: Share = 0
    depth: Tier | None = None
    as_of: Instant | None = None
    kinds: Annotated[list[Kind], BeforeValidator(_listed)] = Field(default_factory=list)
    where: Where = Field(default_factory=dict)
    environment: Name | None = None


@dataclass(frozen=True)
class Reach:
    """The shelves to search, and an SQL condition on `m` (memory) that a hit must meet."""

    shelves: tuple[int, ...]
    condition: str
    params: dict[str, Any]
    filtered: bool = False
    every_live: bool = False
    """Whether the condition asks just that a memory be live, and on these shelves."""

    def matching(self, where: dict[str, Any]) -> "Reach":
        if not where:
            return self
        test = Condition(where)
        own = f"(SELECT {test.sql} FROM content WHERE scope_id = %(scope)s AND seq = m.seq)"
        return replace(
            self,
            condition=f"{self.condition} AND {own}",
            params=self.params | test.params,
            filtered=True,
            every_live=False,
        )


EVERYTHING = Reach((HOT, WARM, COLD, CLOSED, DELETED), "m.shelf IS NOT NULL", {})


def reaches(request: Request) -> list[Reach]:
    """Where to look first, and then where to look if that has no fair answer."""
    if request.depth:
        return [_reach(request, request.depth)]
    # What was true long ago has often been demoted since.
    return [_reach(request, depth) for depth in (("warm",) if request.as_of else ("hot", "warm"))]


def _reach(request: Request, depth: str) -> Reach:
    shelves = (*_SHELVES[depth], *([CLOSED] if request.as_of else []))
    tests = [f"m.shelf IN ({', '.join(map(str, shelves))})", LIVE]
    if request.as_of:
        tests.append("m.valid_from <= %(as_of)s AND (m.valid_to IS NULL OR m.valid_to > %(as_of)s)")
    if request.kinds:
        tests.append("m.kind = ANY(%(kinds)s::text[])")
    filtered = len(tests) > 2
    if request.environment:
        tests.append(
            """(m.kind <> 'procedural' OR (SELECT coalesce(environment = %(environment)s, true) FROM content
                                           WHERE scope_id = %(scope)s AND seq = m.seq))"""
        )
    params = {"as_of": request.as_of, "kinds": request.kinds, "environment": request.environment}
    return Reach(shelves, " AND ".join(tests), params, filtered, len(tests) == 2).matching(request.where)
