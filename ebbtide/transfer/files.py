"""Opening a file for an import, which reads it twice: once to check it, and once to write it."""

import codecs
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO

from ebbtide.errors import InvalidInput
from ebbtide.transfer import csv_rows, json_rows
from ebbtide.transfer.rows import Options, Row

_SNIFF_CHARS = 65_536


class Source:
    def __init__(self, file: IO[bytes], options: Options) -> None:
        self._options = options
        try:
            # The "-sig" codec also drops the byte order mark that Windows programs write.
            encoding = "utf-8-sig" if codecs.lookup(options.encoding).name == "utf-8" else options.encoding
            self._text = TextIOWrapper(file, encoding, errors="surrogateescape")
        except LookupError:
            raise InvalidInput("--encoding names no text encoding. Try utf-8, utf-16 or cp1252.") from None
        with self._decoding():
            start = self._text.read(_SNIFF_CHARS).lstrip()
        if not start:
            raise InvalidInput("The file is empty.")
        self.is_json = start[0] in "{["

    def rows(self) -> Iterator[Row]:
        """Every row, from the start."""
        self._text.seek(0)
        read: Callable[..., Iterator[Row]] = json_rows.read if self.is_json else csv_rows.read
        with self._decoding():
            yield from read(self._text, self._options)

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InvalidInput("The file is not in the encoding that --encoding names.") from None


@contextmanager
def opened(path: Path, options: Options) -> Iterator[Source]:
    """`-` is standard input. What cannot be read twice goes through a temporary file that has no name."""
    with ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            if not file.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(file, copy)
                file = copy
            file.seek(0)
        except OSError as error:
            raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None
        yield Source(file, options)
