"""An import. The whole file is checked before any of it is written, so a bad row leaves nothing behind."""

from contextlib import suppress
from pathlib import Path

from ebbtide.client.scope import Scope, opened
from ebbtide.client.session import Session
from ebbtide.core.memories import write
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.draft import Draft
from ebbtide.errors import InvalidInput, Refused
from ebbtide.transfer import files, formats, reading, reinstating
from ebbtide.transfer.report import Progress, Report, batches
from ebbtide.transfer.rows import BadRow, Options, at_line


def run(scope: Scope, path: Path, options: Options, *, dry_run: bool, progress: Progress) -> Report:
    session, ref = opened(scope)
    with files.opened(path, options) as source:
        try:
            format = formats.recognise(source, options)
            if options.user_id is not None and format not in ("mem0", "chat", "claude"):
                raise InvalidInput(
                    "--user-id picks a user from a mem0 dump or a transcript. This is neither."
                )
            job = (
                reinstating.Job(session, ref, source)
                if format == "ebbtide"
                else _Job(session, ref, source, format, options)
            )
            report = job.check(progress)
        except BadRow as error:
            place = f"In {source.member}: " if source.member else ""
            raise InvalidInput(f"{place}{error} Nothing was written.") from None
        return report if dry_run else job.write(progress)


class _Job:
    def __init__(
        self, session: Session, ref: ScopeRef, source: files.Source, format: formats.Format, options: Options
    ) -> None:
        self._session, self._ref, self._source, self._format = session, ref, source, format
        self._options = options
        self._checked = Report(format)

    def check(self, progress: Progress) -> Report:
        report, own_keys = self._checked, set[str | None]()
        for batch in batches(reading.items(self._source, self._format, self._options, report)):
            with self._session.reading(self._ref) as view:
                for draft in _new(view, self._ref, batch, report):
                    # A row may repeat another's key, and then only the first is written.
                    is_new = draft.idempotency_key not in own_keys
                    report.existing += not is_new
                    report.created += is_new
                    report.undated += is_new and draft.at is None
                    own_keys.add(draft.idempotency_key)
            progress(_done(report), None)
        return report

    def write(self, progress: Progress) -> Report:
        # Taking the lock would create the scope, and bring back a name that `retract_all` erased.
        if not self._checked.created:
            return self._checked
        report = Report(self._format, undated=self._checked.undated)
        for batch in batches(reading.items(self._source, self._format, self._options, report)):
            with self._session.changing(self._ref, create=True) as tx:
                drafts = _new(tx, self._ref, batch, report)
                outcomes = [written.outcome for written in write.write(tx, drafts)]
            report.created += outcomes.count("created")
            report.existing += outcomes.count("existing")
            progress(_done(report), _done(self._checked))
        return report


def _new(view: View, ref: ScopeRef, batch: list[reading.Item], report: Report) -> list[Draft]:
    """The drafts that are still to be written. The others are counted."""
    # Keys are bound to the scope's name, which a scope that was erased whole no longer has.
    view.name = ref if isinstance(ref, str) else view.name
    keys = write.Keys(view, [each for item in batch for each in (item.draft, item.former) if each])
    drafts = []
    for item in batch:
        draft = item.draft
        with at_line(item.line):
            earlier = _earlier(keys, item)
            if earlier and earlier.outcome == "existing":
                report.existing += 1
            elif earlier or _rests_on_erased(view, draft):
                report.erased += 1
            else:
                if draft.supersedes:
                    write.require_sources(view, draft.supersedes, "memory to supersede")
                drafts.append(draft)
    return drafts


def _earlier(keys: write.Keys, item: reading.Item) -> write.Written | None:
    # A row's own `idempotency_key` is the same in both readings, and may hold either's text.
    with suppress(Refused):
        if item.former and (found := keys.earlier(item.former)):
            return found
    return keys.earlier(item.draft)


def _rests_on_erased(view: View, draft: Draft) -> bool:
    try:
        if draft.sources:
            write.require_sources(view, draft.sources)
    except Refused:
        return True
    return False


def _done(report: Report) -> int:
    return report.created + report.existing + report.erased
