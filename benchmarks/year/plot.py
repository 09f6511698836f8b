"""The year's picture."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

STORES = {"keep_everything": ("Keep everything", "#c2571a", "s"), "ebbtide": ("Ebbtide", "#0b6e99", "o")}
PANELS = {
    "current_and_relevant": "Top-5 slots that are current and relevant",
    "stale": "Top-5 slots that are stale",
    "ranked": "Candidates ranked per query",
}


def draw(result: dict[str, Any], path: Path) -> None:
    months = result["months"]
    numbers = [each["month"] for each in months]
    figure = Figure(figsize=(12, 4), layout="constrained")
    figure.suptitle(
        f"Simulation: a year of one agent, on generated text (seed {result['seed']})", weight="bold"
    )
    for axes, (measure, title) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        form = "{:,.0f}" if measure == "ranked" else "{:.1%}"
        for store, (label, colour, marker) in STORES.items():
            values = [each[store][measure] for each in months]
            axes.plot(numbers, values, color=colour, marker=marker, markersize=4, label=label, clip_on=False)
            end = (numbers[-1], values[-1])
            axes.annotate(
                form.format(end[1]), end, (6, 4), textcoords="offset points", va="center", color=colour
            )
        if measure == "current_and_relevant":
            axes.plot(
                numbers, [each["possible"] for each in months], ":", color="grey", label="Most possible"
            )
            axes.legend(frameon=False, loc="lower left")
        axes.set(xlabel="Month", xticks=numbers, xlim=(0.5, 13.7), ylim=(0, axes.get_ylim()[1] * 1.05))
        axes.set_title(title, fontsize=11)
        axes.yaxis.set_major_formatter(
            StrMethodFormatter("{x:,.0f}") if measure == "ranked" else PercentFormatter(1, 0)
        )
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.25)
    figure.savefig(path, dpi=130)
