"""Reads the labelled chats, whose format is in data/README.md. As a command, checks some files."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ebbtide.domain.attributes import ATTRIBUTES
from ebbtide.domain.tags import MOODS

CONTEXT_TURNS = 2

_LABEL = re.compile(r"\[([^\[\]|]+)\|([^\[\]]+)\]")


@dataclass(eq=False)
class Label:
    start: int
    value: str
    attribute: str
    mood: str = "holds"
    which: str = ""
    who: str = ""
    replaces: list["Label"] = field(default_factory=list)
    repeats: list["Label"] = field(default_factory=list)


@dataclass
class Turn:
    role: str
    text: str
    labels: list[Label]


def read(file: Path) -> tuple[list[list[Turn]], list[str]]:
    """The file's chats, and what is wrong with their labels."""
    chats: list[list[Turn]] = []
    faults = []
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if line.startswith("#"):
            chats.append([])
        elif line[:3] in ("U: ", "A: ") and chats:
            turn, wrong = _turn(line, chats[-1])
            chats[-1].append(turn)
            faults += [f"{file.name}:{number}: {fault}" for fault in wrong]
        elif line.strip():
            faults.append(f"{file.name}:{number}: not a turn")
    return chats, faults


def read_all(folder: Path) -> list[list[Turn]]:
    return [chat for file in sorted(folder.glob("*.txt")) for chat in read(file)[0]]


def _turn(line: str, before: list[Turn]) -> tuple[Turn, list[str]]:
    marked = line[3:]
    turn = Turn("user" if line[0] == "U" else "assistant", _LABEL.sub(r"\1", marked), [])
    nearby = "\n".join(each.text for each in [*before[-CONTEXT_TURNS:], turn]).lower()
    earlier = [label for each in before for label in each.labels]
    faults = ["a broken or nested label"] if re.search(r"\|[^\[]*\]", turn.text) else []
    for match in _LABEL.finditer(marked):
        attribute, *parts = (part.strip() for part in match[2].split("|"))
        if attribute not in ATTRIBUTES:
            faults.append(f"unknown attribute {attribute!r}")
            continue
        label = Label(len(_LABEL.sub(r"\1", marked[: match.start()])), match[1], attribute)
        for part in parts:
            sign, words = part[:1], part[1:]
            named = [each for each in earlier if each.value.lower() == words.lower()]
            if part in MOODS:
                label.mood = part
            elif sign in ("=", "@") and words.lower() in nearby:
                setattr(label, "which" if sign == "=" else "who", words)
            elif sign in (">", "~") and named:
                alike = [each for each in named if each.attribute == attribute] or named
                (label.replaces if sign == ">" else label.repeats).append(alike[-1])
            else:
                faults.append(
                    f"{part!r} is no mood, no words of this turn or the two before, and no earlier value"
                )
        turn.labels.append(label)
    return turn, faults


if __name__ == "__main__":
    for name in sys.argv[1:]:
        found, problems = read(Path(name))
        turns = [turn for chat in found for turn in chat if turn.role == "user"]
        labels = [label for turn in turns for label in turn.labels]
        changes = sum(bool(label.replaces) for label in labels)
        print(*problems, sep="\n")
        print(f"{name}: {len(found)} chats, {len(turns)} user turns, {len(labels)} labels, {changes} changes")
