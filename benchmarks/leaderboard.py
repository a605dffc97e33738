"""Runs the preset `leaderboard`, and writes docs/leaderboard.md and its chart from the results.

python -m benchmarks.leaderboard                        computes what is missing
python -m benchmarks.leaderboard --again auto,occ_fit   and these detectors again, say after a change to their speed
python -m benchmarks.leaderboard --again all
"""

import argparse
import os
import platform
import time
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from threadpoolctl import threadpool_limits

from occ.cli.display import unit_progress
from occ.metrics import MEASURES, WATCHED
from occ.report import wording
from occ.report.charts import point_chart
from occ.report.findings import compare
from occ.study.compute import UnitComputer
from occ.study.results import study_results
from occ.study.spec import StudySpec, load_spec
from occ.study.standings import BATCH_NOTE, task_cells, with_batch_marks
from occ.study.store import unit_path, write_unit
from occ.workflows.studies import start_study

DOCS = Path(__file__).parents[1] / "docs"
PAGE = """# Leaderboard

Every detector, both ensembles and `auto` on {datasets} ADBench sets, with no label used to choose a setting.
{verdict}

![Mean ROC AUC against the seconds for one split](images/leaderboard.svg)

In the chart, names in bold have a higher mean than every cheaper method.

{table}

{batch_note}

## Method

The study is the preset `leaderboard`: the [`adbench` protocol](studies.md#adbench) with at most {normal:,} normal rows
and {outliers:,} outliers of each set, so that the dearest searches stay affordable. Half of those normal rows train,
and each set is split {repeats} times. With fewer rows, the figures are not those of `adbench` itself.

- `sds` searched the detector's own grid, and `fixed` means no search. Regret is the best test ROC AUC in that grid,
  less that of the setting chosen.
- `auto` and `occ_fit`, the whole pipeline of `occ fit`, get the rows as they are. All others get standardised columns.
  `auto` was developed on these same sets, which favours it.
- `rrf_all` fuses the {members} tuned detectors, and `rrf_selected` those that `sds` rates above average. Both rank a
  row among the test rows, and cost as much as all the members together.
- Seconds are the CPU time to tune, fit and score one split: the median over repeats, and then the mean over
  sets. They add up to {minutes:.0f} minutes, on a machine with {cores} {processor} cores.

This command runs the study and writes this page. `--again auto,occ_fit` or `--again all` computes stored results anew.

```sh
python -m benchmarks.leaderboard
```
"""


def page_and_chart(spec: StudySpec, results: pd.DataFrame) -> tuple[str, str]:
    if lacking := sorted(results.loc[results["status"] != "ok", "detector"].unique()):
        raise SystemExit(f"Results are lacking for {', '.join(lacking)}. `occ results {spec.name}` says why.")
    marked = with_batch_marks(results)
    cells = task_cells(marked)
    comparison = compare(cells, "roc_auc", alpha=spec.alpha)
    assert comparison is not None
    # A median leaves out the compiling and importing that the first split pays for.
    seconds = marked.groupby(["detector", "dataset"])["seconds"].median().groupby("detector").mean()
    means, ranks = cells.groupby("detector")[[*WATCHED, "regret"]].mean(), comparison.ranking.mean_ranks
    criteria = cells.groupby("detector")["criterion"].first()
    rows = [["Method", "Settings", "Mean rank", *(MEASURES[name].title for name in WATCHED), "Regret", "Seconds"]]
    rows[0] = [title[0].upper() + title[1:] for title in rows[0]]
    rows.append(["---", "---", *["--:"] * (len(rows[0]) - 2)])
    for name, rank in ranks.items():
        figures = ["" if pd.isna(mean) else f"{mean:.3f}" for mean in means.loc[name]]
        rows.append([f"`{name}`", criteria[name], f"{rank:.1f}", *figures, f"{seconds[name]:.3f}"])
    by_cost = means["roc_auc"][seconds.sort_values().index]
    unbeaten = by_cost.index[by_cost > by_cost.cummax().shift(fill_value=0)]
    page = PAGE.format(
        datasets=len(comparison.scores),
        verdict=f"{wording.verdict(comparison, 'roc_auc', 'methods')}\n{wording.holm_verdict(comparison.holm)}".strip(),
        table="\n".join(f"| {' | '.join(row)} |" for row in rows),
        batch_note=BATCH_NOTE,
        normal=spec.max_normal_rows,
        outliers=spec.max_outliers,
        repeats=spec.repeats,
        members=sum(entry.in_ensembles for entry in spec.detectors),
        cores=os.cpu_count(),
        processor=platform.machine(),
        minutes=results.loc[results["key"].notna(), "seconds"].sum() / 60,
    )
    return page, point_chart(seconds, by_cost, ("seconds (log scale)", "mean ROC AUC"), unbeaten)


def compute(spec: StudySpec, units: pd.DataFrame) -> None:
    """In this process and by its CPU clock, so that other work on the machine does not count as cost."""
    computer = UnitComputer(spec)
    with unit_progress(units) as on_unit, threadpool_limits(1), patch("time.perf_counter", time.process_time):
        for unit in units.to_dict("records"):
            write_unit(unit_path(unit["key"]), computer(unit))
            on_unit(unit, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--again", default="", help="Detectors with commas, or all.")
    options = parser.parse_args()
    study = start_study(load_spec("leaderboard"), print)
    names = set(study.units["detector"])
    again = names if options.again == "all" else set(filter(None, options.again.split(",")))
    if again - names:
        parser.error(f"the study has no detector {', '.join(sorted(again - names))}")
    units = study.units[study.units["detector"].isin(again) | study.units.index.isin(study.pending().index)]
    compute(study.spec, units)
    page, chart = page_and_chart(study.spec, study_results(study))
    (DOCS / "leaderboard.md").write_text(page, encoding="utf-8")
    (DOCS / "images/leaderboard.svg").write_text(chart, encoding="utf-8")


if __name__ == "__main__":
    main()
