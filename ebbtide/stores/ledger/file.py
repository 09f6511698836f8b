"""The ledger as one file. A position is a count of bytes."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from uuid import UUID

from ebbtide.errors import ConfigurationError
from ebbtide.stores.ledger.base import Head, Ledger
from ebbtide.stores.ledger.entries import (
    HEADER_START,
    MAX_HEADER_BYTES,
    Entry,
    id_in,
    line_of,
    new_header,
    parse,
)


class FileLedger(Ledger):
    def __init__(self, path: Path, named_by: str = "EBBTIDE_LEDGER_FILE") -> None:
        self.path, self.place, self._named_by = path, str(path), named_by
        self._seen: tuple[tuple[int, int, int], UUID | None] | None = None

    def append(self, *entries: Entry) -> UUID:
        with self._translated():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                known = self._identity(file)
                if known is None:
                    file.truncate(0)
                    opening = new_header()
                else:  # End whatever a crash left half written.
                    file.seek(-1, os.SEEK_END)
                    opening = b"" if file.read(1) == b"\n" else b"\n"
                file.write(opening + b"".join(map(line_of, entries)))
                file.flush()
                os.fsync(file.fileno())
            if known is None:
                folder = os.open(self.path.parent, os.O_RDONLY)
                os.fsync(folder)
                os.close(folder)
        ledger_id = known or id_in(opening)
        assert ledger_id is not None
        return ledger_id

    def head(self) -> Head:
        """It costs one `stat` while the file is unchanged."""
        with self._translated():
            try:
                stat = self.path.stat()
            except FileNotFoundError:
                return None, 0
            version, seen = (stat.st_ino, stat.st_size, stat.st_mtime_ns), self._seen
            if seen is None or seen[0] != version:
                with self.path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH)
                    self._seen = seen = version, self._identity(file)
        return seen[1], stat.st_size

    def read(self, position: int = 0) -> Iterator[tuple[Entry | None, int]]:
        """A crash can tear a line, and its writer then repeats it."""
        with self._translated(), self.path.open("rb") as file:
            file.seek(position)
            while True:
                fcntl.flock(file, fcntl.LOCK_SH)
                line = file.readline()
                fcntl.flock(file, fcntl.LOCK_UN)
                if not line:
                    return
                if line.strip() and not line.startswith(HEADER_START):
                    yield parse(line), file.tell()

    def check_writable(self) -> None:
        with self._translated():
            nearest = next(each for each in (self.path, *self.path.parents) if each.exists())
            if nearest == self.path:
                with self.path.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX)
            elif not os.access(nearest, os.W_OK | os.X_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))

    def _identity(self, file: IO[bytes]) -> UUID | None:
        """None for a file that is empty, or whose first line a crash cut short."""
        file.seek(0)
        line = file.readline(MAX_HEADER_BYTES)
        if not line.endswith(b"\n") and HEADER_START.startswith(line[: len(HEADER_START)]):
            return None
        if (found := id_in(line)) is None:
            raise ConfigurationError(f"{self.path} is not an erasure ledger. Check {self._named_by}.")
        return found

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConfigurationError(
                f"Cannot use the erasure ledger {self.path}: {error.strerror}. Check {self._named_by}."
            ) from None
