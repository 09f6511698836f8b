"""Objects from JSON Lines, from an array, or from the list in a wrapping object, each with its line."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, TextIO

from ebbtide.transfer.rows import MAX_ROW_CHARS, BadRow, Options, Row, field_name, require_decoded

MAX_CONVERSATION_CHARS = 100_000_000
_LISTS = ("results", "messages", "memories")
# ChatGPT's and Claude's messages. They branch, so a conversation is one row, however long.
_TREES = ("mapping", "chat_messages")
_SPACE = re.compile(r"[\s\ufeff]*")


def read(file: TextIO, options: Options) -> Iterator[Row]:
    scanner = _Scanner(file)
    while mark := scanner.peek():
        group = scanner.offset + 1 if mark == "[" else 0
        for _ in scanner.items("]") if mark == "[" else [None]:
            yield from _rows(scanner, options, group)


def _rows(scanner: "_Scanner", options: Options, group: int) -> Iterator[Row]:
    """One object: a row, or a wrapper around a list of rows, which may be too large to hold."""
    scanner.require_object()
    line = scanner.line
    try:
        outer, end = scanner.look()
    except BadRow as error:
        yield from _unwrapped(scanner, {}, error)
        return
    has_text = any(field_name(name) in options.text_fields for name in outer)
    if not has_text and any(isinstance(outer.get(name), list) for name in _LISTS):
        yield from _unwrapped(scanner, outer, None)
    else:
        scanner.advance(end)
        yield Row(line, outer, group=group)


def _unwrapped(scanner: "_Scanner", outer: dict[str, Any], as_a_row: BadRow | None) -> Iterator[Row]:
    """`as_a_row` is the error to give if the object turns out to have no list of rows."""
    line, is_conversation = scanner.line, False
    try:
        for _ in scanner.items("}"):
            name = str(scanner.take())
            scanner.expect(":")
            if name in _LISTS and scanner.peek() == "[":
                as_a_row = None
                yield from _listed(scanner, outer, name)
            elif as_a_row and name in _TREES and scanner.peek() in ("[", "{"):
                as_a_row, is_conversation = None, True
                outer[name] = _tree(scanner)
            else:
                outer[name] = scanner.take()
    except BadRow as error:
        raise as_a_row or error from None
    if as_a_row:
        raise as_a_row
    if is_conversation:
        yield Row(line, outer)


def _listed(scanner: "_Scanner", outer: Mapping[str, Any], name: str) -> Iterator[Row]:
    group = scanner.offset + 1
    for _ in scanner.items("]"):
        scanner.require_object()
        yield Row(scanner.line, scanner.take(), outer, name, group)


def _tree(scanner: "_Scanner") -> dict[str, Any] | list[Any]:
    """A list or an object that is larger than the window, read a message at a time."""
    line, start, is_list = scanner.line, scanner.offset, scanner.peek() == "["
    messages: dict[str, Any] = {}
    for _ in scanner.items("]" if is_list else "}"):
        name = str(len(messages) if is_list else scanner.take())
        if not is_list:
            scanner.expect(":")
        messages[name] = scanner.take()
        if scanner.offset - start > MAX_CONVERSATION_CHARS:
            raise BadRow(line, f"a conversation has over {MAX_CONVERSATION_CHARS:,} characters. Remove it.")
    return list(messages.values()) if is_list else messages


class _Scanner:
    """A window on the file that always reaches one whole row ahead."""

    def __init__(self, file: TextIO) -> None:
        self.line, self.offset = 1, 0
        self._file, self._window, self._at, self._ended = file, "", 0, False
        self._decoder = json.JSONDecoder()

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            if not self._ended and len(self._window) - self._at < MAX_ROW_CHARS:
                rest, more = self._window[self._at :], self._file.read(MAX_ROW_CHARS)
                require_decoded(more, self.line + rest.count("\n"))
                self._window, self._at, self._ended = rest + more, 0, len(more) < MAX_ROW_CHARS
            space = _SPACE.match(self._window, self._at)
            if not space or not space[0]:
                return self._window[self._at : self._at + 1]
            self.advance(space.end())

    def advance(self, to: int) -> None:
        self.line += self._window.count("\n", self._at, to)
        self.offset += to - self._at
        self._at = to

    def look(self) -> tuple[Any, int]:
        """The next value and its end, without moving."""
        self.peek()
        try:
            return self._decoder.raw_decode(self._window, self._at)
        except json.JSONDecodeError as error:
            if not self._ended and (error.pos - self._at >= MAX_ROW_CHARS - 8 or "Unterminated" in error.msg):
                raise BadRow(self.line, f"the row has over {MAX_ROW_CHARS:,} characters. Split it.") from None
            line = self.line + self._window.count("\n", self._at, error.pos)
            place = f"column {error.colno}" if line == self.line else f"line {line}"
            cause = error.msg.removesuffix(" at")
            raise BadRow(self.line, f"the row is not valid JSON ({cause} at {place}).") from None
        except (RecursionError, ValueError):
            raise BadRow(
                self.line, "the row is nested too deeply, or has a number that is too long."
            ) from None

    def take(self) -> Any:
        value, end = self.look()
        self.advance(end)
        return value

    def expect(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            cause = f"a `{mark}` is missing" if found else "the file is cut short"
            raise BadRow(self.line, f"this is not valid JSON: {cause}.")
        self.advance(self._at + 1)

    def require_object(self) -> None:
        if self.peek() != "{":
            raise BadRow(self.line, 'each row must be a JSON object, as in {"text": "Likes tea"}.')

    def items(self, closing: str) -> Iterator[None]:
        """Step into an array or object, and pause before each of its items."""
        self.advance(self._at + 1)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.expect(",")
        self.advance(self._at + 1)
