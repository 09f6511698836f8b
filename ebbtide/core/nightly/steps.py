"""The four steps, by their names in Temporal."""

from collections.abc import Callable

from ebbtide.core.nightly import extracting, grouping, pressure, pruning, retention, summarizing, tasks
from ebbtide.core.nightly.visit import Pages, Visit


def _consolidate(visit: Visit) -> Pages:
    yield from tasks.run(visit)
    yield from summarizing.run(visit)
    yield from extracting.run(visit)
    yield from grouping.run(visit)


STEPS: dict[str, Callable[[Visit], Pages]] = {
    "summarize": _consolidate,
    "demote": pressure.run,
    "soft-delete": retention.run,
    "prune": pruning.run,
}
