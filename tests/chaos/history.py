"""What the writers asked and what they were told. The checker sees nothing else of a run.

Each memory's text has a mark of its own, by which it is known wherever it turns up.
"""

import math
import re
from dataclasses import dataclass, field

MARK = re.compile(r"mk\d+x")
NEVER = math.inf


@dataclass
class Write:
    """`outcome` is acknowledged, refused, or unknown where an outage took the answer."""

    scope: str
    mark: str
    sources: tuple[str, ...] = ()
    start: float = 0
    end: float = NEVER
    outcome: str = "unknown"
    id: str | None = None
    cache: bool = False
    keyed: bool = False


@dataclass
class Retraction:
    """`targets` is None for `retract_all`. `undo` is None, acknowledged, too-late or unknown."""

    scope: str
    ref: str
    targets: tuple[str, ...] | None
    reason: str = "privacy"
    window_s: float = 0
    start: float = 0
    end: float = NEVER
    outcome: str = "unknown"
    # When it was first known to exist: at its answer, or when a lookup found it.
    known_at: float = NEVER
    undo: str | None = None
    undo_start: float = NEVER
    undo_end: float = NEVER


@dataclass
class Read:
    """`owed` are the marks that it asked for by name; None asks for every memory of the scope.

    `ids` came back as memories, and `marks` stood anywhere in the answer, as in a summary.
    """

    scope: str
    verb: str
    start: float
    end: float
    owed: tuple[str, ...] | None = ()
    ids: frozenset[str] = frozenset()
    marks: frozenset[str] = frozenset()


@dataclass
class History:
    writes: list[Write] = field(default_factory=list)
    retractions: list[Retraction] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)


def family(scope):
    """Scopes whose names agree up to a slash name sources in each other, and are judged together."""
    return scope.partition("/")[0]
