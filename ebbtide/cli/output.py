"""Printing. Nothing here reads markup, and no control character of a memory reaches the terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from rich.text import Text

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.table import Table

# Control characters, and those that reorder or break the line around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
PIPE_WIDTH = 160

T = TypeVar("T")


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = max(made.width, PIPE_WIDTH)
    return made


def text(value: object, style: str = "") -> Text:
    """Any value as inert text, with a line break or an escape spelled out."""
    return Text(_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(value)), style)


def lines(value: str, style: str = "") -> Text:
    """The same, with its line breaks kept."""
    return Text("\n").join(text(line, style) for line in value.split("\n"))


def show(*parts: "RenderableType") -> None:
    """Print each part. A line of text is left for the terminal to wrap, so that ids and links stay whole."""
    out = console()
    for part in parts:
        _print(out, part)


def _print(out: "Console", part: "RenderableType") -> None:
    if isinstance(part, str | Text):
        out.print(lines(part) if isinstance(part, str) else part, soft_wrap=True)
        return
    for segments in out.render_lines(part, pad=False):
        line = Text.assemble(*((each.text, each.style or "") for each in segments))
        line.rstrip()  # a table pads its last column
        out.print(line, soft_wrap=True)


def show_one(value: T, render: "Callable[[T], RenderableType]", json: bool) -> None:
    if json:
        show_json(value)
    else:
        show(render(value))


def show_each(items: Iterable[T], render: "Callable[[T], RenderableType]", json: bool, empty: str) -> None:
    """Print the items as they arrive, or say `empty`."""
    if json:
        show_json_array(items)
        return
    out, shown = console(), False
    for item in items:
        _print(out, render(item))
        shown = True
    if not shown:
        note(empty)


def note(message: str) -> None:
    """Progress and hints go to standard error, clear of the result."""
    console(stderr=True).print(lines(message, "dim"), soft_wrap=True)


def complain(message: str) -> None:
    console(stderr=True).print(Text.assemble(("Error: ", "bold red"), lines(message)), soft_wrap=True)


def table(*headings: str) -> "Table":
    """Without headings, a list of labels and values. Give it cells made by `text`."""
    from rich.table import Table

    made = Table(box=None, pad_edge=False, show_header=bool(headings), header_style="dim")
    for heading in headings:
        made.add_column(heading, overflow="fold")
    if not headings:
        made.add_column(style="dim", no_wrap=True)
        made.add_column(overflow="fold")
    return made


def as_json(value: Any, indent: int | None = None) -> str:
    """Dataclasses, pydantic models, times and ids all have a JSON form."""
    from pydantic_core import to_jsonable_python

    written = json.dumps(to_jsonable_python(value), ensure_ascii=False, indent=indent)
    return _UNPRINTABLE.sub(
        lambda found: found[0] if found[0] == "\n" else json.dumps(found[0])[1:-1], written
    )


def show_json(value: Any) -> None:
    print(as_json(value, indent=2))


def show_json_array(items: Iterable[Any]) -> None:
    """One array, written as its items arrive."""
    opening = "["
    for item in items:
        sys.stdout.write(f"{opening}\n  {as_json(item)}")
        opening = ","
    print("[]" if opening == "[" else "\n]")
