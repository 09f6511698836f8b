"""The stores that the parts measure, made when first asked for and kept in one folder.

The seed is ten scopes, and ten short ones, that Ebbtide's client really wrote and its worker indexed. Every
other store holds copies of those (cloning.py, peers.py), so no text is embedded again for a fill. Each size
is an installation of its own, so that two sizes can take turns.
"""

import json
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.speed import cloning, peers, pgvector
from benchmarks.speed.installation import Installation, Served
from benchmarks.speed.systems import Ebbtide, System
from benchmarks.speed.texts import Texts
from ebbtide.settings import Settings
from ebbtide.stores.embedder import open_embedder

SEED_SCOPES = 10
# Postgres's tables and log, and the vector service's files, with room to spare.
_DISK_BYTES_A_MEMORY = 8_000
_SHAPE = ("scope_size", "million", "visits", "sizes")


def note(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {text}", file=sys.stderr, flush=True)


class Stores:
    def __init__(self, home: Path, options: Namespace) -> None:
        self.home, self.options, self.settings = home, options, Settings.load()
        self.small, self.large = options.sizes
        self.sizes = {"small": [self.small], "large": [self.large]}.get(options.only, options.sizes)
        self.embedder = open_embedder(self.settings.embedder, None, self.settings)
        self.server = pgvector.Server(home / "pgvector", self.settings.downloads)
        # One write lane, so that the import embeds on one thread, as the bare embedding does.
        self.seed = Installation(home / "seed", EBBTIDE_WRITE_LANES="1")
        self.filling_s = 0.0
        self._cleanup = ExitStack()
        texts, size = Texts(), options.scope_size
        self.seed_texts = {f"full-{number}": texts.memories(size) for number in range(SEED_SCOPES)}
        short_size = -(-(options.million - self.large) // (options.visits - self.large // size))
        self.short_texts = {f"short-{number}": texts.memories(short_size) for number in range(SEED_SCOPES)}
        self._stored = self.seed_texts | self.short_texts

    def claim_home(self) -> int:
        """Refuse a folder that was filled for other sizes. Gives the number of this run in it."""
        record, shape = self.home / "runs.json", {name: getattr(self.options, name) for name in _SHAPE}
        earlier = json.loads(record.read_text()) if record.exists() else {"shape": shape, "runs": 0}
        if earlier["shape"] != shape:
            raise SystemExit(
                f"{self.home} was filled for {earlier['shape']}. Give those sizes, or another --home."
            )
        record.write_text(json.dumps(earlier | {"runs": earlier["runs"] + 1}))
        # Another seed in each run, so that a kept store meets no write or query twice.
        self.texts = Texts(
            1_000 + earlier["runs"], taken=[each for some in self._stored.values() for each in some]
        )
        return earlier["runs"] + 1

    def scopes(self, size: int) -> list[str]:
        """The scopes of full size. The largest store has as many as the next, and the rest in short ones."""
        return [f"user-{number}" for number in range(min(size, self.large) // self.options.scope_size)]

    def models(self, size: int) -> dict[str, str]:
        full = {name: f"full-{at % SEED_SCOPES}" for at, name in enumerate(self.scopes(size))}
        others = range(self.options.visits - len(full) if size > self.large else 0)
        return full | {f"visitor-{at}": f"short-{at % SEED_SCOPES}" for at in others}

    def query(self, scope: str) -> str:
        return self.texts.query(self._stored[self._all_models[scope]])

    def make_seed(self, load: Callable[[Ebbtide], object] | None = None) -> None:
        """`load` writes `seed_texts`, for a part that times it."""
        self._mark("seed").unlink(missing_ok=True)
        self.seed.remove()
        self.seed.up()
        with self.seed.client(write_lanes=1) as client:
            ours = Ebbtide(client)
            ours.load(self.short_texts)
            self.seed.wait_until_idle()
            load(ours) if load else ours.load(self.seed_texts)
        self.seed.stack.down()
        self._mark("seed").touch()

    def installation(self, size: int) -> Installation:
        installation = self._installation(size)
        with self._unless_filled(f"ebbtide-{size}") as empty:
            if empty:
                self.require_room(size)
                with self._seed_open():
                    cloning.fill(installation, self.seed, self.models(size))
        installation.up()
        installation.wait_until_idle()
        return installation

    def require_room(self, size: int) -> None:
        needed, free = size * _DISK_BYTES_A_MEMORY, shutil.disk_usage(self.home).free
        if free < needed and not self._mark(f"ebbtide-{size}").exists():
            raise SystemExit(
                f"{size:,} memories need {needed / 1e9:.0f} GB, and {self.home} has {free / 1e9:.0f}."
            )

    def ours(
        self, installation: Installation, name: str = "Ebbtide", include=(), **settings: object
    ) -> Served:
        client = self._cleanup.enter_context(installation.client(**settings))
        return Served(installation, client, name, include=include)

    def plain(self, installation: Installation, name: str = "Ebbtide, plain path") -> Served:
        return self.ours(installation, name, recall_cache_mb=0)

    def graphs(self, size: int) -> list[peers.LangGraph]:
        self.server.up()
        with self._unless_filled(f"langgraph-{size}") as empty:
            if empty:
                peers.LangGraph.fill(self.server, f"of_{size}", self._peer_rows(size), self.embedder)
        made = (peers.LangGraph(self.server, f"of_{size}", each, self.embedder) for each in peers.VARIANTS)
        return [self._cleanup.enter_context(closing(each)) for each in made]

    def peers(self, size: int) -> list[System]:
        graphs = self.graphs(size)
        if self.options.no_mem0:
            return graphs
        with self._unless_filled(f"mem0-{size}") as empty:
            if empty:
                self.server.create(f"of_{size}_mem0")
            mem0 = peers.Mem0(
                self.server, f"of_{size}", self.embedder, self.home / "mem0", self.settings.downloads
            )
            self._cleanup.callback(mem0.close)
            if empty:
                lemmas = mem0.lemmas(list(self._vectors), self.home / "lemmas.json")
                with self.server.sql(f"of_{size}_mem0") as sql:
                    mem0.fill(sql, self._peer_rows(size), lemmas)
        return [*graphs, mem0]

    def close_clients(self) -> None:
        self._cleanup.close()

    def forget_fills(self) -> None:
        for mark in self.home.glob("*-*.filled"):
            mark.unlink()

    def stop_million(self) -> None:
        self._installation(self.options.million).stack.down()

    def stop(self) -> None:
        for record in self.home.glob("*/stack.json"):
            Installation(record.parent).stack.down()
        self.server.down()

    def _installation(self, size: int) -> Installation:
        return Installation(self.home / f"ebbtide-{size}")

    def _mark(self, name: str) -> Path:
        return self.home / f"{name}.filled"

    @contextmanager
    def _unless_filled(self, name: str) -> Iterator[bool]:
        if empty := not self._mark(name).exists():
            note(f"filling {name}")
        started = time.monotonic()
        yield empty
        if empty:
            self._mark(name).touch()
            self.filling_s += time.monotonic() - started
            note(f"filled {name} in {time.monotonic() - started:.0f} s")

    @contextmanager
    def _seed_open(self) -> Iterator[None]:
        if not self._mark("seed").exists():
            self.make_seed()
        self.seed.stack.up(["postgres"])
        try:
            cloning.migrate(self.seed)
            yield
        finally:
            self.seed.stack.down()

    @cached_property
    def _all_models(self) -> dict[str, str]:
        return self.models(self.options.million)

    @cached_property
    def _vectors(self) -> dict[str, np.ndarray]:
        with self._seed_open(), self.seed.sql() as sql:
            rows = sql.execute("SELECT text, vector FROM content JOIN embedding USING (scope_id, seq)")
            stored = {text: np.frombuffer(vector, np.int8) for text, vector in rows}
        return {text: stored[text] for some in self.seed_texts.values() for text in some}

    def _peer_rows(self, size: int) -> "list[peers.Row]":
        noise, rows = np.random.default_rng(7), []
        for at, (scope, model) in enumerate(self.models(size).items()):
            vectors = np.array([self._vectors[text] for text in self._stored[model]], np.float32)
            if at >= SEED_SCOPES:
                vectors += noise.integers(-8, 9, vectors.shape)
            rows += [(scope, text, each) for text, each in zip(self._stored[model], vectors, strict=True)]
        return rows
