"""The activities of the reindex workflow."""

from uuid import UUID

from ebbtide.activities.common import while_time_remains
from ebbtide.core.index import reindexing, spaces
from ebbtide.core.runtime import Runtime
from ebbtide.errors import ConfigurationError
from ebbtide.workflows.messages import Done, Reindex, Reindexed


def check_embedder(rt: Runtime, job: Reindex) -> Done:
    """A worker may lack the key, the folder or the network that the caller had."""
    if space := spaces.if_in_use(rt, job.space_id):
        try:
            reindexing.probe(rt, space)
        except ConfigurationError:
            spaces.retire_if_building(rt, space.id)
            return Done({"refused": 1})
    return Done()


def fill_space(rt: Runtime, job: Reindex) -> Reindexed:
    total, after = 0, UUID(job.after) if job.after else None
    for _ in while_time_remains():
        count, after = reindexing.fill_page(rt, job.space_id, after)
        total += count
        if after is None:
            break
    return Reindexed({"indexed": total}, str(after) if after else None)


def flip_space(rt: Runtime, job: Reindex) -> Done:
    return Done({"active": int(reindexing.flip(rt, job.space_id))})


def drop_retired_spaces(rt: Runtime, job: Reindex) -> Reindexed:
    spaces.drop_retired(rt)
    scope_id, _, seq = (job.after or f"{UUID(int=0)}/0").partition("/")
    total, place = 0, (UUID(scope_id), int(seq))
    for _slice in while_time_remains():
        count, last = reindexing.clear_page(rt, *place)
        total += count
        if last is None:
            return Reindexed({"dropped": total})
        place = last
    return Reindexed({"dropped": total}, f"{place[0]}/{place[1]}")


ACTIVITIES = {
    "check-embedder": check_embedder,
    "fill-space": fill_space,
    "flip-space": flip_space,
    "drop-retired-spaces": drop_retired_spaces,
}
