"""What an import did, or would do."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

# The scope is locked for a batch at a time, so this bounds how long a retraction can wait.
BATCH = 128

# Takes the rows done so far, and their total, which is None while the file is being checked.
Progress = Callable[[int, int | None], None]


@dataclass
class Report:
    """`erased` counts those left out because they, or a source, were erased or are held by a retraction.

    `undated` counts the new ones that have no time, and so are dated at the import.
    """

    format: str
    created: int = 0
    existing: int = 0
    erased: int = 0
    skipped: int = 0
    undated: int = 0
    extra_fields: list[str] = field(default_factory=list)
    retracted_elsewhere: list[str] = field(default_factory=list)


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, BATCH)):
        yield batch
