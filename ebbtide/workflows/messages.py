"""The payloads of the write, sweep and retract workflows. Temporal stores them, so they hold no content."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Lane:
    """The scopes whose ids fall to one of `of` write workflows."""

    number: int
    of: int


@dataclass(frozen=True)
class Done:
    """An activity's result. The audit row takes `counts`; `cursor` is None when no page is left."""

    counts: dict[str, int] = field(default_factory=dict)
    cursor: int | None = None


@dataclass(frozen=True)
class Saga:
    retraction_id: str
    scope_id: str


@dataclass(frozen=True)
class SagaPage:
    retraction_id: str
    scope_id: str
    store: str = ""
    after: int = 0


@dataclass(frozen=True)
class SagaNote:
    """An error code for `fail`, or a state for `settle`."""

    retraction_id: str
    scope_id: str
    value: str
    compensating: bool = False


@dataclass(frozen=True)
class SagaState:
    state: str
    committed: bool
    settled: bool
    whole_scope: bool
    stores: list[str]
    window_left_s: float
    error_code: str | None


@dataclass(frozen=True)
class Sweep:
    """How many pages of a sound index to compare with Postgres."""

    pages: int = 1


@dataclass(frozen=True)
class Reindex:
    """The space to fill, and how far the workflow has come."""

    space_id: int
    new: bool = False
    stage: int = 0
    after: str | None = None
    counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Reindexed:
    """`Done`, for a cursor that is made of ids."""

    counts: dict[str, int]
    after: str | None = None
