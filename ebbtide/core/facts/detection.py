"""The write workflow's step that notices when a memory replaces or repeats another.

Each pair is judged older first by event time, and a memory ends where the earliest claim that replaces it
begins. Neither depends on the order of arrival.
"""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from ebbtide.core import scopes
from ebbtide.core.facts import chat_neighbours, neighbours
from ebbtide.core.facts.rules.claim import Claim
from ebbtide.core.facts.rules.verdicts import Verdict, decide, thresholds_for
from ebbtide.core.memories import outdating, states, versions
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View
from ebbtide.domain.detection import DUPLICATE_THRESHOLD

_REASON = "detector"


@dataclass(frozen=True)
class _Finding:
    verdict: Verdict
    old: Claim
    new: Claim
    detail: dict[str, Any]


def detect(rt: Runtime, scope_id: UUID, memory_id: UUID) -> None:
    """Compare an indexed memory with its neighbours. Running it again changes nothing."""
    with scopes.reading(rt, scope_id) as view:
        claim = next(iter(neighbours.claims(view, [memory_id])), None)
        if claim is None:
            return
        nearest = (chat_neighbours if claim.from_chat else neighbours).nearest(rt, view, claim)
    findings = _judge(rt, claim, nearest)
    if changed := [f.new if f.old is claim else f.old for f in findings if f.verdict is Verdict.REPLACES]:
        with scopes.reading(rt, scope_id) as view:
            adjacent = {c.id: c for each in changed for c in neighbours.adjacent_versions(view, claim, each)}
        judged = {each.id for each in nearest}
        findings += _judge(rt, claim, [each for each in adjacent.values() if each.id not in judged])
    if findings:
        with scopes.locked(rt, scope_id) as tx:
            # Changes first: a repeat that comes after an interruption starts a window of its own.
            for finding in sorted(findings, key=lambda f: (list(Verdict).index(f.verdict), f.new.order)):
                _apply(tx, finding)


def _judge(rt: Runtime, claim: Claim, others: list[Claim]) -> list[_Finding]:
    pairs = [
        (other, claim) if claim.is_turn or other.order < claim.order else (claim, other) for other in others
    ]
    scores = rt.detector.score((old.wording, new.wording_after(old)) for old, new in pairs)
    findings = []
    for (old, new), score in zip(pairs, scores, strict=True):
        thresholds = thresholds_for(old, new, rt.detector.thresholds)
        verdict = decide(old.text, new.text, score, thresholds)
        if score is None or verdict is Verdict.COEXISTS:
            continue
        shown, threshold = score.replaces, thresholds.close
        if verdict is Verdict.DUPLICATE:
            shown, threshold = score.duplicate, DUPLICATE_THRESHOLD
        elif verdict is Verdict.UNSURE and old.from_chat:
            threshold = thresholds.unsure
        detail = {"score": round(shown, 4), "threshold": threshold, "model": rt.detector.version}
        findings.append(_Finding(verdict, old, new, detail))
    return findings


def _apply(tx: View, finding: _Finding) -> None:
    # Read again under the lock: either may have been retracted or forgotten while the model ran.
    found = {each.id: each for each in neighbours.claims(tx, [finding.old.id, finding.new.id])}
    if len(found) < 2:
        return
    old, new = found[finding.old.id], found[finding.new.id]
    if finding.verdict is Verdict.DUPLICATE:
        alike = (old.kind, old.key, old.strategy, old.speaker) == (
            new.kind,
            new.key,
            new.strategy,
            new.speaker,
        )
        if alike and not (old.doubted or new.doubted):
            versions.repeat(tx, old.id, new.id, _REASON, finding.detail)
        return
    earlier = _earlier_rulings(tx, old, new)
    if earlier & {"rejected", "closed", "outdated"}:
        return
    # A key's versions are the caller's to end: closing one would leave the key with no value.
    if finding.verdict is Verdict.REPLACES and old.key is None and not new.doubted:
        versions.replace(tx, old.id, new.id, _REASON, finding.detail)
    elif "open" not in earlier and not old.from_chat:
        # Chat gives too many doubts to review one by one, so a fact from a turn gets the mark alone.
        versions.contest(tx, old.id, new.id, _REASON, finding.detail)
    if (old.from_chat or new.from_chat) and old.kind != "constraint" and not new.doubted:
        outdating.doubt(tx, old.id, new.id, _REASON, finding.detail)


def _earlier_rulings(tx: View, old: Claim, new: Claim) -> set[str]:
    """What became of this change before, in any wording. `reopen` may since have undone it."""
    return set(
        tx.column(
            """SELECT state FROM proposal
               WHERE memory_id = ANY(%(olds)s) AND other_id = ANY(%(news)s) AND action = 'supersede'
               UNION SELECT e.action FROM event e JOIN memory m ON m.id = e.memory_id
               WHERE e.memory_id = %(old)s AND m.valid_to IS NULL AND e.action = 'closed'
                 AND (e.detail->>'by')::uuid = ANY(%(news)s)
               UNION SELECT action FROM event
               WHERE memory_id = %(old)s AND action = 'outdated' AND (detail->>'by')::uuid = ANY(%(news)s)""",
            old=old.id,
            olds=states.with_duplicates(tx, [old.id]),
            news=states.with_duplicates(tx, [new.id]),
        )
    )
