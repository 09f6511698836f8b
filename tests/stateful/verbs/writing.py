"""Statements, conclusions, new versions and cache entries."""

from datetime import timedelta

from hypothesis import strategies as st
from hypothesis.stateful import initialize

from tests.stateful.base import NOTHING_TO_DO, REFUSED, mostly, one_in, picks, verb
from tests.stateful.checks import Checks
from tests.stateful.marks import STRATEGIES, marks_in, quote

# Undecided rivals of a constraint all contest one another, which is slow and soon shows nothing new.
_MOST_RIVALS = 4

keys = st.sampled_from([0, 0, 1])
confidences = mostly(None, 0.9, 0.3, 0.3)
kinds = mostly(None, "constraint", "constraint", "preference", "semantic")
lifetimes = st.sampled_from([None] * 5 + [timedelta(days=1)])
source_lists = st.lists(picks, min_size=1, max_size=3)
strategies = st.sampled_from([*STRATEGIES, "quote-in-text", None, None])
# Now by this client's clock, now by that of a client which runs behind, or a time in the past.
times = st.sampled_from(["now"] * 6 + ["behind", "past"])


class Writing(Checks):
    @initialize(key=keys, kind=mostly(None, None, "constraint", "preference"), strategy=strategies)
    def begin(self, key, kind, strategy):
        """Hypothesis turns some rules off in each example, and the rest need something to work on."""
        self.say_episode(ttl=None)
        self.say_episode(ttl=None)
        self.say_under_key(key=key, kind=kind, confidence=0.9, time="now")
        sources = [(0, "live"), (1, "live")]
        self.conclude(sources=sources, strategy=strategy, kind=None, key="quoting", quoting_metadata=True)

    @verb(kind=kinds, ttl=lifetimes)
    def say(self, kind, ttl):
        return self._state(kind=kind, ttl=None if kind == "constraint" else ttl)

    @verb(ttl=lifetimes)
    def say_episode(self, ttl):
        return self._state(kind="episodic", ttl=ttl)

    @verb(key=keys, kind=kinds, confidence=confidences, time=times)
    def say_under_key(self, key, kind, confidence, time):
        return self._state(key=self.keys[key], kind=kind, confidence=confidence, time=time)

    @verb(pick=picks, confidence=confidences)
    def replace_by_key(self, pick, confidence):
        old = self.pick(pick)
        return self._state(
            key=old.key if old and old.key in self.keys else self.keys[0], confidence=confidence
        )

    @verb(pick=picks, kind=kinds, time=times)
    def supersede(self, pick, kind, time):
        if (old := self.pick(pick)) is None:
            return NOTHING_TO_DO
        return self._state(supersedes=old, kind=kind, time=time)

    @verb(pick=picks)
    def say_again(self, pick):
        old = self.pick((pick[0], "all"))
        if old is None or old.sources or old.follows or old.kind == "episodic":
            return NOTHING_TO_DO
        return self._write(old.text, owns=marks_in(old.text), kind=old.kind, key=old.key)

    @verb(
        sources=source_lists,
        strategy=strategies,
        kind=st.sampled_from([None] * 4 + ["constraint", "preference"]),
        key=mostly(None, "quoting", "quoting", "shared"),
        quoting_metadata=st.booleans(),
    )
    def conclude(self, sources, strategy, kind, key, quoting_metadata):
        if not (sources := self._sources(sources)):
            return NOTHING_TO_DO
        own, quoted = self.mark(), quote(set().union(*(each.shows for each in sources)))
        return self._write(
            f"{quoted['text']} that {own}",
            owns={own},
            sources=sources,
            strategy=strategy,
            kind=kind,
            key={"quoting": quoted["key"], "shared": self.keys[1]}.get(key),
            metadata=quoted["metadata"] if quoting_metadata else None,
        )

    @verb(pick=picks)
    def reword(self, pick):
        if (old := self.pick(pick)) is None:
            return NOTHING_TO_DO
        before, text = self.listed.get(old), f"Reworded as {self.mark()}"
        made = self.call(
            "update", old, text=text, allowed=old.status != "closed" and self.usable(old) if before else False
        )
        if made is not REFUSED and old.kind == "constraint":
            self.check(
                made.id == old.id and made.awaiting_approval, "a constraint ends only by approval", old
            )
            old.owns |= marks_in(text)
        elif made is not REFUSED:
            self.name(self.reworded(old, made, before))
        return made

    def reworded(self, old, made, before):
        node = self.add(made, owns=marks_in(made.text), follows=old)
        old.owns -= node.owns - marks_in(old.key)
        kept = [(each.kind, each.key, each.metadata, each.pinned) for each in (before, made)]
        self.check(kept[0] == kept[1], "a rewording keeps the rest", node)
        return node

    @verb(key=keys, sources=st.lists(picks, max_size=2), lasting=one_in(2))
    def cache(self, key, sources, lasting):
        key, sources, own = self.cache_keys[key], self._sources(sources), self.mark()
        value = " ".join([own, *sorted(set().union(*(each.shows for each in sources)))])
        ttl = timedelta(days=90) if lasting else None
        made = self.call(
            "cache.set", key, value, sources=sources, ttl=ttl, allowed=self._all_readable(sources)
        )
        if made is not REFUSED:
            for each in self.model.nodes.values():
                each.erased |= (each.kind, each.key) == ("cache", key)
            node = self.name(self.add(made, owns={own}, kind="cache", text=value, key=key, sources=sources))
            node.shows -= marks_in(key)
            self.read_cache(key)

    def _state(self, **arguments):
        text, note = f"Locker {self.mark()} holds a spare key.", self.mark()
        return self._write(text, owns=marks_in(text, note), metadata={"note": note}, **arguments)

    def _write(self, text, *, owns, time="now", **arguments):
        old, key = arguments.get("supersedes"), arguments.get("key")
        if key and sum(each.key == key and each.status == "active" for each in self.listed) >= _MOST_RIVALS:
            return NOTHING_TO_DO
        allowed = self._all_readable([*arguments.get("sources", ()), *([old] if old else ())])
        replaced = [
            each for each in ([old] if old else self.model.under(key) if key else []) if each in self.listed
        ]
        if time == "past":
            arguments["at"] = self.model.now - timedelta(seconds=5.5)
        elif time == "behind":
            self.trace.append("# by a clock that is five seconds behind:")
            self.lag = timedelta(seconds=5)
        try:
            made = self.call("remember", text, allowed=allowed, **arguments)
        finally:
            self.lag = timedelta(0)
        if made is REFUSED:
            return None
        node = self.name(self.add(made, owns=owns, sources=arguments.get("sources", [])))
        self.check(made.sources == [each.id for each in node.sources], "sources are recorded", node)
        if time != "past":
            self.check(made.status != "closed", "the later write is current", node)
        if kind := arguments.get("kind"):
            self.check(made.kind == kind, "a memory has the kind that was named", node)
        elif time != "past" and replaced and all(each.binding for each in replaced):
            self.check(made.kind == "constraint", "a constraint's successor is a constraint", node)
        return node

    def _sources(self, picks):
        return list(dict.fromkeys(filter(None, (self.pick(each, entries=True) for each in picks))))

    def _all_readable(self, nodes):
        return all(map(self.model.readable, nodes)) and (not any(each.optional for each in nodes) or None)
