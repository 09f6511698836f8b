"""What a recall returns."""

from collections.abc import Iterable
from dataclasses import dataclass

from ebbtide.domain import prompt
from ebbtide.domain.records import Memory


@dataclass(frozen=True, kw_only=True)
class Hit(Memory):
    """A memory, its score from 0 to 1, and the parts of that score, which docs/recall.md explains.

    `scope` is the name of the scope that it is from. `reason` says why `find(widen=True)` offers it.
    """

    score: float
    parts: dict[str, float]
    scope: str | None = None
    reason: str | None = None


class Hits(list[Hit]):
    """The hits, best first.

    `constraints` are those of every scope searched, whatever the query. `ranked` counts the candidates scored.
    `unavailable` names the services that did not answer, and that the search did without.
    """

    def __init__(
        self,
        hits: Iterable[Hit] = (),
        *,
        constraints: Iterable[Memory] = (),
        ranked: int = 0,
        unavailable: Iterable[str] = (),
    ) -> None:
        super().__init__(hits)
        self.constraints = list(constraints)
        self.ranked = ranked
        self.unavailable = list(unavailable)

    def as_prompt(self) -> str:
        """Dated, delimited context for a model: the constraints, then the hits. Empty if there are none."""
        return prompt.render(self.constraints, self)
