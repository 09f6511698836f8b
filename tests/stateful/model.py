"""What a scope should hold, in sets and loops. It imports nothing of Ebbtide."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tests.stateful.marks import STRATEGIES

RECOVERY_WINDOW = timedelta(days=30)


@dataclass(eq=False, repr=False)
class Node:
    """A memory or a cache entry."""

    id: str
    number: int
    kind: str
    text: str
    key: str | None
    sources: list["Node"]
    strategy: str | None
    expires_at: datetime | None
    # The marks that it shows, and those of them that it has by right and not as a quotation.
    shows: set[str]
    owns: set[str]
    # The version whose key and metadata it may have taken over.
    follows: "Node | None" = None
    # The versions of its key. Once all of them are erased nothing knows the key, and a new list begins.
    versions: list["Node"] = field(default_factory=list)
    status: str = "active"  # as last read
    stale: bool = False  # as last read
    forgotten_at: datetime | None = None
    erased: bool = False
    retracted: bool = False
    # A constraint that no approval has ended.
    binding: bool = False
    # The caller chose to leave it open beside a later value of its key.
    tolerated: bool = False
    # A summary of something that was forgotten or expired. Ebbtide may withdraw it, or write it again.
    optional: bool = False
    # A duplicate was forgotten or restored, and it may have gone along.
    in_doubt: bool = False
    # Its metadata was replaced, so it may no longer have all that it showed.
    edited: bool = False

    def __repr__(self):
        return f"n{self.number}"

    @property
    def is_summary(self):
        return self.kind == "episodic" and self.strategy is not None

    @property
    def regenerable(self):
        return self.strategy in STRATEGIES or self.is_summary


@dataclass(eq=False, repr=False)
class Saga:
    id: str
    number: int
    reason: str
    targets: set[Node]
    # What it still holds, in order of writing.
    unsorted: list[Node]
    approved: bool
    committed: bool = False
    erased: set[Node] = field(default_factory=set)
    kept: set[Node] = field(default_factory=set)

    def __repr__(self):
        return f"r{self.number}"


class Model:
    def __init__(self):
        self.now = datetime(2030, 1, 1, 12, tzinfo=UTC)
        self.nodes: dict[str, Node] = {}
        self.sagas: list[Saga] = []  # those under way

    def held(self, node):
        return any(node in saga.unsorted for saga in self.sagas)

    def readable(self, node):
        return not node.erased and not self.held(node)

    def expired(self, node):
        return node.expires_at is not None and node.expires_at <= self.now

    def live(self, node):
        return self.readable(node) and node.forgotten_at is None and not self.expired(node)

    def past_recovery(self, node):
        return node.forgotten_at is not None and node.forgotten_at + RECOVERY_WINDOW <= self.now

    def memories(self):
        return [each for each in self.nodes.values() if each.kind != "cache"]

    def same_text(self, node):
        return {each for each in self.nodes.values() if each.text == node.text}

    def under(self, key):
        return [each for each in self.memories() if each.key == key]

    def marks_of(self, condition):
        """The marks all of whose owners meet the condition."""
        inside, outside = set(), set()
        for node in self.nodes.values():
            (inside if condition(node) else outside).update(node.owns)
        return inside - outside

    def hidden_marks(self):
        return self.marks_of(lambda node: node.retracted or self.held(node))

    def copies(self, node):
        """The same statement, however often it was made and in whatever state. A tombstone has no words."""
        alike = (node.kind, node.key, node.strategy)
        same = {each for each in self.same_text(node) if (each.kind, each.key, each.strategy) == alike}
        return set() if node.erased or node.kind == "episodic" else {each for each in same if not each.erased}

    def must_reach(self, targets):
        reached = set(targets)
        for node in self.nodes.values():
            if reached.intersection(node.sources):
                reached.add(node)
        return reached

    def may_reach(self, targets):
        """Also what has the same text as a target, and what took over another version's key or metadata."""
        reached = {twin for each in targets for twin in self.same_text(each)}
        for node in self.nodes.values():
            if reached.intersection([*node.sources, node.follows]):
                reached.add(node)
        return reached

    def may_keep(self, saga, node):
        """A mixed conclusion, or a new version, which may be the very correction of what is retracted."""
        stands = node.follows is not None or any(not each.erased for each in node.sources)
        return saga.reason == "incorrect" and node.kind != "cache" and node not in saga.targets and stands

    def must_keep(self, saga, node):
        rewritten = node.regenerable and any(each.erased for each in node.sources)
        return self.may_keep(saga, node) and not rewritten and node.follows is None

    def sort(self, saga, node, *, kept):
        saga.unsorted.remove(node)
        if kept:
            saga.kept.add(node)
            node.owns |= node.shows  # The receipt says that it stays, quotations and all.
            return
        if not node.erased:
            saga.erased.add(node)
        node.erased = node.retracted = True
        node.binding = False
