"""A file as drafts. This step needs no server."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ebbtide.domain.draft import Draft
from ebbtide.transfer import formats, released
from ebbtide.transfer.drafts import Drafter
from ebbtide.transfer.files import Source
from ebbtide.transfer.report import Report
from ebbtide.transfer.rows import Options, at_line


@dataclass(frozen=True)
class Item:
    """`former` is the draft with the text and key that the last release gave its row, if they differ."""

    line: int
    draft: Draft
    former: Draft | None


def items(source: Source, format: formats.Format, options: Options, report: Report) -> Iterator[Item]:
    if format not in ("jsonl", "csv", "mem0", "chat"):
        options = replace(options, text_field=None, time_field=None, speaker_field=None)
    entries, drafter = formats.translator(format, options), Drafter(options)
    before = released.Reading(source, options)
    for row in source.rows():
        with at_line(row.line):
            drafts = [drafter.draft(entry) for entry in entries(row)]
        stored = before.stored(row)
        report.skipped += not drafts
        for draft in drafts:
            differs = (
                stored
                and len(drafts) == 1
                and stored != released.Stored(draft.text, str(draft.idempotency_key))
            )
            yield Item(row.line, draft, draft.model_copy(update=vars(stored)) if differs else None)
    if format in ("jsonl", "csv"):
        report.extra_fields = list(drafter.extras)
