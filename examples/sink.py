"""A sink: the application's own search index of its episodes, which retraction then reaches.

    ebbtide down
    EBBTIDE_EXTENSIONS=examples.sink:extensions ebbtide up
    python -m examples.sink

Run both from the same folder: the worker and the application share `search.db`.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta

import ebbtide


class SearchIndex:
    name = "search-index"

    def __init__(self, path: str) -> None:
        self._path = path

    def add(self, memory: ebbtide.Scope, episode: ebbtide.Memory) -> None:
        """Write, and then look again: a retraction may have come and gone since the episode was read."""
        self.restore("", [episode])
        try:
            memory.get(episode.id)
        except ebbtide.NotFound:
            self.evict("", [episode.id])

    def search(self, word: str) -> list[str]:
        with self._open() as db:
            return [text for (text,) in db.execute("SELECT text FROM episode WHERE instr(text, ?)", [word])]

    def evict(self, scope: str, ids: Sequence[str]) -> None:
        with self._open() as db:
            db.executemany("DELETE FROM episode WHERE id = ?", [(each,) for each in ids])

    def restore(self, scope: str, memories: Sequence[ebbtide.Memory]) -> None:
        """It is offered every memory that came back, and takes those that belong here."""
        rows = [(each.id, each.text) for each in memories if each.kind == "episodic"]
        with self._open() as db:
            db.executemany("INSERT OR REPLACE INTO episode VALUES (?, ?)", rows)

    def verify(self, scope: str, ids: Sequence[str]) -> list[str]:
        with self._open() as db:
            return [
                each for each in ids if db.execute("SELECT 1 FROM episode WHERE id = ?", [each]).fetchone()
            ]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """A connection for each call, since a worker calls from several threads."""
        try:
            with closing(sqlite3.connect(self._path)) as db, db:
                db.execute("PRAGMA secure_delete = on")  # Ebbtide's scrub does not reach a sink's files.
                db.execute("CREATE TABLE IF NOT EXISTS episode (id TEXT PRIMARY KEY, text TEXT)")
                yield db
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise TimeoutError from error  # An outage, which is retried for as long as it lasts.
            raise


index = SearchIndex("search.db")
extensions = ebbtide.Extensions(sinks=[index])


def main(client: ebbtide.Client) -> None:
    memory = client.scope("example:sink")
    episode = memory.remember("Saw Dr Okafor about the migraines", kind="episodic")
    index.add(memory, episode)
    print("indexed:", index.search("migraines"))

    memory.retract(episode, undo_window=timedelta(hours=1)).undo()
    memory.settle()
    print("after an undo:", index.search("migraines"))

    receipt = memory.retract(episode).wait()
    print("after a retraction:", index.search("migraines"))
    print("stores in the receipt:", sorted(receipt.stores))


if __name__ == "__main__":
    with ebbtide.Client() as client:
        main(client)
