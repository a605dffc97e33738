"""How much of a study has results, and why the rest has none."""

import pandas as pd

from occ.report.blocks import WHOLE, Block, TableBlock, Text
from occ.report.wording import counted, listed
from occ.study.results import stale_note
from occ.study.standings import GAPS, GRAVITY

MOST_REASONS = 200
LONGEST_REASON = 400
UNDEFINED = "The test rows hold only one class, so ROC AUC and the other measures of ranking are undefined."


def _statuses(results: pd.DataFrame) -> pd.Series:
    return results["status"].mask((results["status"] == "ok") & results["roc_auc"].isna(), "undefined")


def status_line(results: pd.DataFrame) -> Text:
    line, stale = _counts_line(results), stale_note(results)
    return Text(f"{stale} {line.words}", "warning") if stale else line


def _counts_line(results: pd.DataFrame) -> Text:
    counts, total = _statuses(results).value_counts(), len(results)
    gaps = [f"{counts[status]:,} {status}" for status in (*GAPS, "undefined") if status in counts]
    if not gaps:
        return Text(f"All {counted(total, 'planned result')} {'is' if total == 1 else 'are'} in.", "note")
    done = f"{counts.get('ok', 0):,} computed"
    words = f"Of {counted(total, 'planned result')}: {listed([done, *gaps])}."
    if "missing" in counts:
        words = f"The study is unfinished, so what follows may change. {words}"
    return Text(
        f"{words} The reasons are under Coverage.", "warning" if {"missing", "failed"} & set(counts.index) else "note"
    )


def coverage_blocks(results: pd.DataFrame, study_name: str) -> list[Block]:
    statuses = _statuses(results)
    counts = statuses.groupby([results["detector"], statuses]).size().unstack(fill_value=0)
    counts = counts.reindex(columns=["ok", *GAPS, *counts.columns.intersection(["undefined"])], fill_value=0)
    note = "A result is one detector under one criterion on one split."
    lacking = results[["detector", "criterion", "dataset", "reason"]].assign(status=statuses)[statuses != "ok"]
    tally = TableBlock("coverage", "Results by detector and status", counts, WHOLE, note=note, folded=lacking.empty)
    if lacking.empty:
        return [Text("Nothing is missing, skipped or failed."), tally]

    # All that is merely not computed yet shares one row.
    is_missing = lacking["status"] == "missing"
    lacking["reason"] = lacking["reason"].mask(is_missing, "Not computed yet. Run the study again to resume it.")
    lacking["reason"] = lacking["reason"].mask(lacking["status"] == "undefined", UNDEFINED)
    places = lacking.value_counts(sort=False).rename("results").reset_index()
    groups = places.groupby(["status", "reason"])
    sizes = groups["results"].sum().sort_values(ascending=False, kind="stable")
    order = sorted(sizes.index, key=lambda key: GRAVITY[key[0]])
    rows = []
    for status, reason in order[:MOST_REASONS]:
        group = groups.get_group((status, reason))
        where = [listed(sorted(group[column].unique()), 4) for column in ("detector", "criterion", "dataset")]
        shown = reason if len(reason) <= LONGEST_REASON else reason[:LONGEST_REASON] + "..."
        rows.append((status, sizes[status, reason], shown, "{} under {}, on {}".format(*where)))
    reasons = pd.DataFrame(rows, columns=["status", "results", "reason", "where"]).set_index("status")
    note = f"These are {len(rows)} of {len(order):,} reasons. " if len(order) > len(rows) else ""
    note += f"The command 'occ results {study_name}' lists every result with its status."
    return [TableBlock("gaps", "Why results are lacking", reasons, WHOLE, note=note), tally]
