"""ROC AUC over the nights of a study that is run again and again."""

import pandas as pd

from occ.report.blocks import WHOLE, Block, Figure, TableBlock, Text, styled
from occ.report.charts import line_chart
from occ.report.wording import counted, listed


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
        by_day, labels = scores.set_axis((dates - dates[0]).days), ("night", "mean ROC AUC")
        chart = line_chart(by_day, labels, lambda day: f"{dates[0] + pd.Timedelta(days=day):%Y-%m-%d}")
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
