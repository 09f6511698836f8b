"""The four steps, by their names in Temporal, and the chores that each does in order."""

from collections.abc import Callable, Sequence
from functools import partial

from ebbtide.core.nightly import extracting, grouping, pressure, pruning, retention, summarizing, tasks
from ebbtide.core.nightly.survey import Chore
from ebbtide.core.nightly.visit import Pages, Visit

CHORES: dict[str, Sequence[Chore]] = {
    "summarize": [tasks.CHORE, summarizing.CHORE, extracting.CHORE, grouping.CHORE],
    "demote": [pressure.CHORE],
    "soft-delete": retention.CHORES,
    "prune": pruning.CHORES,
}


def _in_one_scope(chores: Sequence[Chore], visit: Visit) -> Pages:
    for each in chores:
        yield from each.run(visit)


STEPS: dict[str, Callable[[Visit], Pages]] = {
    name: partial(_in_one_scope, chores) for name, chores in CHORES.items()
}
