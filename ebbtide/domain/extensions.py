"""The two ways in which an application takes part in retraction. docs/extending.md shows both."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ebbtide.domain.checks import Label, StrategyName, checked
from ebbtide.domain.records import Memory
from ebbtide.errors import InvalidInput

BUILT_IN_STORES = ("postgres", "qdrant", "cache")


class Sink(Protocol):
    """An application's own store of things made from memories.

    Each method may be called again with the same arguments. A ConnectionError, TimeoutError or
    `ebbtide.Unavailable` is an outage, and is retried for as long as it lasts. Any other exception
    fails the retraction after a few attempts, and a call that passes EBBTIDE_EXTENSION_TIMEOUT_S at once.
    """

    name: str

    def evict(self, scope: str, ids: Sequence[str]) -> None:
        """Remove whatever was made from these memories."""

    def restore(self, scope: str, memories: Sequence[Memory]) -> None:
        """Put back what `evict` removed."""

    def verify(self, scope: str, ids: Sequence[str]) -> Sequence[str]:
        """Those of the ids of which the store still holds something."""


# Takes the surviving sources. Gives the new text, or `remember` arguments, or None if nothing follows.
Strategy = Callable[[Sequence[Memory]], str | Mapping[str, Any] | None]


@dataclass(frozen=True)
class Extensions:
    """What EBBTIDE_EXTENSIONS names. A strategy's key is `name` or `name@version`."""

    sinks: Sequence[Sink] = ()
    strategies: Mapping[str, Strategy] = field(default_factory=dict)

    def __post_init__(self) -> None:
        names = [*BUILT_IN_STORES, *(checked("a sink's name", Label, sink.name) for sink in self.sinks)]
        if len(set(names)) < len(names):
            raise InvalidInput(
                f"Each sink needs a name of its own, and none of {', '.join(BUILT_IN_STORES)}."
            )
        for name in self.strategies:
            checked("a strategy's name", StrategyName, name)

    def strategy_for(self, recorded: str | None) -> tuple[str, Strategy] | None:
        """The registered strategy of the same name, whatever its version."""
        for name, strategy in self.strategies.items():
            if recorded is not None and name.partition("@")[0] == recorded.partition("@")[0]:
                return name, strategy
        return None
