"""An installation whose saga can be failed or paused at any activity, a scope at a time."""

import asyncio
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from types import SimpleNamespace
from uuid import UUID

from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, Interceptor

import ebbtide
from ebbtide.workflows.starting import retraction_workflow_id
from tests.support.installation import WAIT_S, Installation, eventually

_CASES_AT_ONCE = 8


class Gate:
    """Stops whoever passes first, until the test opens it."""

    def __init__(self):
        self._reached, self._open = threading.Event(), threading.Event()

    def __call__(self):
        if not self._reached.is_set():
            self._reached.set()
            assert self._open.wait(WAIT_S)

    def await_arrival(self):
        assert self._reached.wait(WAIT_S)

    def open(self):
        self._open.set()


@dataclass
class Fault:
    """Raises `times` times, or until it is mended."""

    times: float = float("inf")
    error: type = RuntimeError
    raised: int = field(default=0, init=False)

    def __call__(self):
        if self.raised < self.times:
            self.raised += 1
            raise self.error("injected")

    def mend(self):
        self.times = 0


class Notes:
    """A sink: an application's own copy of each memory."""

    name = "notes"

    def __init__(self):
        self.texts, self.hooks, self.deaf = defaultdict(dict), {}, set()

    def evict(self, scope, ids):
        self.hooks.get((scope, "evict"), list)()
        for each in ids if scope not in self.deaf else ():
            self.texts[scope].pop(each, None)

    def restore(self, scope, memories):
        self.hooks.get((scope, "restore"), list)()
        self.texts[scope].update({each.id: each.text for each in memories})

    def verify(self, scope, ids):
        return [each for each in ids if each in self.texts[scope]]


class _Hooks(Interceptor):
    def __init__(self):
        self.at = {}

    def intercept_activity(self, next):
        return _Hooked(next, self.at)


class _Hooked(ActivityInboundInterceptor):
    def __init__(self, next, hooks):
        super().__init__(next)
        self._hooks = hooks

    async def execute_activity(self, input):
        await self._run("before", input.args[0])
        result = await self.next.execute_activity(input)
        await self._run("after", input.args[0])
        return result

    async def _run(self, side, payload):
        name, store = activity.info().activity_type, getattr(payload, "store", "")
        key = getattr(payload, "scope_id", None), f"{name}:{store}" if store else name, side
        if hook := self._hooks.get(key):
            await asyncio.to_thread(hook)


class Rig(Installation):
    def __init__(self, servers, home):
        super().__init__(servers, home, postgres_pool_size=20)
        self.sink, self._hooks, self.strategy_hooks = Notes(), _Hooks(), {}
        extensions = ebbtide.Extensions(sinks=[self.sink], strategies={"join": self._join})
        self.start_worker(extensions, [self._hooks])

    def _join(self, sources):
        for each in sources:
            self.strategy_hooks.get(each.id, list)()
        return " + ".join(each.text for each in sources)

    def hook(self, memory, activity, side, action):
        """Run `action` before or after an activity, or `activity:store`, of this scope."""
        self._hooks.at[memory.id, activity, side] = action
        return action

    def scene(self):
        """A target, a descendant of each sort, and two bystanders, in every store."""
        memory = self.scope()
        said, other, bystander = memory.remember_many(
            {"text": text, "kind": "episodic"} for text in ("Hates routine", "Asked about rates", "Has a dog")
        )
        child = memory.remember("Values autonomy", sources=[said], detect=False)
        mixed = memory.remember("May go freelance", sources=[said, other], strategy="join", detect=False)
        entry = memory.cache.set("job", "freelancer", sources=[child])
        pet = memory.cache.set("pet", "dog", sources=[bystander])
        memory.settle(WAIT_S)
        name, scope_id = memory._ref, memory.id
        self.sink.restore(name, list(memory.list()))
        doomed, spared = {each.id for each in (said, child, mixed, entry)}, {other.id, bystander.id, pet.id}
        return SimpleNamespace(**{key: value for key, value in locals().items() if key != "self"})

    def stores(self, scene):
        """What each store itself holds of the scope, by id."""
        scope = UUID(scene.scope_id)
        rows = self.rows(
            """SELECT m.id, m.kind, (to_jsonb(m), to_jsonb(c), to_jsonb(k), e.vector)::text AS whole
               FROM memory m LEFT JOIN content c USING (scope_id, seq) LEFT JOIN keyword k USING (scope_id, seq)
               LEFT JOIN embedding e USING (scope_id, seq)
               WHERE scope_id = %(scope)s AND num_nonnulls(c.text, k.terms, e.vector) > 0""",
            scope=scope,
        )
        entries = self.rows("SELECT id FROM memory WHERE scope_id = %(id)s AND kind = 'cache'", id=scope)
        return {
            "postgres": {str(row.id): row.whole for row in rows},
            "qdrant": self.points(scope),
            "cache": {str(row.id): value for row in entries if (value := self.rt.cache.get(row.id))},
            "sink": dict(self.sink.texts[scene.name]),
        }

    def points(self, scope_id):
        [space] = self.rows("SELECT collection FROM space")
        with suppress(ebbtide.NotFound):
            page = self.rt.vectors.page(space.collection, UUID(str(scope_id)), None, 10_000)
            return {str(each): shelf for each, _, shelf in page}
        return {}

    def workflow(self, retraction, action):
        name = retraction_workflow_id(self.settings.task_queue, retraction.id)
        return self.temporal(lambda client: action(client.get_workflow_handle(name)))

    def await_end(self, retraction):
        """Until its latest run has closed."""
        return eventually(lambda: self.workflow(retraction, lambda run: run.describe()).close_time)


def readable(scene):
    ids = {each.id for each in scene.memory.list()}
    return ids | {entry.id for key in ("job", "pet") if (entry := scene.memory.cache.entry(key))}


def side_by_side(case, arguments):
    """Each case's future, by its arguments. A saga mostly waits, so several run at once."""
    with ThreadPoolExecutor(_CASES_AT_ONCE) as pool:
        return {each: pool.submit(case, *each) for each in arguments}
