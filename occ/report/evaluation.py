"""One self-contained page on a model against labels."""

import numpy as np

from occ.files import Place, write_text
from occ.metrics import curves
from occ.model.evaluation import Evaluation, measure_lines, rate_table
from occ.report.drawing import ACCENT, house_style
from occ.report.pictures import axes_of, picture, rendered


@house_style()
def _curve(
    across: np.ndarray, up: np.ndarray, labels: tuple[str, str], mark: tuple[float, float], log: bool = False
) -> str:
    axes, kept = axes_of(4.4, 3.4), np.unique(np.geomspace(1, len(across), 1000).astype(int) - 1)
    axes.plot(across[kept], up[kept], color=ACCENT)
    axes.plot(*mark, "o", color="#d1495b", clip_on=False)
    axes.set(xlabel=labels[0], ylabel=labels[1], xlim=(-0.0002, 1) if log else (0, 1.02), ylim=(0, 1.02))
    if log:
        axes.set_xscale("symlog", linthresh=0.001, linscale=0.4)
        axes.set_xticks([0, 0.001, 0.01, 0.1, 1], ["0", "0.1%", "1%", "10%", "100%"])
    return picture(axes)


def write_evaluation_report(
    measures: Evaluation, scores: np.ndarray, is_bad: np.ndarray, title: str, path: Place
) -> None:
    pictures = {}
    if is_bad.any() and not is_bad.all():
        hits, alarms = curves(scores, is_bad)
        recall, caught = hits / hits[-1], measures["recall"] * hits[-1]
        precision = caught / max(caught + measures["false_alarms"] * alarms[-1], 1)
        pictures = {
            "Bad rows caught against false alarms": _curve(
                alarms / alarms[-1],
                recall,
                ("good rows flagged", "recall"),
                (measures["false_alarms"], measures["recall"]),
                log=True,
            ),
            "Precision against recall": _curve(
                recall, hits / (hits + alarms), ("recall", "precision"), (measures["recall"], precision)
            ),
        }
    write_text(
        path,
        rendered(
            "evaluation.html.j2",
            title=title,
            lines=measure_lines(measures),
            table=rate_table(measures),
            pictures=pictures,
        ),
    )
