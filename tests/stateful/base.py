"""What every verb shares: making a call, picking its arguments, and telling the model what came of it."""

from collections.abc import Iterator
from datetime import timedelta
from functools import wraps
from itertools import count
from operator import attrgetter

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

import ebbtide
from tests.stateful.marks import mark, marks_in
from tests.stateful.model import Model, Node

REFUSED = object()
NOTHING_TO_DO = object()
CHECKED = object()  # The verb changed nothing, or has run the checks itself.


def mostly(usual, *others):
    """`usual` half of the time."""
    return st.sampled_from([usual] * len(others) + list(others))


def one_in(times):
    return st.sampled_from([False] * (times - 1) + [True])


# How far back from the newest to pick. A fault needs several verbs to meet on one memory.
places = st.sampled_from([0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 7, 10, 14, 19])
# A place, and among what: the live, the sources of what is live, or all, whether forgotten, held or erased.
picks = st.tuples(places, st.sampled_from(["live", "live", "live", "sources", "sources", "all"]))


def at(place, items):
    return items[-1 - place % len(items)] if items else None


def verb(**arguments):
    """A rule that counts as one operation and is followed by the checks, unless it gives NOTHING_TO_DO.

    Preconditions would make what Hypothesis draws depend on the stores' answers, and it could not replay.
    """

    def decorate(function):
        @wraps(function)
        def run(self, **drawn):
            if self.wanted and function.__name__ not in self.run.without:
                self.operate(lambda: function(self, **drawn))

        return rule(**arguments)(run)

    return decorate


class Base(RuleBasedStateMachine):
    def __init__(self, run):
        super().__init__()
        self.run, self.bench, self.memory, self.model = run, run.bench, run.bench.scope(), Model()
        self.wanted, self.lag = run.wants_more(), timedelta(0)
        self.bench.clock = lambda: self.model.now - self.lag
        self.numbers = count(1)
        self.keys = [f"key-{self.mark()}" for _ in range(2)]
        self.cache_keys = [f"cached-{self.mark()}" for _ in range(2)]
        self.listed = {}  # the last `list()`, by node
        self.trace, self.broken = [], set()

    def operate(self, action):
        self.model.now += timedelta(seconds=1)
        try:
            outcome = action()
            if outcome is not NOTHING_TO_DO:
                self.run.count()
            if outcome not in (NOTHING_TO_DO, CHECKED):
                self.look()
                self.afterwards()
        except ebbtide.EbbtideError as error:
            self.check(False, "no call fails", repr(error))

    def afterwards(self):
        """What a class of verbs wants done after every change."""

    def check(self, holds, promise, *evidence):
        if not holds and promise not in self.broken:
            self.broken.add(promise)
            self.run.report(promise, evidence, self.trace)

    def mark(self):
        return mark(next(self.numbers))

    def pick(self, pick, *, entries=False):
        place, among = pick
        nodes = list(self.model.nodes.values() if entries else self.model.memories())
        if among == "sources":
            used = {source for each in self.listed for source in each.sources}
            nodes = [each for each in nodes if each in used]
        elif among == "live":
            nodes = list(filter(self.model.live, nodes))
        return at(place, nodes)

    def call(self, name, *arguments, allowed=True, quietly=False, **options):
        """Call a verb of the scope. `allowed` is whether it must succeed, or None where either will do."""
        options = {option: value for option, value in options.items() if value not in (None, [])}
        words = [*map(repr, arguments), *(f"{option}={value!r}" for option, value in options.items())]
        line = f"{name}({', '.join(words)})"
        if not quietly:
            self.trace.append(line)
        try:
            result = attrgetter(name)(self.memory)(*arguments, **options)
            result = list(result) if isinstance(result, Iterator) else result
        except (ebbtide.NotFound, ebbtide.Refused, ebbtide.TooLate) as error:
            self.check(not allowed, "a call is refused only with cause", line, error)
            if not quietly:
                self.trace[-1] += "  # refused"
            return REFUSED
        self.check(allowed is not False, "what is gone cannot be used", line)
        return result

    def add(self, made, *, owns, follows=None, **fields):
        """Enter a new memory or cache entry in the model."""
        given = {
            name: getattr(made, name, None) for name in ("kind", "text", "key", "strategy", "expires_at")
        }
        sources = [self.model.nodes[each] for each in getattr(made, "sources", ())]
        fields = given | {"sources": sources} | fields
        shows = marks_in(fields["text"], fields["key"], getattr(made, "metadata", None))
        if fields["key"] in self.keys:
            owns = owns | marks_in(fields["key"])
        node = Node(made.id, next(self.numbers), shows=shows, owns=owns, follows=follows, **fields)
        standing = [each for each in self.model.under(node.key) if not each.erased]
        if node.key is not None and node.kind != "cache":
            node.versions = standing[0].versions if standing else []
            node.versions.append(node)
        self.model.nodes[node.id] = node
        return node

    def name(self, thing):
        self.trace[-1] = f"{thing} = {self.trace[-1]}"
        return thing
