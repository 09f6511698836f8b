"""Opening a file for an import, which reads it twice: once to check it, and once to write it."""

import codecs
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Literal, TextIO

from ebbtide.errors import InvalidInput
from ebbtide.transfer import csv_rows, json_rows, markdown_rows
from ebbtide.transfer.rows import Options, Row

Syntax = Literal["json", "csv", "markdown"]

_READERS: dict[Syntax, Callable[[TextIO, Options], Iterator[Row]]] = {
    "json": json_rows.read,
    "csv": csv_rows.read,
    "markdown": markdown_rows.read,
}
_SNIFF_CHARS = 65_536
_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdc")
_ZIP_MARK = b"PK\x03\x04"
# ChatGPT splits a large export into numbered files.
_CONVERSATIONS = re.compile(r"(?:.*/)?(conversations(?:-\d{1,9})?\.json)")


class Source:
    """A text file, or the conversations in a zip. `member` is the file in the zip that is being read."""

    def __init__(self, file: IO[bytes], options: Options, suffix: str = "") -> None:
        self.member: str | None = None
        self._file, self._options = file, options
        self._is_zip = file.read(len(_ZIP_MARK)) == _ZIP_MARK
        self.syntax: Syntax = "json"
        if self._is_zip:
            return
        file.seek(0)
        self._text = self._as_text(file)
        with _decoding():
            start = self._text.read(_SNIFF_CHARS).lstrip()
        if not start:
            raise InvalidInput("The file is empty.")
        if options.format == "markdown" or (options.format is None and suffix.lower() in _MARKDOWN_SUFFIXES):
            self.syntax = "markdown"
        elif start[0] not in "{[":
            self.syntax = "csv"

    def rows(self, syntax: Syntax | None = None) -> Iterator[Row]:
        """Every row, from the start."""
        with _decoding():
            if self._is_zip:
                yield from self._zipped_rows()
            else:
                self._text.seek(0)
                yield from _READERS[syntax or self.syntax](self._text, self._options)

    def _zipped_rows(self) -> Iterator[Row]:
        try:
            with zipfile.ZipFile(self._file) as archive:
                members = list(filter(None, map(_CONVERSATIONS.fullmatch, sorted(archive.namelist()))))
                if not members:
                    raise InvalidInput(
                        "This zip has no conversations.json, as ChatGPT's and Claude's exports have. "
                        "Unpack it, or save it as CSV if it is a spreadsheet."
                    )
                for member in members:
                    self.member = member[1]
                    with self._as_text(archive.open(member[0])) as text:
                        yield from json_rows.read(text, self._options)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
            raise InvalidInput(
                "The zip is damaged or has a password. Download it again, or unpack it."
            ) from None

    def _as_text(self, file: IO[bytes]) -> TextIO:
        encoding = self._options.encoding
        try:
            # The "-sig" codec also drops the byte order mark that Windows programs write.
            encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            return TextIOWrapper(file, encoding, errors="surrogateescape")
        except LookupError:
            raise InvalidInput("--encoding names no text encoding. Try utf-8, utf-16 or cp1252.") from None


@contextmanager
def _decoding() -> Iterator[None]:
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
        yield Source(file, options, path.suffix)
