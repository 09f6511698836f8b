"""The erasure ledger: a file of erased ids, kept outside the database so that no restore rolls it back.

Line one is `{"format": 1, "ledger": ID}`. Each other line is `{"scope": ID, "reason": CODE, "all": BOOL,
"ids": [...]}`, where `all` marks a page of a `retract_all`.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID, uuid4

from ebbtide.errors import ConfigurationError


@dataclass(frozen=True)
class Erasure:
    scope_id: UUID
    reason: str
    ids: list[UUID]
    whole_scope: bool = False


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen: tuple[tuple[int, int, int], UUID] | None = None

    def append(self, erasure: Erasure) -> None:
        entry = {
            "scope": erasure.scope_id,
            "reason": erasure.reason,
            "all": erasure.whole_scope,
            "ids": erasure.ids,
        }
        lines = [json.dumps(entry, default=str)]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            fresh = os.fstat(file.fileno()).st_size == 0
            # An empty line ends whatever a crash left half written.
            lines.insert(0, json.dumps({"format": 1, "ledger": str(uuid4())}) if fresh else "")
            file.write("\n".join([*lines, ""]).encode())
            file.flush()
            os.fsync(file.fileno())

    def head(self) -> tuple[UUID | None, int]:
        """The ledger's id and its size in bytes. It costs one `stat` while the file is unchanged."""
        try:
            stat = self.path.stat()
        except FileNotFoundError:
            return None, 0
        if stat.st_size == 0:
            return None, 0
        version = (stat.st_ino, stat.st_size, stat.st_mtime_ns)
        if self._seen is None or self._seen[0] != version:
            with self.path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                try:
                    self._seen = version, UUID(json.loads(file.readline())["ledger"])
                except (ValueError, KeyError, TypeError):
                    raise ConfigurationError(f"{self.path} is not an erasure ledger.") from None
        return self._seen[1], stat.st_size

    def read(self, position: int = 0) -> Iterator[tuple[Erasure | None, int]]:
        """Each line from `position` on, with the position after it. None stands for a line with no erasure."""
        with self.path.open("rb") as file:
            file.seek(position)
            while True:
                fcntl.flock(file, fcntl.LOCK_SH)
                line = file.readline()
                fcntl.flock(file, fcntl.LOCK_UN)
                if not line:
                    return
                yield _parse(line), file.tell()


def _parse(line: bytes) -> Erasure | None:
    try:
        entry = json.loads(line)
        return Erasure(
            UUID(entry["scope"]), entry["reason"], [UUID(each) for each in entry["ids"]], entry["all"]
        )
    except (ValueError, KeyError):
        # The header, or a torn line, whose writer never got its acknowledgement and wrote it again.
        return None
