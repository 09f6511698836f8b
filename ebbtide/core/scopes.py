"""Reading a scope, and changing it under its lock."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb

from ebbtide.core.runtime import Runtime
from ebbtide.domain.checks import validated
from ebbtide.domain.policy import Policy
from ebbtide.errors import NotFound, Unavailable
from ebbtide.stores.postgres import Sql

T = TypeVar("T")

# A scope's name, or the opaque id that Temporal shows.
ScopeRef = str | UUID

# Stands for a scope that nothing was written to: every query of it comes back empty.
NO_SCOPE = UUID(int=0)
_PAGE = 1_000
PARTITIONS = 16
_COLUMNS = f"""id, last_seq, policy, (SELECT name FROM scope_name WHERE scope_id = scope.id) AS name,
    (SELECT part FROM generate_series(0, {PARTITIONS - 1}) part
     WHERE satisfies_hash_partition('content'::regclass, {PARTITIONS}, part, scope.id) LIMIT 1) AS partition"""

_CREATE = """WITH named AS (INSERT INTO scope_name (name, scope_id) VALUES (%(name)s, %(id)s)
                           ON CONFLICT DO NOTHING RETURNING scope_id)
            INSERT INTO scope (id) SELECT scope_id FROM named"""


class Contended(Unavailable):
    """A transaction needs more scopes, and waiting for them out of order could deadlock. `across` starts again."""

    def __init__(self, ids: Collection[UUID]) -> None:
        super().__init__("A scope", "Another change is under way in it. Try again.")
        self.ids = ids


class View(Sql):
    """A connection bound to one scope. Every query may use `%(scope)s` and `%(now)s`."""

    def __init__(self, rt: Runtime, sql: Sql, row: Any, now: datetime | None) -> None:
        self.id: UUID = row.id if row else NO_SCOPE
        self.name: str | None = row.name if row else None
        self.last_seq: int = row.last_seq if row else 0
        # Hot queries name the partition of a content table outright. Through the parent they are planned anew
        # each time, or wait while a scrub rewrites any other partition.
        self.partition: int = row.partition if row else 0
        self.overrides: dict[str, Any] = row.policy if row else {}
        self.policy: Policy = rt.policies.resolve(self.name, self.overrides)
        self.now = now or rt.clock()
        # The names of the scopes in which a write may name sources.
        self.included: Sequence[str] = ()
        # The scopes in whose outbox it may have left work.
        self.changed = {self.id}
        # Set while the loan of its connection is known to last.
        self.keeps_connection = False
        self._locked = {self.id}
        self._rt = rt
        super().__init__(sql.connection, scope=self.id, now=self.now)

    @contextmanager
    def connected(self) -> Iterator["View"]:
        """Use a view again after its connection went back, so that none is held while a model or Qdrant works."""
        if self.keeps_connection:
            yield self
        else:
            with self._rt.db.connect() as sql:
                self.connection = sql.connection
                yield self

    def at(self, scope_id: UUID) -> "View":
        """Another scope, in the same transaction."""
        if scope_id == self.id:
            return self
        return View(
            self._rt, self, self.row(f"SELECT {_COLUMNS} FROM scope WHERE id = %(id)s", id=scope_id), self.now
        )

    def lock_too(self, ids: Iterable[UUID]) -> bool:
        """Lock these scopes as well, without waiting. True if any is new: what was read of it may be out of date."""
        if not (wanted := set(ids) - self._locked):
            return False
        self._locked |= wanted
        free = "SELECT id FROM scope WHERE id = ANY(%(ids)s) FOR NO KEY UPDATE SKIP LOCKED"
        if len(self.column(free, ids=list(wanted))) < len(wanted):
            raise Contended(self._locked)
        return True


def _where(ref: ScopeRef) -> str:
    if isinstance(ref, UUID):
        return "id = %(ref)s"
    return "id = (SELECT scope_id FROM scope_name WHERE name = %(ref)s) AND NOT retired"


def read_row(sql: Sql, ref: ScopeRef, also: str = "") -> Any:
    """What a `View` is made from, after the columns in `also`, which may refer to `scope`."""
    return sql.row(f"SELECT {also} {_COLUMNS} FROM scope WHERE {_where(ref)}", ref=ref)


@contextmanager
def reading(rt: Runtime, ref: ScopeRef, now: datetime | None = None) -> Iterator[View]:
    with rt.db.connect() as sql:
        yield View(rt, sql, read_row(sql, ref), now)


@contextmanager
def locked(
    rt: Runtime,
    ref: ScopeRef,
    now: datetime | None = None,
    *,
    create: bool = False,
    others: Collection[UUID] = (),
    wait_ms: int | None = None,
) -> Iterator[View]:
    """A transaction that holds the scope's row, as every change of lineage or state must.

    Checks made after this, in statements of their own, see all that earlier holders committed.
    Row locks on a write's sources would not do: a derived write can slip past a hold either way.
    Nothing may embed or call a model in here.
    """
    lock = f"UPDATE scope SET due_at = 'epoch' WHERE {_where(ref)} RETURNING {_COLUMNS}, retired"
    with rt.db.transaction() as sql:
        if wait_ms is not None:
            sql.execute(f"SET LOCAL lock_timeout = {wait_ms:d}")
        if others:
            if create and isinstance(ref, str):
                sql.execute(_CREATE, name=ref, id=uuid4())
            lock_all(sql, {*others, *sql.column(f"SELECT id FROM scope WHERE {_where(ref)}", ref=ref)})
        row = sql.row(lock, ref=ref)
        if create and isinstance(ref, UUID) and (row is None or row.retired):
            raise NotFound("No scope that takes writes has that id. Name the scope instead.")
        while create and row is None:
            sql.execute(_CREATE, name=ref, id=uuid4())
            row = sql.row(lock, ref=ref)
        yield View(rt, sql, row, now)


def across(
    rt: Runtime,
    ref: ScopeRef,
    work: Callable[[View], T],
    *,
    create: bool = False,
    include: Sequence[str] = (),
) -> T:
    """`locked`, for work that may find that it needs other scopes too.

    If one of them is busy, the work is rolled back and done again, with all of them locked in order first.
    """
    others: set[UUID] = set()
    while True:
        try:
            with locked(rt, ref, create=create, others=others) as tx:
                tx.included = include
                return work(tx)
        except Contended as contended:
            if others.issuperset(contended.ids):  # Its row is missing, as in the middle of a restore.
                raise
            others.update(contended.ids)


def lock_all(sql: Sql, ids: Collection[UUID]) -> None:
    """Lock several scopes, in one order so that two callers cannot deadlock, without making them due."""
    sql.execute("SELECT FROM scope WHERE id = ANY(%(ids)s) ORDER BY id FOR NO KEY UPDATE", ids=list(ids))


def names(rt: Runtime, after: str = "", prefix: str = "") -> Iterator[str]:
    """The scopes in order of name, without those that `retract_all` is emptying."""
    while True:
        with rt.db.connect() as sql:
            page = sql.column(
                """SELECT n.name FROM scope_name n JOIN scope s ON s.id = n.scope_id
                   WHERE n.name > %(after)s AND n.name BETWEEN %(prefix)s AND %(prefix)s || chr(1114111)
                     AND (s.hidden_upto = 0 OR s.last_seq > s.hidden_upto)
                   ORDER BY n.name LIMIT %(page)s""",
                after=after,
                prefix=prefix,
                page=_PAGE,
            )
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1]


def set_policy(rt: Runtime, ref: ScopeRef, overrides: dict[str, Any]) -> Policy:
    """Lay `overrides` over the scope's earlier ones. None takes one back."""
    with locked(rt, ref, create=True) as tx:
        unknown = {name: value for name, value in overrides.items() if name not in Policy.model_fields}
        wanted = {name: value for name, value in (tx.overrides | overrides).items() if value is not None}
        stored = validated(Policy, wanted | unknown).model_dump(mode="json", exclude_unset=True)
        tx.execute("UPDATE scope SET policy = %(policy)s WHERE id = %(scope)s", policy=Jsonb(stored))
        return rt.policies.resolve(tx.name, stored)
