"""Rows from a Markdown file of notes, such as CLAUDE.md: one for each list item, paragraph or table row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from textwrap import dedent
from typing import TextIO

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ebbtide.errors import InvalidInput
from ebbtide.transfer.rows import Fields, Options, Row, require_decoded

MAX_CHARS = 1_000_000
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:).*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_DATE = re.compile(r"\d{4}-\d\d-\d\d\b")
# A title that names the file says nothing about the notes under it.
_FILE_TITLE = re.compile(r"\S+\.md|memory|memories|notes", re.IGNORECASE)
_INCLUDE = re.compile(r"@\S*[./]\S+")
_LISTS = ("bullet_list", "ordered_list")
_CODE = ("fence", "code_block")


@dataclass
class _Note:
    line: int
    text: str
    headings: list[str]


def read(file: TextIO, options: Options) -> Iterator[Row]:
    text = file.read(MAX_CHARS + 1)
    if len(text) > MAX_CHARS:
        raise InvalidInput(f"A Markdown file may have up to {MAX_CHARS:,} characters. Split it.")
    require_decoded(text, 1)
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    for note in _notes(text):
        if note.text and not _INCLUDE.fullmatch(note.text):
            yield Row(note.line, _fields(note))


def _fields(note: _Note) -> Fields:
    """The headings are part of the text: "Push to main" means the opposite under "Never"."""
    dates = [found[0] for heading in note.headings if (found := _DATE.match(heading))]
    section = " > ".join(each for each in note.headings if not _DATE.fullmatch(each))
    return {
        "text": f"{section}: {note.text}" if section else note.text,
        "section": section,
        "at": dates[-1] if dates else None,
        # Undated notes all hold at once, so none is a change to the one above it.
        "detect": bool(dates),
    }


def _notes(text: str) -> list[_Note]:
    lines = text.split("\n")
    tokens = MarkdownIt("commonmark").enable("table").disable("inline").parse(text)
    blocks = SyntaxTreeNode(tokens).children
    notes: list[_Note] = []
    headings: dict[str, str] = {}
    for before, block in pairwise([None, *blocks]):
        assert block is not None
        if block.type == "heading":
            headings = {tag: title for tag, title in headings.items() if tag < block.tag}
            title = block.children[0].content.strip(" :*_")
            if title and not (block.tag == "h1" and _FILE_TITLE.fullmatch(title)):
                headings[block.tag] = title
            continue
        above = list(headings.values())
        intro = notes[-1] if before and before.type == "paragraph" else None
        if intro and block.type in _CODE:
            intro.text += "\n" + _source(block, lines)
            continue
        if intro and block.type in (*_LISTS, "table") and _introduces(intro.text):
            above.append(notes.pop().text.strip(" :*_"))
        notes += [_Note(_span(part)[0] + 1, words, above) for part, words in _parts(block, lines)]
    return notes


def _introduces(paragraph: str) -> bool:
    return paragraph.rstrip("*_").endswith(":") or bool(re.fullmatch(r"\*\*[^*\n]+\*\*", paragraph))


def _parts(block: SyntaxTreeNode, lines: list[str]) -> Iterator[tuple[SyntaxTreeNode, str]]:
    if block.type in _LISTS:
        for item in block.children:
            marker = item.info + item.markup
            first, *rest = lines[slice(*_span(item))]
            yield item, dedent("\n".join([first.replace(marker, " " * len(marker), 1), *rest])).strip()
    elif block.type == "table":
        header, *rows = (row for part in block.children for row in part.children)
        for row in rows:
            cells = zip(_cells(header), _cells(row), strict=False)
            yield row, "; ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell)
    elif block.type == "html_block":
        yield block, _COMMENT.sub("", block.content).strip()
    elif block.type != "hr":
        yield block, _source(block, lines)


def _cells(row: SyntaxTreeNode) -> list[str]:
    return [cell.children[0].content for cell in row.children]


def _source(block: SyntaxTreeNode, lines: list[str]) -> str:
    return dedent("\n".join(lines[slice(*_span(block))])).strip()


def _span(block: SyntaxTreeNode) -> tuple[int, int]:
    assert block.map is not None
    return block.map
