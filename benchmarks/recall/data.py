"""Reading a folder of NAME.turns.jsonl and NAME.questions.jsonl."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

DEV = Path(__file__).parent / "dev"

Rows = list[dict[str, Any]]


def conversations(folder: Path) -> Iterator[tuple[str, Rows, Rows]]:
    for path in sorted(folder.glob("*.turns.jsonl")):
        name = path.name.removesuffix(".turns.jsonl")
        files = (path, folder / f"{name}.questions.jsonl")
        turns, questions = ([json.loads(line) for line in file.read_bytes().splitlines()] for file in files)
        yield name, turns, questions
