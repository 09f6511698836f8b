"""Import and export."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ebbtide.cli.options import Json, ScopeId, ScopeName, open_scope
from ebbtide.cli.output import as_json, console, note, show_one
from ebbtide.cli.views.words import counted
from ebbtide.domain.records import Kind
from ebbtide.errors import InvalidInput

if TYPE_CHECKING:
    from ebbtide.transfer.archive import Record
    from ebbtide.transfer.report import Progress, Report

_FORMATS = {
    "jsonl": "JSON",
    "csv": "CSV",
    "mem0": "a mem0 dump",
    "mcp-memory": "an MCP memory file",
    "chat": "a chat transcript",
    "chatgpt": "a ChatGPT export",
    "claude": "a Claude export",
    "markdown": "Markdown",
    "ebbtide": "an Ebbtide export",
}
_MAX_IDS_SHOWN = 10


def import_file(
    file: Annotated[
        Path,
        typer.Argument(
            help="JSON Lines, CSV, Markdown, a chat transcript, a mem0 dump, an MCP memory file, "
            "or an export of ChatGPT, Claude or Ebbtide. - is standard input."
        ),
    ],
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and count, and write nothing.")] = False,
    detect: Annotated[bool, typer.Option(help="Look for facts that change others. Slower.")] = True,
    kind: Annotated[Kind | None, typer.Option(help="For the rows that name none.")] = None,
    session: Annotated[str | None, typer.Option(help="For the rows that name none.")] = None,
    text_field: Annotated[str | None, typer.Option(help="The field or column that holds the text.")] = None,
    time_field: Annotated[str | None, typer.Option(help="The field or column that holds the time.")] = None,
    speaker_field: Annotated[
        str | None, typer.Option(help="The field or column that says who spoke.")
    ] = None,
    assistant: Annotated[
        list[str] | None, typer.Option(help="A speaker who is an assistant. May be repeated.")
    ] = None,
    format: Annotated[
        Literal["rows", "chat", "markdown"] | None,
        typer.Option(
            help="Read it as a memory a row, as a transcript or as Markdown, whatever it looks like."
        ),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(help="For times that name none, as in Europe/Paris.")
    ] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="How to read 01/02/2026.")] = None,
    encoding: Annotated[str, typer.Option(help="The file's encoding.")] = "utf-8",
    user_id: Annotated[
        str | None, typer.Option(help="The user to take from a file that has several.")
    ] = None,
    json: Json = False,
) -> None:
    """Read a file into a scope. Running it again makes no duplicates."""
    from ebbtide.transfer import importing
    from ebbtide.transfer.rows import Options

    options = Options(
        kind=kind,
        session=session,
        detect=detect,
        encoding=encoding,
        text_field=text_field,
        timezone=_zone(timezone),
        date_order=date_order,
        user_id=user_id,
        format=format,
        time_field=time_field,
        speaker_field=speaker_field,
        assistants=tuple(assistant or ()),
    )
    with open_scope(scope, scope_id) as memory, _progress_bar() as progress:
        report = importing.run(memory, file, options, dry_run=dry_run, progress=progress)
    show_one(vars(report) | {"dry_run": dry_run}, lambda _: _summary(report, dry_run), json)


def export(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: standard output.")] = None,
    scope: ScopeName = None,
    scope_id: ScopeId = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The same as FILE.")] = None,
    json: Annotated[bool, typer.Option("--json", help="With a file, report in JSON.")] = False,
) -> None:
    """Write a scope as JSON Lines, which `import` restores."""
    from ebbtide.transfer import exporting

    path = output or file
    with open_scope(scope, scope_id) as memory, closing(exporting.records(memory)) as records:
        if path is None or str(path) == "-":
            sys.stdout.buffer.writelines(_lines(records))
            return
        counts = {"memory": 0, "tombstone": 0, "proposal": 0}
        _save(path, _lines(_counting(records, counts)))
    report = {
        "memories": counts["memory"],
        "tombstones": counts["tombstone"],
        "proposals": counts["proposal"],
    }
    show_one(report, lambda _: f"Wrote {counted(counts['memory'], 'memory', 'memories')} to {path}.", json)
    note("No retraction reaches this file. Keep it as you would a backup.")


def _lines(records: "Iterable[Record]") -> Iterator[bytes]:
    for record in records:
        yield as_json({"type": record.type} | record.model_dump(mode="json")).encode() + b"\n"


def _counting(records: "Iterable[Record]", counts: dict[str, int]) -> "Iterator[Record]":
    for record in records:
        counts[record.type] = counts.get(record.type, 0) + 1
        yield record


def _save(path: Path, lines: Iterable[bytes]) -> None:
    """A file is replaced only by a whole export, which its owner alone can read."""
    import tempfile

    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as stream:
                stream.writelines(lines)
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".ebbtide-") as folder:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                draft.writelines(lines)
                draft.flush()
                os.fsync(draft.fileno())
            os.replace(draft.name, target)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None


def _zone(name: str | None) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    try:
        return None if name is None else ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise InvalidInput("--timezone is not known. Give a name such as UTC or Europe/Paris.") from None


@contextmanager
def _progress_bar() -> "Iterator[Progress]":
    from rich import progress

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    out = console(stderr=True)
    with progress.Progress(
        "{task.description}", *columns, console=out, transient=True, disable=not out.is_terminal
    ) as bar:
        task = bar.add_task("Checking", total=None)
        yield lambda done, total: bar.update(
            task, completed=done, total=total, description="Checking" if total is None else "Importing"
        )


def _summary(report: "Report", dry_run: bool) -> str:
    verb = "Would import" if dry_run else "Imported"
    lines = [f"{verb} {counted(report.created, 'memory', 'memories')} from {_FORMATS[report.format]}."]
    others = {
        "Dated now, as they have no time": report.undated,
        "Already there": report.existing,
        "Left out, as retracted or erased, or derived from one that is": report.erased,
        "Rows skipped, as nobody said them, they have expired or they are another user's": report.skipped,
    }
    lines += [f"{label}: {count:,}." for label, count in others.items() if count]
    if report.extra_fields:
        lines.append(f"Kept as metadata: {', '.join(report.extra_fields)}.")
    if ids := report.retracted_elsewhere:
        shown = " ".join(ids[:_MAX_IDS_SHOWN]) + (
            " and more, which --json lists" if ids[_MAX_IDS_SHOWN:] else ""
        )
        lines.append(
            f"Retracted where the export was made, but readable here, so consider `ebbtide retract`: {shown}"
        )
    return "\n".join(lines)
