"""What a ledger can do, in a file or in a bucket."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from uuid import UUID

from ebbtide.stores.ledger.entries import Entry

# A ledger's id, which it lacks until its first entry, and the position after its last entry.
Head = tuple[UUID | None, int]

LOOK_EVERY_S = 30


class LastLook:
    """What a process last learned of a ledger that is too far away to ask at every call."""

    def __init__(self) -> None:
        self.head: Head = None, 0
        # The run of the database to which all of that was applied.
        self.database_run: str | None = None
        self._next_at, self._lock = time.monotonic() + LOOK_EVERY_S, threading.Lock()

    def take_turn(self) -> bool:
        """True for one caller in each interval, so that the others do not wait for the ledger."""
        with self._lock:
            due = time.monotonic() >= self._next_at
            if due:
                self._next_at = time.monotonic() + LOOK_EVERY_S
        return due


class Ledger(ABC):
    # Where it is, for messages.
    place: str
    last_look: LastLook | None = None

    @abstractmethod
    def append(self, *entries: Entry) -> UUID:
        """Return the ledger's id, once the entries are stored for good."""

    @abstractmethod
    def head(self) -> Head: ...

    @abstractmethod
    def read(self, position: int = 0) -> Iterator[tuple[Entry | None, int]]:
        """Each entry from `position` on, with the position after it. None stands for one that cannot be read."""

    @abstractmethod
    def check_writable(self) -> None:
        """Raise what `append` would, and add no entry."""

    def entries(self) -> Iterator[Entry]:
        """All that can be read."""
        if self.head()[0]:
            yield from (entry for entry, _ in self.read() if entry)
