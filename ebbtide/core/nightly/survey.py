"""Asking a page of scopes at once which of them have work.

A survey runs the SQL that finds the work in one scope, with each scope of the page in the place of `%(scope)s`.
It may name a scope that proves to have nothing to do. It must never leave out one that has something.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from ebbtide.core.nightly.visit import Pages, Visit, figures
from ebbtide.core.runtime import Runtime
from ebbtide.domain.policy import Policy

# Every change in a scope updates its row, and so gives the row another `xmin`.
_SCOPES = """
SELECT id, xmin::text AS version, policy, (SELECT name FROM scope_name WHERE scope_id = page.id) AS name
FROM scope page WHERE id = ANY(%(ids)s::uuid[]) AND {condition}
"""
_SET_IF_UNCHANGED = """
UPDATE scope SET {assignment} FROM (
    SELECT s.id, seen.due
    FROM unnest(%(ids)s::uuid[], %(versions)s::text[], %(times)s::timestamptz[]) seen (id, version, due), LATERAL (
        SELECT id FROM scope WHERE id = seen.id AND xmin::text = seen.version FOR NO KEY UPDATE SKIP LOCKED) s
) free WHERE scope.id = free.id AND scope.id = ANY(%(ids)s::uuid[]) RETURNING scope.id
"""


class Survey:
    """Those of some scopes whose rows meet `condition`. It takes no lock, and waits for none."""

    def __init__(self, rt: Runtime, ids: Collection[UUID], now: datetime, condition: str = "true") -> None:
        self.rt, self.now = rt, now
        with rt.db.connect() as sql:
            rows = sql.rows(_SCOPES.format(condition=condition), ids=list(ids))
        self._versions: dict[UUID, str] = {row.id: row.version for row in rows}
        self._by_policy: dict[Policy, list[UUID]] = defaultdict(list)
        for row in rows:
            self._by_policy[rt.policies.resolve(row.name, row.policy)].append(row.id)

    @property
    def ids(self) -> list[UUID]:
        return list(self._versions)

    def rows(self, query: str) -> list[Any]:
        """What the query gives in each scope, with that `scope_id`. It may name the columns of the scope's row."""
        across = f"""SELECT page.id AS scope_id, found.* FROM scope page, LATERAL ({query}) found
                     WHERE page.id = ANY(%(page)s::uuid[])""".replace("%(scope)s", "page.id")
        with self.rt.db.connect() as sql:
            return [
                row
                for policy, ids in self._by_policy.items()
                for row in sql.rows(across, page=ids, now=self.now, **figures(policy, self.now))
            ]

    def where(self, condition: str) -> set[UUID]:
        return {row.scope_id for row in self.rows(f"SELECT WHERE {condition}")}

    def unless_passed_over(self, cursor: str, find: Callable[["Survey"], set[UUID]]) -> set[UUID]:
        """The scopes in which `find` sees work beyond a cursor of theirs. In the others the cursor moves to the end."""
        behind = Survey(self.rt, self.ids, self.now, f"{cursor} < last_seq")
        if not behind.ids:
            return set()
        idle = dict.fromkeys(set(behind.ids) - find(behind))
        return set(behind.ids) - behind._set_if_unchanged(f"{cursor} = last_seq", idle)

    def set_due(self, times: Mapping[UUID, datetime | None]) -> set[UUID]:
        return self._set_if_unchanged("due_at = free.due", times)

    def _set_if_unchanged(self, assignment: str, times: Mapping[UUID, datetime | None]) -> set[UUID]:
        """It skips the scopes that are locked, or have changed since the survey began, and gives the others."""
        if not times:
            return set()
        with self.rt.db.connect() as sql:
            return set(
                sql.column(
                    _SET_IF_UNCHANGED.format(assignment=assignment),
                    ids=list(times),
                    versions=[self._versions[each] for each in times],
                    times=list(times.values()),
                )
            )


@dataclass(frozen=True)
class Chore:
    """A part of a step. In a scope that `needed_in` leaves out, `run` would change nothing."""

    run: Callable[[Visit], Pages]
    needed_in: Callable[[Survey], set[UUID]]


def chore(run: Callable[[Visit], Pages], *work: str) -> Chore:
    """One that is needed where any of these finds a row. Each begins with FROM."""
    return Chore(run, lambda survey: survey.where(finds(*work)))


def finds(*queries: str) -> str:
    """Not EXISTS, which Postgres may turn into a join that reads the rows of every scope."""
    return " OR ".join(f"(SELECT true FROM (SELECT {each}) found LIMIT 1)" for each in queries)
