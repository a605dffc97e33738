"""AutoOneClass on five corpora of raw text, beside each of its members alone and kNN on the same embeddings.

python -m benchmarks.raw_text [--embeddings MODEL] [--repeats N]    splits of the scenario text_semi; see docs/auto.md
python -m benchmarks.raw_text --time                                the wait and memory for 10,000 short texts
"""

import argparse
import resource
import time

import numpy as np
import pandas as pd

from occ import AutoOneClass, make_detector
from occ.data.library import load_dataset
from occ.data.tables import as_table
from occ.features.encoder import Encoder
from occ.metrics import recall_at_1pct, roc_auc
from occ.study.inputs import remember_embeddings
from occ.study.scenarios import split_of, tasks_of

CORPORA = ("clinc", "agnews", "sms", "bbc", "bgl")


def measured(train: list[str], test: list[str], is_outlier: np.ndarray, embeddings: str | None) -> list[dict]:
    estimator = AutoOneClass(embeddings=embeddings).fit(train)
    model = estimator.model_
    features, [ensemble] = model.read(as_table(test)), model.judges[0].ensembles
    scores = {"occ": model.assess(features).outlier_score}
    scores |= dict(zip((member.view for member in ensemble.members), ensemble.member_scores(features), strict=True))
    if model.schema.encoder:
        knn = make_detector("knn", k=3, average=True).fit(model.read(as_table(train)).embeddings)
        scores["kNN on embeddings"] = knn.outlier_score(features.embeddings)
    rows = [
        {"method": name, "roc_auc": roc_auc(own, is_outlier), "recall_at_1pct": recall_at_1pct(own, is_outlier)}
        for name, own in scores.items()
    ]
    flagged = scores["occ"] > model.threshold
    return [rows[0] | {"false_alarms": flagged[~is_outlier].mean(), "recall": flagged[is_outlier].mean()}, *rows[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--embeddings")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--corpora", default=",".join(CORPORA))
    parser.add_argument("--time", action="store_true")
    options, rows = parser.parse_args(), []
    if options.time:
        texts, started = list(load_dataset("clinc").texts[-10_000:]), time.perf_counter()
        AutoOneClass(embeddings=options.embeddings).fit(texts)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        return print(f"{time.perf_counter() - started:.0f} s and {peak:.2f} GB")
    for dataset in map(load_dataset, options.corpora.split(",")):
        remember_embeddings(dataset, Encoder.named(options.embeddings))
        tasks = tasks_of(dataset, "text_semi")
        for task, repeat in (
            (task, n) for task in tasks for n in range(options.repeats * (4 if dataset.name == "bgl" else 1))
        ):
            split = split_of(dataset, task, repeat, 0)
            train, test = ([dataset.texts[at] for at in part] for part in (split.train, split.test))
            rows += [
                row | {"corpus": dataset.name} for row in measured(train, test, split.is_outlier, options.embeddings)
            ]
    means = pd.DataFrame(rows).groupby(["method", "corpus"], sort=False).mean()
    for measure in means:
        table = means[measure].unstack("corpus").dropna(how="all")
        print(measure, table.assign(first_four=table.filter(CORPORA[:4]).mean(axis=1)).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
