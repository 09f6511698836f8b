"""What every measure works on: a running stack, its client, and the texts that it holds."""

import random
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import psutil
import psycopg

import ebbtide
from benchmarks.speed.systems import Ebbtide
from benchmarks.speed.texts import Texts
from ebbtide.local.stack import Stack

_CLIENT = """
import ebbtide, psutil, sys
with ebbtide.Client() as client:
    for number in range(200):
        memory = client.scope(sys.argv[1 + number % (len(sys.argv) - 1)])
        memory.recall(f"Anything on delivery number {number}?")
    memory.retract(memory.remember("A passing note", kind="episodic")).wait()
    print(psutil.Process().memory_info().rss)
"""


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
        """What autovacuum would do a minute later. LangGraph's database gets the same."""
        with self.sql() as sql:
            sql.execute("VACUUM ANALYZE")

    def memory_mb(self, scopes: list[str]) -> dict[str, int]:
        client = subprocess.run([sys.executable, "-c", _CLIENT, *scopes], check=True, stdout=subprocess.PIPE)
        services = {
            name: psutil.Process(each.pid).memory_info().rss for name, each in self.stack.status().items()
        }
        sizes = {
            "worker": services["worker"],
            "client": int(client.stdout),
            "vector_service": services["qdrant"],
        }
        return {name: size // 10**6 for name, size in sizes.items()}
