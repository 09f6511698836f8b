"""The figures of a run and their targets, as tables on the screen and as JSON on disk."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from benchmarks.speed.systems import K
from benchmarks.speed.turns import Figures

_WIDTH = 150


@dataclass(frozen=True)
class Row:
    measure: str
    against: str
    # A ratio for each statistic, or an amount for each unit.
    values: dict[str, float]
    target: str
    met: bool | None


class Results:
    def __init__(self, path: Path, run: dict[str, Any]) -> None:
        self.path, self.run = path, run
        self._figures: dict[str, Figures] = {}
        self._rows: list[Row] = []
        self._console = Console(width=_WIDTH, markup=False, highlight=False)

    def figures(self, measure: str, figures: Figures) -> None:
        self._figures[measure] = figures
        columns = list(dict.fromkeys(column for each in figures.values() for column in each))
        table = Table("", *columns, box=None)
        for name, each in figures.items():
            table.add_row(name, *(str(each.get(column, "")) for column in columns))
        self._console.print(f"\n{measure}", table)

    def row(
        self,
        measure: str,
        against: str,
        values: dict[str, float],
        *,
        at_most: float | None = None,
        at_least: float | None = None,
    ) -> None:
        target, met = "", None
        if at_most is not None:
            target, met = f"at most {at_most:g}", bool(max(values.values()) <= at_most)
        if at_least is not None:
            target, met = f"at least {at_least:g}", bool(min(values.values()) >= at_least)
        self._rows.append(
            Row(measure, against, {name: round(each, 3) for name, each in values.items()}, target, met)
        )

    def ratio(
        self, measure: str, figures: Figures, ours: str, theirs: str, at_most: float | None = None
    ) -> None:
        values = {
            each: figures[ours][f"{each}_ms"] / figures[theirs][f"{each}_ms"] for each in ("median", "p95")
        }
        self.row(measure, labelled(figures, theirs), values, at_most=at_most)

    def save(self) -> None:
        saved = {"run": self.run, "figures": self._figures, "targets": list(map(asdict, self._rows))}
        self.path.write_text(json.dumps(saved, indent=1) + "\n")

    def show(self) -> None:
        table = Table("Measure", "Against", "Ratio or amount", "Target", "", box=None)
        for row in self._rows:
            values = ", ".join(f"{name} {each:.2f}" for name, each in row.values.items())
            table.add_row(
                row.measure, row.against, values, row.target, {True: "met", False: "MISSED"}.get(row.met)
            )
        self._console.print("", table)


def labelled(figures: Figures, name: str) -> str:
    return f"{name}, {hits:g} hits" if (hits := figures[name].get("hits", K)) < K else name


def graphs_to_beat(figures: Figures, cost: str = "median_ms") -> list[str]:
    """LangGraph's default, and its quickest setting among those that returned the most hits."""
    graphs = [name for name in figures if name.startswith("LangGraph")]
    fair = min(graphs, key=lambda name: (-figures[name].get("hits", K), figures[name][cost]))
    return list(dict.fromkeys(["LangGraph default", fair]))
