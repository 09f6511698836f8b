"""The runs whose histories are recorded. Each scenario gives the id of a workflow that it has set going."""

from contextlib import contextmanager, suppress
from datetime import timedelta
from uuid import UUID, uuid4

from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, Interceptor

import ebbtide
from ebbtide.core.index import outbox, spaces
from ebbtide.core.retraction import progress
from ebbtide.workflows.messages import Reindex, Sweep
from ebbtide.workflows.night_messages import Night
from ebbtide.workflows.starting import retraction_workflow_id
from tests.support.installation import WAIT_S, eventually

HOUR = timedelta(hours=1)
EXTENSIONS = ebbtide.Extensions(strategies={"first": lambda sources: sources[0].text})
_broken = set()


class Breakable(Interceptor):
    def intercept_activity(self, next):
        return _Breakable(next)


class _Breakable(ActivityInboundInterceptor):
    async def execute_activity(self, input):
        name, scope_id = activity.info().activity_type, getattr(input.args[0], "scope_id", None)
        if {(name, None), (name, scope_id)} & _broken:
            raise RuntimeError
        return await self.next.execute_activity(input)


@contextmanager
def broken(name, scope_id=None):
    _broken.add((name, scope_id))
    try:
        yield
    finally:
        _broken.clear()


def _scope(site):
    memory = site.scope()
    one, other = (memory.remember(text, kind="episodic") for text in ("Rode a bicycle", "Took a train"))
    memory.remember("Travels", sources=[one, other], strategy="first")
    memory.cache.set("route", "north", sources=[one])
    memory.settle(WAIT_S)
    return memory, one


def _saga(site, retraction):
    eventually(lambda: progress.load(site.rt, UUID(retraction.id)).settled)
    return retraction_workflow_id(site.settings.task_queue, retraction.id)


def _start(site, name, argument):
    """Run a workflow to its end, whatever that is."""
    queue = site.settings.task_queue
    workflow_id = f"{queue}-{name}-{uuid4().hex[:8]}"
    handle = site.temporal(
        lambda client: client.start_workflow(name, argument, id=workflow_id, task_queue=queue)
    )
    eventually(lambda: site.temporal(lambda _: handle.describe()).close_time)
    return workflow_id


def _retract(site, **options):
    memory, one = _scope(site)
    return memory.retract(one, **options)


def _retract_failing(site, name):
    memory, one = _scope(site)
    with broken(name), suppress(ebbtide.WorkFailed):
        retraction = memory.retract(one)
        retraction.wait(WAIT_S)
    return retraction


def _waiting(memory, retraction):
    eventually(lambda: any(row.activity == "commit" for row in memory.audit()))
    return retraction


def retract_completed(site):
    return _saga(site, _retract(site))


def retract_whole_scope(site):
    return _saga(site, _scope(site)[0].retract_all())


def retract_after_its_window(site):
    return _saga(site, _retract(site, undo_window=timedelta(seconds=6)))


def retract_undone(site):
    memory, one = _scope(site)
    retraction = _waiting(memory, memory.retract(one, undo_window=HOUR))
    retraction.undo()
    return _saga(site, retraction)


def retract_undone_with_a_failed_compensation(site):
    memory, one = _scope(site)
    retraction = _waiting(memory, memory.retract(one, undo_window=HOUR))
    with broken("compensate"):
        retraction.undo()
        eventually(lambda: retraction.error_code)
    return _saga(site, retraction)


def retract_approved(site):
    memory = site.scope()
    retraction = _waiting(memory, memory.retract(memory.remember("Never fly", kind="constraint")))
    memory.approve(memory.proposals()[0])
    return _saga(site, retraction)


def retract_failed_before_its_commit(site):
    return _saga(site, _retract_failing(site, "evict"))


def retract_failed_after_its_commit(site):
    return _saga(site, _retract_failing(site, "verify"))


def retract_retried_after_its_commit(site):
    retraction = _retract_failing(site, "erase")
    retraction.retry()
    retraction.wait(WAIT_S)
    return _saga(site, retraction)


def sweep_completed(site):
    return _start(site, "sweep", Sweep())


def sweep_failed(site):
    with broken("repair-index"):
        return _start(site, "sweep", Sweep())


def nightly_completed(site):
    _scope(site)
    return _start(site, "nightly", Night())


def nightly_failed_for_one_scope(site):
    ids = [_scope(site)[0].id for _ in range(2)]
    with broken("demote-page"), broken("demote", ids[0]):
        return _start(site, "nightly", Night(sorted(ids), skip_prune=True))


def nightly_by_page(site):
    scopes = [site.scope() for _ in range(24)]
    for memory in scopes:
        memory.remember("Took a train", kind="episodic")
    return _start(site, "nightly", Night(sorted(each.id for each in scopes), skip_prune=True))


def prune_with_a_page_put_off(site):
    with broken("prune-page"):
        return _start(site, "prune", Night(sorted(_scope(site)[0].id for _ in range(2))))


def _alone(name):
    return lambda site: _start(site, name, Night([_scope(site)[0].id]))


def prune_with_a_failed_scrub(site):
    with broken("scrub"):
        return _alone("prune")(site)


def reindex_to_a_new_space(site):
    with site.rt.db.connect() as sql:
        spaces.add(sql, site.settings.embedder, None, "building")
        return _start(site, "reindex", Reindex(spaces.in_use(sql)[1].id, new=True))


def reindex_failed(site):
    [(space_id,)] = site.rows("SELECT id FROM space WHERE state = 'active'")
    with broken("fill-space"):
        return _start(site, "reindex", Reindex(space_id))


def write_completed(site):
    lanes = site.settings.write_lanes
    return (
        f"{site.settings.task_queue}-write-lane-{outbox.lane_of(UUID(_scope(site)[0].id), lanes)}-of-{lanes}"
    )


SCENARIOS = {
    each.__name__.replace("_", "-"): each
    for each in (
        retract_completed,
        retract_whole_scope,
        retract_after_its_window,
        retract_undone,
        retract_undone_with_a_failed_compensation,
        retract_approved,
        retract_failed_before_its_commit,
        retract_failed_after_its_commit,
        retract_retried_after_its_commit,
        sweep_completed,
        sweep_failed,
        nightly_completed,
        nightly_failed_for_one_scope,
        nightly_by_page,
        prune_with_a_page_put_off,
        prune_with_a_failed_scrub,
        reindex_to_a_new_space,
        reindex_failed,
        write_completed,
    )
} | {f"{name}-alone": _alone(name) for name in ("summarize", "demote", "soft-delete", "prune")}
