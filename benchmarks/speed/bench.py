"""What the measures of alone.py work on: a running stack, its client, and the texts that it holds."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

import psycopg

import ebbtide
from benchmarks.speed.systems import Ebbtide
from benchmarks.speed.texts import Texts
from ebbtide.local.stack import Stack


@dataclass
class Bench:
    stack: Stack
    client: ebbtide.Client
    texts: Texts = field(default_factory=Texts)
    stored: dict[str, list[str]] = field(default_factory=dict)
    chance: random.Random = field(default_factory=lambda: random.Random(7))

    @property
    def ours(self) -> Ebbtide:
        return Ebbtide(self.client)

    def plan(self, sizes: dict[str, int]) -> dict[str, list[str]]:
        made = {scope: self.texts.memories(size) for scope, size in sizes.items()}
        self.stored |= made
        return made

    def searches(
        self, system, scopes: list[str], found: list[int] | None = None
    ) -> Callable[[], Callable[[], object]]:
        def make() -> Callable[[], object]:
            scope = self.chance.choice(scopes)
            query = self.texts.query(self.stored[scope])
            return lambda: (found if found is not None else []).append(system.search(scope, query))

        return make

    def sql(self) -> psycopg.Connection:
        return psycopg.connect(
            self.stack.connection()["postgres_url"], autocommit=True, options="-c search_path=ebbtide"
        )

    def tidy(self) -> None:
        """What autovacuum would do a minute later."""
        with self.sql() as sql:
            sql.execute("VACUUM ANALYZE")
