"""How often a question finds its one memory among 40, by language, with the embedder in EBBTIDE_EMBEDDER."""

import csv
import json
import tempfile
from pathlib import Path

import ebbtide
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings

LANGUAGES = ("English", "Spanish", "German", "Chinese")


def rows(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(f"{name}.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def measure(client: ebbtide.Client) -> dict[str, dict[str, int]]:
    """A question's `id` is that of its answer. Each is asked once, since a recall changes later rankings."""
    memories, questions, figures = rows("memories"), rows("questions"), {}
    for language in LANGUAGES:
        memory = client.scope(language)
        memory.set_policy(detect_changes=False)
        stored = memory.remember_many({"text": row[language]} for row in memories)
        memory.settle()
        names = {each.id: row["id"] for each, row in zip(stored, memories, strict=True)}
        found = {row["id"]: [names[hit.id] for hit in memory.recall(row[language], k=5)] for row in questions}
        figures[language] = {
            "questions": len(questions),
            "first": sum(hits[:1] == [answer] for answer, hits in found.items()),
            "in the top five": sum(answer in hits for answer, hits in found.items()),
        }
    return figures


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="ebbtide-languages-") as home:
        stack = Stack(Settings.load(home=home))
        try:
            stack.up()
            with ebbtide.Client(home=home, **stack.connection() or {}) as client:
                print(json.dumps(measure(client), indent=2))
        finally:
            stack.down()


if __name__ == "__main__":
    main()
