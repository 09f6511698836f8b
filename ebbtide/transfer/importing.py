"""An import. The whole file is checked before any of it is written, so a bad row leaves nothing behind."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ebbtide.client.scope import Scope, opened
from ebbtide.client.session import Session
from ebbtide.core.memories import write
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.draft import Draft
from ebbtide.errors import InvalidInput, Refused
from ebbtide.transfer import files, formats, reinstating
from ebbtide.transfer.drafts import Drafter
from ebbtide.transfer.report import Progress, Report, batches
from ebbtide.transfer.rows import BadRow, Options, at_line


def run(scope: Scope, path: Path, options: Options, *, dry_run: bool, progress: Progress) -> Report:
    session, ref = opened(scope)
    with files.opened(path, options) as source:
        try:
            first = next(source.rows(), None)
            if first is None:
                return Report("jsonl" if source.is_json else "csv")
            format = formats.recognise(first, source.is_json, options)
            if options.user_id is not None and format != "mem0":
                raise InvalidInput("--user-id picks a user from a mem0 dump, and this file is not one.")
            job = (
                reinstating.Job(session, ref, source)
                if format == "ebbtide"
                else _Job(session, ref, source, format, options)
            )
            report = job.check(progress)
        except BadRow as error:
            raise InvalidInput(f"{error} Nothing was written.") from None
        return report if dry_run else job.write(progress)


class _Job:
    def __init__(
        self, session: Session, ref: ScopeRef, source: files.Source, format: formats.Format, options: Options
    ) -> None:
        self._session, self._ref, self._source, self._format = session, ref, source, format
        self._options = replace(options, kind=options.kind or "episodic") if format == "chat" else options
        self._checked = Report(format)

    def check(self, progress: Progress) -> Report:
        report, own_keys = self._checked, set[str | None]()
        for batch in batches(self._drafts(report)):
            with self._session.reading(self._ref) as view:
                for draft in _new(view, self._ref, batch, report):
                    # A row may repeat another's key, and then only the first is written.
                    report.existing += draft.idempotency_key in own_keys
                    report.created += draft.idempotency_key not in own_keys
                    own_keys.add(draft.idempotency_key)
            progress(_done(report), None)
        return report

    def write(self, progress: Progress) -> Report:
        # Taking the lock would create the scope, and bring back a name that `retract_all` erased.
        if not self._checked.created:
            return self._checked
        report = Report(self._format)
        for batch in batches(self._drafts(report)):
            with self._session.changing(self._ref, create=True) as tx:
                drafts = _new(tx, self._ref, batch, report)
                outcomes = [written.outcome for written in write.write(tx, drafts)]
            report.created += outcomes.count("created")
            report.existing += outcomes.count("existing")
            progress(_done(report), _done(self._checked))
        return report

    def _drafts(self, report: Report) -> Iterator[tuple[int, Draft]]:
        translator = formats.Translator(self._format, self._options)
        drafter = Drafter(self._options, transcript=self._format == "chat")
        for row in self._source.rows():
            with at_line(row.line):
                drafts = [drafter.draft(fields) for fields in translator.fields_of(row)]
            report.skipped += not drafts
            yield from ((row.line, draft) for draft in drafts)
        if self._format in ("jsonl", "csv"):
            report.extra_fields = list(drafter.extras)


def _new(view: View, ref: ScopeRef, batch: list[tuple[int, Draft]], report: Report) -> list[Draft]:
    """The drafts that are still to be written. The others are counted."""
    # Keys are bound to the scope's name, which a scope that was erased whole no longer has.
    view.name = ref if isinstance(ref, str) else view.name
    keys = write.Keys(view, [draft for _, draft in batch])
    drafts = []
    for line, draft in batch:
        with at_line(line):
            earlier = keys.earlier(draft)
            if earlier and earlier.outcome == "existing":
                report.existing += 1
            elif earlier or _rests_on_erased(view, draft):
                report.erased += 1
            else:
                if draft.supersedes:
                    write.require_sources(view, draft.supersedes, "memory to supersede")
                drafts.append(draft)
    return drafts


def _rests_on_erased(view: View, draft: Draft) -> bool:
    try:
        if draft.sources:
            write.require_sources(view, draft.sources)
    except Refused:
        return True
    return False


def _done(report: Report) -> int:
    return report.created + report.existing + report.erased
