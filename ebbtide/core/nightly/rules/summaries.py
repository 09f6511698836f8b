"""Extractive summaries: sentences quoted whole, each with the memories that said it."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ebbtide.domain import terms
from ebbtide.domain.records import Memory

MAX_SENTENCES = 8
MAX_CHARS = 1_200
MAX_DECISIONS = 20
_MAX_SENTENCE_CHARS = 400
_CHARS_READ = 8_000

_BOUNDARY = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMs\.)(?<!Mrs\.)\s+(?![a-z])|(?<=[。！？])|\n"
)
_LABEL = re.compile(r"[^:：]*[:：]\s*")
_DECIDES = re.compile(
    r"\b(decided|decision(:| is| was)|chose|agreed|settled on|opted|(going|went|go) with"
    r"|ruled out|resolved to|conclusion:|(we|i)( will|'ll) (use|keep|drop|switch))",
    re.IGNORECASE,
)
_UNDECIDED = re.compile(r"\b(not|never|yet to|whether|if|maybe|might)\b|n't\b", re.IGNORECASE)


@dataclass(frozen=True)
class Sentence:
    text: str
    sources: list[str]


def extract(episodes: Sequence[Memory]) -> list[Sentence]:
    """The sentences that tell most and repeat one another least, in the order in which they were said."""
    said = list(_sentences(episodes))
    analyses = [terms.analyse(each.text) for each in said]
    left = {place for place, analysis in enumerate(analyses) if analysis.information > 0}
    chosen: list[int] = []
    told: set[str] = set()
    quoted: set[str] = set()

    def gain(place: int) -> tuple[float, int]:
        own = analyses[place].terms
        novelty = sum(term not in told for term in own) / max(len(own), 1)
        variety = 0.5 if quoted.issuperset(said[place].sources) else 1
        return analyses[place].information * (0.2 + novelty) * variety * weight[place], -place

    importance = {each.id: 1 if each.pinned else each.importance for each in episodes}
    weight = [0.1 + max(importance[source] for source in each.sources) ** 2 for each in said]
    room = MAX_CHARS
    while left and len(chosen) < MAX_SENTENCES:
        best = max(left, key=gain)
        chosen.append(best)
        told.update(analyses[best].terms)
        quoted.update(said[best].sources)
        room -= len(said[best].text) + 1
        left = {place for place in left if place != best and len(said[place].text) < room}
    return [said[place] for place in sorted(chosen)]


def decisions(notes: Sequence[Memory]) -> list[Sentence]:
    """The sentences, in English, that state a decision. Of too many, the latest."""

    def decides(text: str) -> bool:
        cue = _DECIDES.search(text)
        return cue is not None and not text.endswith("?") and not _UNDECIDED.search(text[: cue.start()])

    return [each for each in _sentences(notes) if decides(each.text)][-MAX_DECISIONS:]


def as_arguments(sentences: Sequence[Sentence]) -> dict[str, Any] | None:
    """What a strategy gives for these sentences."""
    if not sentences:
        return None
    return {
        "text": "\n".join(each.text for each in sentences),
        "metadata": {"sentences": [{"text": each.text, "sources": each.sources} for each in sentences]},
        "detect": False,
    }


def _sentences(memories: Sequence[Memory]) -> Iterator[Sentence]:
    """Each distinct sentence once, under its speaker's name."""
    found: dict[str, Sentence] = {}
    for memory in sorted(memories, key=lambda each: each.valid_from):
        text = memory.text[:_CHARS_READ]
        text = f"{memory.speaker}: {text}" if memory.speaker else text
        label = _LABEL.match(text) if memory.speaker or terms.analyse(text[:60]).speaker else None
        prefix = label[0] if label else ""
        for piece in _BOUNDARY.split(text[len(prefix) :]):
            if not (piece := piece.strip()):
                continue
            if len(piece) > _MAX_SENTENCE_CHARS:
                piece = textwrap.wrap(piece, _MAX_SENTENCE_CHARS)[0] + "…"
            sentence = found.setdefault((prefix + piece).casefold(), Sentence(prefix + piece, []))
            if memory.id not in sentence.sources:
                sentence.sources.append(memory.id)
    return iter(found.values())
