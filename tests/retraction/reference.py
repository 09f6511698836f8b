"""What retraction means, in sets and loops. It shares no code with the product."""

from dataclasses import dataclass, field


@dataclass
class Node:
    sources: list[str]
    cache: bool = False
    regenerable: bool = False


@dataclass
class Saga:
    targets: set[str]
    reason: str
    # What it has yet to sort, in order of writing, and so what it still holds.
    unsorted: list[str]
    committed: bool = False
    erased: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)


class Reference:
    def __init__(self):
        self.nodes, self.erased, self.to_regenerate, self.sagas = {}, set(), set(), []

    def readable(self):
        return self.nodes.keys() - self.erased - {each for saga in self.sagas for each in saga.unsorted}

    def retract(self, targets, reason):
        reached = []
        for name, node in self.nodes.items():
            if name in targets or any(each in reached for each in node.sources):
                reached.append(name)
        self.sagas.append(Saga(set(targets), reason, reached))
        return self.sagas[-1]

    def undo(self, saga):
        saga.unsorted = []

    def sort_next(self, saga):
        name = saga.unsorted.pop(0)
        node = self.nodes[name]
        survivors = [each for each in node.sources if each not in self.erased]
        mixed = survivors and not node.cache and name not in saga.targets
        if name in saga.targets:
            self.to_regenerate.discard(name)
        if name in self.erased:
            return
        if mixed and node.regenerable and (survivors != node.sources or saga.reason != "incorrect"):
            self.to_regenerate.add(name)
        elif mixed and saga.reason == "incorrect":
            saga.kept.append(name)
            return
        self.erased.add(name)
        saga.erased.append(name)

    def sources_to_regenerate_from(self, name):
        """None while it must wait."""
        sources = [
            each
            for each in self.nodes[name].sources
            if each not in self.erased and not self.nodes[each].cache
        ]
        named = any(name in saga.targets and name in saga.unsorted for saga in self.sagas)
        return None if named or not set(sources) <= self.readable() else sources
