"""An installation on the real stores whose worker is whoever calls it: no Temporal, and no neural model."""

from contextlib import ExitStack, nullcontext
from uuid import UUID

from temporalio.testing import ActivityEnvironment

import ebbtide
from ebbtide.core import write_queue
from ebbtide.workers import wiring
from ebbtide.workflows.messages import Saga, SagaNote, SagaPage
from ebbtide.workflows.night_messages import ScopeStep
from tests.stateful import others
from tests.stateful.hashing import HashingEmbedder
from tests.stateful.marks import STRATEGIES
from tests.support.installation import Installation

_MAX_BATCHES = 100
_BEFORE_COMMIT = ("held", "waiting", "awaiting_approval")


class Bench(Installation):
    """Set `clock` before the first call."""

    def __init__(self, servers, home):
        (home / "policy.toml").write_text("detect_changes = false")
        super().__init__(servers, home, embedder="hashing")
        self.client = self.new_client(clock=lambda: self.clock())
        session = self.client._session
        session.dispatcher.wake_writes = session.dispatcher.start_retraction = lambda *_, **__: None
        self._rt, embedder = session.runtime(), HashingEmbedder()
        self._rt.embedder = lambda _: embedder
        wiring.extend(self._rt, ebbtide.Extensions(strategies=STRATEGIES))
        self._borrowed = ExitStack()
        self.without_snapshots = self._borrowed.enter_context(
            others.client_of(self.options | {"recall_cache_mb": 0}, lambda: self.clock())
        )
        self._economize(session)
        self._whole, self._one_page = ActivityEnvironment(), ActivityEnvironment()
        self._one_page.worker_shutdown()  # An activity then returns after each page.

    def _economize(self, session):
        """One connection for everything, since checking one out and planning its statements would double the cost."""
        sql = self._borrowed.enter_context(self._rt.db.connect())
        sql.connection.prepared_max = None
        sql.connection._prepared.clear = lambda: False  # psycopg would forget every plan at each rollback.
        sql.connection.execute(
            "SET synchronous_commit = off; SET plan_cache_mode = force_generic_plan", prepare=False
        )
        self._rt.db.connect = self.rt.db.connect = lambda: nullcontext(sql)
        session.note_recalls = lambda _: None  # It counts them on a thread of its own.

    def close(self):
        del self._rt.db.connect, self.rt.db.connect
        self._borrowed.close()
        super().close()

    def drain(self, scope_id):
        """Work off the scope's outbox, and give the error codes of what failed."""
        scope = UUID(scope_id)
        self.rows("UPDATE outbox SET not_before = now() WHERE scope_id = %(id)s", id=scope)
        for _ in range(_MAX_BATCHES):
            if not write_queue.drain(self._rt, [scope]).keys() - {"postponed"}:
                failed = "SELECT error_code FROM outbox WHERE scope_id = %(id)s AND attempts > 0"
                return [row.error_code for row in self.rows(failed, id=scope)]
        return ["the outbox never emptied"]

    def night(self, scope_id, steps):
        for name in steps:
            self._activity(name, ScopeStep(scope_id, self.clock().isoformat(), allow_large_prune=True))

    def saga(self, retraction):
        """The activities of the retraction's workflow, in its order. It yields the name of each when done."""
        saga = Saga(retraction.id, retraction.scope_id)

        def whole(name, store=""):
            self._activity(name, SagaPage(retraction.id, retraction.scope_id, store))
            return name

        now = self._activity("begin-retraction", saga)
        if now.state in _BEFORE_COMMIT:
            if now.whole_scope:
                yield whole("hold")
            for store in now.stores:
                yield whole("evict", store)
            while (now := self._activity("commit", saga)).state in _BEFORE_COMMIT:
                yield "wait"
        if now.state == "undone":
            for store in now.stores:
                whole("compensate", store)
            self._activity("settle-retraction", SagaNote(retraction.id, retraction.scope_id, now.state))
            return
        yield "commit"
        after = 0
        while after is not None:
            page = SagaPage(retraction.id, retraction.scope_id, after=after)
            after = self._activity("erase", page, self._one_page).cursor
            yield "erase"
        yield whole("recompute")
        whole("verify")
        self._activity("issue-receipt", saga)
        yield "issue-receipt"

    def fates(self, retraction_id):
        """How far the saga has got: whether it kept each memory that it has sorted."""
        sorted_ = (
            "SELECT memory_id::text, fate = 'kept' FROM hold WHERE retraction_id = %(id)s AND fate <> ''"
        )
        return dict(self.rows(sorted_, id=UUID(retraction_id)))

    def stored_text(self, scope_id):
        """The scope's content in Postgres, whether any read shows it or not."""
        return self.rows(
            """SELECT (c.text, c.key, c.meta)::text FROM content c WHERE scope_id = %(id)s
               UNION ALL SELECT to_jsonb(n)::text FROM proposal p JOIN proposal_note n ON n.proposal_id = p.id
               WHERE scope_id = %(id)s""",
            id=UUID(scope_id),
        )

    def points(self, scope_id):
        [space] = self.rows("SELECT collection FROM space")
        try:
            return {
                str(row[0]) for row in self._rt.vectors.page(space.collection, UUID(scope_id), None, 10_000)
            }
        except ebbtide.NotFound:
            return set()

    def cached(self, entry_id):
        return self._rt.cache.get(UUID(entry_id))

    def _activity(self, name, argument, environment=None):
        return (environment or self._whole).run(wiring.ACTIVITIES[name], self._rt, argument)
