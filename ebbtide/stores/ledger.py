"""The erasure ledger: a file of ids, kept outside the database so that no restore rolls it back.

It is JSON Lines. The first line names the ledger, and each other is one of the entries below.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import IO, Annotated, Literal, Self
from uuid import UUID, uuid4

from pydantic import Field, TypeAdapter, ValidationError

from ebbtide.domain.retraction import Reason
from ebbtide.errors import ConfigurationError
from ebbtide.settings import Settings

_HEADER_START = b'{"format": 1, "ledger": "'
_MAX_HEADER_BYTES = 1_000


@dataclass(frozen=True)
class Erasure:
    scope_id: UUID
    reason: str
    ids: list[UUID]
    retraction_id: UUID | None = None
    event: Literal["erased"] = "erased"


@dataclass(frozen=True)
class Held:
    """A retraction was asked for: of `ids`, or of all up to `cutoff` that was written by `newest_write`."""

    scope_id: UUID
    retraction_id: UUID
    reason: Reason
    ref: str | None
    undo_until: datetime
    sinks: list[str]
    ids: list[UUID]
    cutoff: int | None
    newest_write: datetime | None
    # For each of `ids` that a strategy wrote again, the erased conclusions in whose place it stands.
    forerunners: dict[UUID, list[UUID]] = field(default_factory=dict)
    event: Literal["held"] = "held"


@dataclass(frozen=True)
class Undone:
    scope_id: UUID
    retraction_id: UUID
    event: Literal["undone"] = "undone"


@dataclass(frozen=True)
class Revoked:
    token_id: UUID
    at: datetime
    event: Literal["revoked"] = "revoked"


Entry = Erasure | Held | Undone | Revoked


@cache
def _codec() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="event")])


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen: tuple[tuple[int, int, int], UUID | None] | None = None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls((settings.ledger_file or settings.home / "ledger.jsonl").expanduser())

    def append(self, entry: Entry) -> None:
        """Return once the entry is on disk."""
        with self._translated():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                fresh = self._identity(file) is None
                if fresh:
                    file.truncate(0)
                    opening = _HEADER_START + f'{uuid4()}"}}\n'.encode()
                else:  # End whatever a crash left half written.
                    file.seek(-1, os.SEEK_END)
                    opening = b"" if file.read(1) == b"\n" else b"\n"
                file.write(opening + _codec().dump_json(entry) + b"\n")
                file.flush()
                os.fsync(file.fileno())
            if fresh:
                folder = os.open(self.path.parent, os.O_RDONLY)
                os.fsync(folder)
                os.close(folder)

    def head(self) -> tuple[UUID | None, int]:
        """The ledger's id and its size in bytes. It costs one `stat` while the file is unchanged."""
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
        """Each entry from `position` on, with the position after it.

        None stands for a line that cannot be read. A crash can tear one, and its writer then repeats it.
        """
        with self._translated(), self.path.open("rb") as file:
            file.seek(position)
            while True:
                fcntl.flock(file, fcntl.LOCK_SH)
                line = file.readline()
                fcntl.flock(file, fcntl.LOCK_UN)
                if not line:
                    return
                if line.strip() and not line.startswith(_HEADER_START):
                    yield _parse(line), file.tell()

    def _identity(self, file: IO[bytes]) -> UUID | None:
        """None for a file that is empty, or whose first line a crash cut short."""
        file.seek(0)
        line = file.readline(_MAX_HEADER_BYTES)
        if not line.endswith(b"\n") and _HEADER_START.startswith(line[: len(_HEADER_START)]):
            return None
        try:
            if line.startswith(_HEADER_START):
                return UUID(json.loads(line)["ledger"])
        except ValueError:
            pass
        raise ConfigurationError(f"{self.path} is not an erasure ledger. Check EBBTIDE_LEDGER_FILE.")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConfigurationError(
                f"Cannot use the erasure ledger {self.path}: {error.strerror}. Check EBBTIDE_LEDGER_FILE."
            ) from None


def _parse(line: bytes) -> Entry | None:
    try:
        return _codec().validate_json(line)
    except ValidationError:
        return None
