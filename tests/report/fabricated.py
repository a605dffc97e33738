"""Studies with made-up scores, so that a test of the report runs no detector, and a reader for the page."""

import html
import re

import numpy as np
import pandas as pd

from occ.metrics import MEASURES
from occ.report.study import write_report
from occ.study.results import study_results
from occ.study.spec import StudySpec
from occ.study.store import save_study


def planned(detectors, datasets=8, tasks=("a",), facts=None, **fields):
    """A stored plan with no results. `facts` overrides a dataset's source, columns or training rows."""
    names = [f"set{number}" for number in range(datasets)] if isinstance(datasets, int) else list(datasets)
    spec = StudySpec(name="made-up", datasets=names, detectors=list(detectors), **fields)
    splits = pd.DataFrame(
        {"scenario": scenario, "dataset": name, "task": task, "repeat": repeat, "source": name, "dataset_hash": name}
        | {"train_rows": 100, "columns": 5}
        | (facts or {}).get(name, {})
        for scenario in spec.scenarios
        for name in names
        for task in tasks
        for repeat in range(spec.repeats)
    )
    entries = pd.DataFrame({"detector": [entry.name for entry in spec.detectors]})
    units = splits.reset_index(names="split").merge(entries, how="cross")
    return save_study(spec, units.assign(key=units.index.astype(str), cost=1.0))


def scored(study, score):
    """Every planned result, with `score(row)` for each measure."""
    results = study_results(study).assign(status="ok", seconds=1.0)
    results[list(MEASURES)] = np.array([[score(row)] * len(MEASURES) for row in results.itertuples()], float)
    results.loc[results["detector"].str.startswith("rrf_"), "mcc"] = np.nan
    return results


def lacking(results, where, status, reason=""):
    results = results.copy()
    results.loc[where, ["status", "reason"]] = status, reason
    results.loc[where, [*MEASURES, "seconds"]] = np.nan
    return results


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


class Report:
    def __init__(self, study, results=None, nights=None):
        self.path = write_report(study, results, nights)
        self.html = self.path.read_text(encoding="utf-8")
        self.files = self.path.with_name("report_files")
        self.text = words(re.search(r"<main>.*</main>", self.html, re.DOTALL)[0])
        self.answers = [words(card) for card in re.findall(r"<article>.*?</article>", self.html, re.DOTALL)]

    def table(self, name):
        return pd.read_csv(self.files / f"{name}.csv", index_col=0)

    def shown(self, name):
        """A table's rows as the page shows them: each label with the text of its cells."""
        body = re.search(rf'id="{name}".*?<tbody>(.*?)</tbody>', self.html, re.DOTALL)[1]
        rows = [[words(cell) for cell in re.split(r"<td[^>]*>", row)] for row in re.split("<tr[^>]*>", body)[1:]]
        return {label: cells for label, *cells in rows}
