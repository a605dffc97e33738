"""The watched measures over the nights of a study that is run again and again."""

import pandas as pd

from occ.metrics import WATCHED
from occ.report.blocks import WHOLE, Block, Figure, TableBlock, Tabs, Text, styled
from occ.report.charts import line_chart
from occ.report.wording import MEASURE_NAMES, counted, listed
from occ.study.nights import in_order


def _by_night(nights: pd.DataFrame, column: str) -> pd.DataFrame:
    return nights.pivot(index="night", columns="detector", values=column).loc[in_order(nights["night"])]


def latest_night(nights: pd.DataFrame) -> Text:
    regressions = _by_night(nights, "regressions")
    latest, last = regressions.index[-1], regressions.iloc[-1].fillna(0).astype(int)
    if last.any():
        culprits = listed(last.index[last > 0].tolist())
        return Text(f"On {latest}: {counted(last.sum(), 'regression')}, in {culprits}.", "warning")
    return Text(f"No regression on {latest}, the latest of {counted(len(regressions), 'nightly run')}.")


def _measure_blocks(nights: pd.DataFrame, measure: str) -> list[Block]:
    scores, regressions, title = _by_night(nights, measure), _by_night(nights, "regressions"), MEASURE_NAMES[measure]
    name, names = "nights" + f"-{measure}" * (measure != "roc_auc"), dict(enumerate(scores.index))
    chart = line_chart(scores.reset_index(drop=True), ("night", f"mean {title}"), lambda run: names.get(run, ""))
    table = TableBlock(
        name,
        f"Mean {title} and regressions in each nightly run, latest first",
        pd.concat([scores, regressions.sum(axis=1).rename("all regressions")], axis=1)[::-1],
        column_formats={"all regressions": WHOLE},
        styles=styled(regressions > 0, "loss5 strong"),
        note="A shaded cell had a regression, in any measure. DATE.2 is the second run of a date.",
        folded=len(scores) > 10,
    )
    return [Figure(name, f"Each detector's mean {title}, run by run.", chart), table]


def trend_blocks(nights: pd.DataFrame) -> list[Block]:
    """`nights` is as `occ.study.nights.trend` gives it."""
    measures = nights.filter(WATCHED).dropna(axis=1, how="all").columns
    panes = {MEASURE_NAMES[measure]: _measure_blocks(nights, measure) for measure in measures}
    return [latest_night(nights), *([Tabs("Measure", panes)] if panes else [])]
