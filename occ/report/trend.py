"""ROC AUC over the nights of a study that is run again and again."""

import numpy as np
import pandas as pd

from occ.report.blocks import WHOLE, Block, Figure, TableBlock, Text, styled
from occ.report.charts import line_chart
from occ.report.wording import counted, listed

MOST_DATES = 5


def trend_blocks(nights: pd.DataFrame) -> list[Block]:
    """`nights` has the columns night (an ISO date), detector, roc_auc and regressions (a count)."""
    by_night = nights.groupby(["night", "detector"])
    scores, regressions = by_night["roc_auc"].mean().unstack(), by_night["regressions"].sum().unstack(fill_value=0)
    latest, last = scores.index[-1], regressions.iloc[-1]
    if last.any():
        culprits = listed(last.index[last > 0].tolist())
        blocks: list[Block] = [Text(f"On {latest}: {counted(last.sum(), 'regression')}, in {culprits}.", "warning")]
    else:
        blocks = [Text(f"No regression on {latest}, the latest of {counted(len(scores), 'night')}.")]
    if scores.notna().any(axis=None):
        dates = pd.to_datetime(scores.index, format="ISO8601")
        days = ((dates - dates[0]) / pd.Timedelta(days=1)).to_numpy()
        wanted = np.unique(np.linspace(0, days[-1], MOST_DATES).round())
        ticks = {day: f"{dates[0] + pd.Timedelta(days=day):%Y-%m-%d}" for day in wanted}
        chart = line_chart(scores.set_axis(days), ("night", "mean ROC AUC"), ticks)
        blocks.append(Figure("nights", "Each detector's mean ROC AUC, night by night.", chart))
    table = TableBlock(
        "nights",
        "Mean ROC AUC and regressions on each night, latest first",
        pd.concat([scores, regressions.sum(axis=1).rename("all regressions")], axis=1)[::-1],
        column_formats={"all regressions": WHOLE},
        styles=styled(regressions > 0, "loss5 strong"),
        note="A shaded cell had a regression.",
        folded=len(scores) > 10,
    )
    return [*blocks, table]
