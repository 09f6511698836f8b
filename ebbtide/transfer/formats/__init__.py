"""Which format a file has, and what its rows say as entries."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Literal

from ebbtide.transfer import archive
from ebbtide.transfer.files import Source
from ebbtide.transfer.formats import chat, chatgpt, claude, graph, mem0
from ebbtide.transfer.rows import Entry, Options, Row, by_name

Format = Literal["jsonl", "csv", "markdown", "mem0", "mcp-memory", "chat", "chatgpt", "claude", "ebbtide"]

_SAMPLED_ROWS = 200


def recognise(source: Source, options: Options) -> Format:
    if source.syntax == "markdown":
        return "markdown"
    is_json, rows = source.syntax == "json", source.rows()
    plain: Format = "jsonl" if is_json else "csv"
    first = next(rows, None)
    if first is None:
        return plain
    fields = by_name(first.fields)
    if is_json and fields.get("format") == archive.FORMAT:
        return "ebbtide"
    if options.format is not None:
        return "chat" if options.format == "chat" else plain
    if fields.keys().isdisjoint(("text", *options.text_fields[:1])):
        if isinstance(fields.get("mapping"), dict):
            return "chatgpt"
        if isinstance(fields.get("chat_messages"), list):
            return "claude"
        if is_json and graph.matches(first):
            return "mcp-memory"
    if "memory" in fields and "text" not in fields and ("user_id" in fields or (is_json and "id" in fields)):
        return "mem0"
    return "chat" if chat.matches(chain([first], islice(rows, _SAMPLED_ROWS)), options) else plain


def translator(format: Format, options: Options) -> Callable[[Row], Iterable[Entry]]:
    """For one reading of one file. A row may hold no memory, or several."""
    match format:
        case "mem0":
            return mem0.Dump(options).entries
        case "mcp-memory":
            return graph.entries
        case "chat":
            return chat.Transcript(options).entries
        case "chatgpt":
            return chat.Conversations(options, chatgpt.messages).entries
        case "claude":
            return chat.Conversations(options, claude.messages).entries
    return _plain


def _plain(row: Row) -> Iterator[Entry]:
    yield Entry(row.fields)
