"""The ratios as one picture."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

PANELS = {
    "One fit and score": (["single"], "input"),
    "Whole grid under sds": (["sds"], "input"),
    "Whole grid with folds": (["cv", "perturbation", "uniform"], "part"),
}


def draw_chart(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    order = table[table["part"] == "single"].groupby("detector")["ratio"].median().sort_values().index.tolist()
    for axes, (title, (parts, series)) in zip(figure.subplots(1, 3, sharey=True), PANELS.items(), strict=True):
        for (label, rows), marker in zip(
            table[table["part"].isin(parts)].groupby(series, sort=False), "os^DvP", strict=False
        ):
            axes.scatter(rows["ratio"], rows["detector"].map(order.index), s=22, marker=marker, label=label, zorder=2)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(
            title=title, xscale="log", xlabel="peer's time / occ's time", yticks=range(len(order)), yticklabels=order
        )
        axes.grid(axis="y", color="0.92")
        axes.legend(fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
