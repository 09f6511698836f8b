"""The payloads of the night's workflows. Temporal stores them, so they hold no content."""

from dataclasses import dataclass, field

# The size of a page whose scopes each have activities of their own.
SCOPES_ONE_BY_ONE = 50


@dataclass(frozen=True)
class Failed:
    scope_id: str
    step: str
    code: str


@dataclass(frozen=True)
class Tally:
    """A run's result. `failures` lists the first of the `failed` steps; Postgres has them all."""

    scopes: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    failed: int = 0
    failures: list[Failed] = field(default_factory=list)
    # The scopes that their page left unfinished, and that are yet to be visited one by one.
    put_off: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Night:
    """The input of `nightly` and of each step. With none of it given, they visit every scope that is due."""

    scope_ids: list[str] = field(default_factory=list)
    only_failed: bool = False
    # In ISO 8601. The workflow's own time if it is not given.
    now: str | None = None
    allow_large_prune: bool = False
    skip_prune: bool = False
    # How long one activity waits out an outage before its scope counts as failed.
    patience_s: float = 900
    # Set by `nightly` for its children.
    part_of_nightly: bool = False
    # Whether an activity takes a whole page of scopes, and how many those are. A run sets both itself.
    by_page: bool = False
    page_size: int | None = None
    # Where a run had got to when it continued as new.
    after: str | None = None
    so_far: Tally = field(default_factory=Tally)


@dataclass(frozen=True)
class ScopeStep:
    scope_id: str
    now: str
    allow_large_prune: bool


@dataclass(frozen=True)
class ScopePage:
    scope_ids: list[str]
    more: bool
    # How many pages to work on at once.
    at_once: int = 1
    # Scopes that are due, but were locked and may be on no page.
    locked: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Place:
    """The number of a step's chore, and the scope at which it goes on."""

    chore: int
    scope: str


@dataclass(frozen=True)
class PageStep:
    scope_ids: list[str]
    now: str
    allow_large_prune: bool
    start: Place | None = None


@dataclass(frozen=True)
class PageDone:
    """`resume_at` is None once the page is finished."""

    counts: dict[str, int]
    put_off: list[str]
    resume_at: Place | None


@dataclass(frozen=True)
class Visited:
    scope_ids: list[str]
    now: str
    steps: list[str]
    failures: list[Failed]


@dataclass(frozen=True)
class RunNote:
    run_id: str
    outcome: str
    tally: Tally
