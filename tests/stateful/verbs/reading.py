"""Every read but `list`, which follows each operation."""

from hypothesis import strategies as st

from ebbtide.core.recall.scope_search import SMALL_SCOPE
from tests.stateful import others
from tests.stateful.base import CHECKED, NOTHING_TO_DO, REFUSED, picks, verb
from tests.stateful.checks import Checks

_READS = ("get", "why", "history", "lineage", "find", "keys", "proposals", "forgotten")


class Reading(Checks):
    @verb(pick=picks)
    def recall(self, pick):
        if (node := self.pick((pick[0], "all"))) is None:
            return NOTHING_TO_DO
        self.trace.append(f"recall({node}.text)")
        self.search_for(node)
        return CHECKED

    @verb(pick=picks, read=st.sampled_from(_READS))
    def read(self, pick, read):
        if (node := self.pick(pick)) is None:
            return NOTHING_TO_DO
        self.trace.append(f"# read {read} of {node}")
        self._read(read, node)
        return CHECKED

    def read_everything(self, node):
        for read in _READS:
            self._read(read, node)

    def read_cache(self, key):
        value = self._ask("cache.get", key)
        entries = [each for each in self.model.nodes.values() if (each.kind, each.key) == ("cache", key)]
        if not entries or not self.model.live(entry := entries[-1]):
            self.check(value is None, "a cache entry that is gone misses", key)
        elif any(self.outdates(each, entry) for each in entry.sources):
            self.check(value is None, "a cache entry from a changed source misses", entry)
        elif all(map(self.current, entry.sources)):
            self.check(value == entry.text, "unrelated data survives", entry)

    def _read(self, read, node):
        if read == "keys":
            for key in self.keys:
                self._get_key(key)
            for key in self.cache_keys:
                self.read_cache(key)
        elif read == "proposals":
            for state in ("open", "approved", "rejected", "withdrawn"):
                self._ask("proposals", state=state)
        elif read == "forgotten":
            self._ask("forgotten")
        elif read == "find":
            found = {each.text for each in self._ask("find", node.text, k=100)}
            self.check(node.text in found or node not in self.listed, "what is live can be found", node)
        elif read == "get":
            self._ask("get", node, allowed=self.usable(node))
        else:
            self._ask(read, node, allowed=not (node.erased or node.optional) or None)

    def _get_key(self, key):
        values = {
            node.text for node in self.model.under(key) if node in self.listed and node.status != "closed"
        }
        found = self._ask("get", key=key, allowed=bool(values))
        self.check(found is REFUSED or found.text in values, "a key gives its current value", key)

    def search_for(self, node):
        query = node.text
        hits = self._ask("recall", query, k=10)
        self.shows_nothing_retracted("as_prompt", hits.as_prompt())
        for node in (self.model.nodes[each.id] for each in hits):
            self.check(self.model.live(node), "what is retracted or forgotten is not recalled", node)
        binding = {each.text for each in self.listed if each.binding and not self.listed[each].contested}
        missing = binding - {each.text for each in hits.constraints}
        self.check(not missing, "every recall brings the constraints", missing)
        self._compare_recalls(hits, query)

    def _compare_recalls(self, hits, query):
        """In a larger scope the plain way asks Qdrant, which may lag, and so may rightly find other candidates."""
        bench, scope = self.bench, self.memory._ref
        written = "SELECT FROM scope WHERE id = %(id)s AND last_seq <= %(most)s"
        if not bench.rows(written, id=self.memory.id, most=SMALL_SCOPE):
            return
        self.run.compared += 1
        # The second process is asked seldom, so that it has many changes to catch up with.
        asked = self.run.processes[: 1 if self.run.compared % 4 else 2]
        elsewhere = [
            each.submit(others.recall, bench.options, scope, bench.clock(), query, 10) for each in asked
        ]
        plain = others.answer(bench.without_snapshots.scope(scope).recall(query, k=10))
        for found in (others.answer(hits), *(each.result() for each in elsewhere)):
            self.check(found == plain, "a snapshot gives what the indexes give", found, plain)

    def _ask(self, read, *arguments, **options):
        result = self.call(read, *arguments, quietly=True, **options)
        self.shows_nothing_retracted(read, result)
        return result
