"""An edited conversation is a tree. Its current branch is what the person last saw."""

from collections.abc import Mapping

from ebbtide.errors import InvalidInput


def leaves(parents: Mapping[str, str | None]) -> list[str]:
    inner = set(parents.values())
    return [each for each in parents if each not in inner]


def ending_at(leaf: str | None, parents: Mapping[str, str | None]) -> list[str]:
    """The ids from the root to the leaf. A parent that is not in the file is above the root."""
    branch: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in branch:
        branch[leaf] = None
        leaf = parents[leaf]
    if leaf in branch or (parents and not branch):
        raise InvalidInput("its messages are each other's parents, so they have no order. Export it again.")
    return list(reversed(branch))
