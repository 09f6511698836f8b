"""The ledger as objects in a bucket: a header, then one object for each append. A position is a count of those.

No object is ever changed. A writer takes the next number with a conditional write, so there is one order.
"""

import random
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

from ebbtide.errors import ConfigurationError, Unavailable
from ebbtide.stores.ledger import s3
from ebbtide.stores.ledger.base import Head, LastLook, Ledger
from ebbtide.stores.ledger.entries import MAX_HEADER_BYTES, Entry, id_in, line_of, new_header, parse

# S3 lists in ascending order alone. The header sorts first and the entries count down,
# so that one request for two names gives the ledger's id and its end.
_HEADER = "0-header.jsonl"
_TOP = 999_999_999_999
_ENTRY = re.compile(r"1-(\d{12})\.jsonl")

_READ_AHEAD = 4 * s3.CONNECTIONS
_CONTENTION_PATIENCE_S = 30


class BucketLedger(Ledger):
    last_look: LastLook

    def __init__(self, folder: s3.Folder) -> None:
        self._folder, self.place = folder, folder.url
        self.last_look = LastLook()
        self._header: tuple[str, UUID] | None = None
        self._known_writable = False

    def append(self, *entries: Entry) -> UUID:
        body, deadline = b"".join(map(line_of, entries)), time.monotonic() + _CONTENTION_PATIENCE_S
        while time.monotonic() < deadline:
            ledger_id, size = self.head()
            if ledger_id is None or not self._known_writable:
                self.check_writable()
            elif self._folder.create(_name(size + 1), body):
                self.last_look.head = ledger_id, size + 1
                return ledger_id
            else:  # Or this very write succeeded and its answer was lost. An entry can be replayed twice.
                time.sleep(random.uniform(0, 0.05))
        raise Unavailable("Object storage", "Other writers kept taking the ledger's next entry.")

    def head(self) -> Head:
        """It costs one request."""
        found: Head = None, 0
        if listed := self._folder.first(2):
            (first, etag), *rest = listed
            newest = rest and _ENTRY.fullmatch(rest[0][0])
            if first != _HEADER or (rest and not newest):
                raise self._foreign()
            found = self._identity(etag), _TOP - int(newest[1]) if newest else 0
        self.last_look.head = found
        return found

    def read(self, position: int = 0) -> Iterator[tuple[Entry | None, int]]:
        """An object that someone has deleted cannot be read."""
        size = self.head()[1]
        with ThreadPoolExecutor(s3.CONNECTIONS) as pool:
            for start in range(position + 1, size + 1, _READ_AHEAD):
                numbers = range(start, min(start + _READ_AHEAD, size + 1))
                for number, body in zip(
                    numbers, pool.map(self._folder.get, map(_name, numbers)), strict=True
                ):
                    for line in body.splitlines() if body else [b""]:
                        yield parse(line), number

    def check_writable(self) -> None:
        """Write the header, if there is none, and then again. A server that takes it twice would lose entries."""
        if self.head()[0] is None:
            self._folder.create(_HEADER, new_header())
        header = self._folder.get(_HEADER)
        if header is None:
            raise Unavailable("Object storage", "The ledger's header is still being written.")
        if self._folder.create(_HEADER, header):
            raise s3.unconditional()
        self._known_writable = True

    def _identity(self, etag: str) -> UUID:
        header = self._header
        if header is None or header[0] != etag:
            if (found := id_in(self._folder.get(_HEADER, MAX_HEADER_BYTES) or b"")) is None:
                raise self._foreign()
            header = self._header = etag, found
        return header[1]

    def _foreign(self) -> ConfigurationError:
        return ConfigurationError(
            f"What is under {self.place} is not an erasure ledger. Give EBBTIDE_LEDGER_URL a prefix of its own."
        )


def _name(number: int) -> str:
    return f"1-{_TOP - number:012}.jsonl"
