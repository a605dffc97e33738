"""One self-contained HTML page on a scored batch."""

from pathlib import Path

import numpy as np

from occ.files import write_text
from occ.model.batch import Batch
from occ.report.drawing import house_style
from occ.report.pictures import axes_of, picture, rendered

_PICTURED_COLUMNS = 12
_TRAINING, _BATCH, _FLAGGED = "#9aa5b1", "#1f6fb2", "#d1495b"


def _scores_picture(batch: Batch) -> str:
    axes, threshold = axes_of(9, 2.8), batch.model.threshold
    flagged = batch.scores > threshold
    for rows, colour, label in ((~flagged, _BATCH, "normal"), (flagged, _FLAGGED, "flagged")):
        axes.scatter(
            batch.positions[rows] + 1, batch.scores[rows], s=7, c=colour, linewidths=0, label=label, rasterized=True
        )
    axes.axhline(threshold, color="black", linewidth=0.8, linestyle="--", label="threshold")
    if batch.scores.max() > 20 * max(abs(threshold), 1):
        axes.set_yscale("symlog", linthresh=max(abs(threshold), 1))
    axes.set(xlabel="position in the batch", ylabel="outlier score")
    axes.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    return picture(axes)


def _column_picture(batch: Batch, at: int) -> str:
    axes, now = axes_of(3.2, 1.9), batch.numbers[:, at]
    groups = [batch.model.profile.reference.numbers[:, at], now, now[batch.scores > batch.model.threshold]]
    then, now, flagged = (np.clip(values[~np.isnan(values)], -1e300, 1e300) for values in groups)
    both = np.append(then, now)
    low, high = (both.min(), both.max()) if len(both) else (0, 0)
    margin = 0 if high - low > 1e-9 * abs(high) else max(abs(high) / 10, 0.5)
    edges = np.linspace(low - margin, high + margin, 41)
    for values, total, colour, fill in (
        (then, len(then), _TRAINING, True),
        (now, len(now), _BATCH, False),
        (flagged, len(now), _FLAGGED, True),
    ):
        axes.stairs(np.histogram(values, edges)[0] / max(total, 1), edges, color=colour, fill=fill)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=3)
    return picture(axes)


@house_style()
def write_batch_report(batch: Batch, title: str, path: Path) -> None:
    shifts, names = batch.shifts(), batch.model.schema.number_names
    reasons = " ".join(row.reason for row in batch.worst)
    pictured = sorted(names, key=lambda name: (name not in shifts, f"{name} =" not in reasons))
    page = rendered(
        "batch.html.j2",
        title=title,
        batch=batch,
        summary=batch.summary(),
        shifts=shifts,
        scores=_scores_picture(batch),
        columns={name: _column_picture(batch, names.index(name)) for name in pictured[:_PICTURED_COLUMNS]},
        colours={"training": _TRAINING, "this batch": _BATCH, "flagged": _FLAGGED},
    )
    write_text(path, page)
