"""Importing an export. It adds what the scope lacks, but nothing erased here, nor what came from that."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from uuid import UUID

from psycopg.types.json import Jsonb

from ebbtide.client.session import Session
from ebbtide.core.memories import far_edges
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.retraction import MAX_LISTED
from ebbtide.transfer import archive, files, storing
from ebbtide.transfer.archive import Header, Memory, Node, Proposal, Tombstone
from ebbtide.transfer.identities import ID, Identities
from ebbtide.transfer.report import Progress, Report, batches

Item = Memory | Tombstone | Proposal

# An id that a user wrote into one of these is part of the content, and stays as it is.
_CONTENT = {
    "text",
    "key",
    "session",
    "environment",
    "metadata",
    "change",
    "decided_by",
    "note",
    "speaker",
    "subject",
    "attribute",
    "value",
}
# So does that of a source in another scope.
_UNCHANGED = {*_CONTENT, "far_sources"}


class Job:
    def __init__(self, session: Session, ref: ScopeRef, source: files.Source) -> None:
        self._session, self._ref, self._source = session, ref, source
        self._checked = Report("ebbtide")
        self._policy: dict[str, object] = {}
        self._total = 0
        # Whether all of it is new to this stack. If not, tombstones alone are no reason to create a scope.
        self._foreign = True
        # Those left out, each with its successor, so that a chain can be spliced around them.
        self._barred: dict[UUID, UUID | None] = {}
        # For each tombstone, the retractions that the export has already taken into account.
        self._settled: dict[UUID, set[str]] = {}

    def check(self, progress: Progress) -> Report:
        for batch in batches(self._items()):
            with self._session.reading(self._ref) as view:
                self._admitted(batch, self._identify(view, batch), self._checked)
            self._total += len(batch)
            progress(self._total, None)
        return self._checked

    def write(self, progress: Progress) -> Report:
        report, done = Report("ebbtide"), 0
        with self._session.reading(self._ref) as view:
            earlier_seq = view.last_seq
        if not (self._checked.created or self._checked.existing or self._foreign):
            return self._checked
        if self._policy and earlier_seq == 0:
            with self._session.changing(self._ref, create=True) as tx:
                policy = Jsonb(self._policy | tx.overrides)
                tx.execute("UPDATE scope SET policy = %(policy)s WHERE id = %(scope)s", policy=policy)
        for batch in batches(self._items()):
            self._session.change(self._ref, partial(self._store, batch, earlier_seq, report), create=True)
            done += len(batch)
            progress(done, self._total)
        return report

    def _store(self, batch: Sequence[Item], earlier_seq: int, report: Report, tx: View) -> None:
        # Judged again under the locks, since a retraction may have come after the check.
        tx.lock_too(far_edges.scopes_of(tx, _far_sources(batch)))
        ids = self._identify(tx, batch)
        for item in self._admitted(batch, ids, report):
            storing.store(tx, self._in_local_terms(item, ids), earlier_seq)

    def _items(self) -> Iterator[Item]:
        for record in archive.read(self._source.rows()):
            if isinstance(record, Header):
                self._policy = record.policy
            else:
                yield record

    def _identify(self, view: View, batch: Sequence[Item]) -> Identities:
        view.name = self._ref if isinstance(self._ref, str) else view.name
        mentioned = {
            UUID(each) for item in batch for each in ID.findall(item.model_dump_json(exclude=_UNCHANGED))
        }
        heirs = {self._heir(item) for item in batch if isinstance(item, Node)}
        return Identities(view, mentioned | {each for each in heirs if each}, _far_sources(batch))

    def _admitted(self, batch: Sequence[Item], ids: Identities, report: Report) -> list[Item]:
        admitted: list[Item] = []
        for item in batch:
            if isinstance(item, Proposal):
                if not {item.memory_id, item.other_id} & self._barred.keys():
                    admitted.append(item)
            elif self._admits(item, ids, report):
                admitted.append(item)
        return admitted

    def _admits(self, node: Memory | Tombstone, ids: Identities, report: Report) -> bool:
        row, is_memory = ids.row(node.id), isinstance(node, Memory)
        self._foreign &= ids.here(node.id) == node.id and not (is_memory and ids.is_gone(node.id))
        if isinstance(node, Tombstone):
            self._settled[node.id] = {str(each.detail.get("retraction")) for each in node.events}
        if row and row.readable:
            report.existing += is_memory
            if not is_memory and _was_retracted(node) and len(report.retracted_elsewhere) < MAX_LISTED:
                report.retracted_elsewhere.append(str(row.id))
            return False
        for far in node.far_sources:
            if far.retractions is not None:
                self._settled[far.id] = set(map(str, far.retractions))
        lineage = (node.id, node.copied_from, *node.sources, *_far_sources([node]))
        if any(self._is_barred(each, ids) for each in lineage if each):
            self._barred[node.id] = node.superseded_by
            report.erased += is_memory
            return False
        report.created += is_memory
        return ids.is_free(node.id)

    def _is_barred(self, exported: UUID, ids: Identities) -> bool:
        if exported in self._barred:
            return True
        if exported in self._settled:
            # What outlived it in the export did so by right, unless it has been retracted since.
            return bool(ids.retractions(exported) - self._settled[exported])
        return ids.is_gone(exported)

    def _heir(self, node: Node) -> UUID | None:
        heir = node.superseded_by
        for _ in self._barred:
            if heir not in self._barred:
                break
            heir = self._barred[heir]
        return None if heir in self._barred else heir

    def _in_local_terms(self, item: Item, ids: Identities) -> Item:
        if isinstance(item, Node):
            item = item.model_copy(update={"superseded_by": self._heir(item)})
        elif ids.here(item.memory_id) != item.memory_id:
            item = item.model_copy(update={"id": ids.copy_id(item.id)})
        renamed = json.loads(ids.rewritten(item.model_dump_json(exclude=_UNCHANGED)))
        return item.model_validate(renamed | item.model_dump(include=_UNCHANGED))


def _far_sources(items: Sequence[Item]) -> list[UUID]:
    return [far.id for item in items if isinstance(item, Node) for far in item.far_sources]


def _was_retracted(node: Node) -> bool:
    return any(each.action == "erased" and "retraction" in each.detail for each in node.events)
