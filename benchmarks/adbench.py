"""AutoOneClass beside standardised kNN on the ADBench sets that can be fetched. See docs/auto.md.

Half of at most 10,000 shuffled normal rows train. The other half and at most 2,000 outliers are scored.

python -m benchmarks.adbench             the three measures
python -m benchmarks.adbench bad-rows    the same with ten known bad rows
python -m benchmarks.adbench parts       without each member of auto in turn
"""

import argparse
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from occ import AutoOneClass, OccError, metrics
from occ.data.library import expand_names, load_dataset
from occ.data.tables import as_table
from occ.seeds import derive_seed

MEASURES = (metrics.roc_auc, metrics.average_precision, metrics.recall_at_1pct)
KNOWN_BAD = 10


Split = tuple[str, np.ndarray, np.ndarray, np.ndarray]  # a name, training rows, other normal rows and outliers


def splits(seeds: int, most_rows: int = 10_000) -> Iterator[Split]:
    for name in expand_names(["adbench"]):
        with suppress(OccError):
            dataset = load_dataset(name)
            for seed in range(seeds):
                rng = np.random.default_rng(derive_seed(name, seed))
                normal, outliers = (rng.permutation(dataset.rows[dataset.labels == side]) for side in (0, 1))
                train, rest = np.array_split(normal[:most_rows], 2)
                yield name, train, rest[:10_000], outliers[:2000]


def fitted(train: np.ndarray, bad: np.ndarray | None = None) -> AutoOneClass:
    if bad is None:
        return AutoOneClass().fit(train)
    return AutoOneClass().fit(np.r_[train, bad], np.r_[np.ones(len(train)), -np.ones(len(bad))])


def beside_knn(train: np.ndarray, test: np.ndarray, _: np.ndarray) -> dict[str, np.ndarray]:
    scaled = StandardScaler().fit(train).transform
    apart = NearestNeighbors(n_neighbors=5).fit(scaled(train)).kneighbors(scaled(test))[0]
    return {"knn": apart.mean(axis=1), "occ": fitted(train).outlier_score(test)}


def with_bad_rows(train: np.ndarray, test: np.ndarray, bad: np.ndarray) -> dict[str, np.ndarray]:
    return {"occ": fitted(train).outlier_score(test), "with bad rows": fitted(train, bad).outlier_score(test)}


def without_each_part(train: np.ndarray, test: np.ndarray, _: np.ndarray | None = None) -> dict[str, np.ndarray]:
    model = fitted(train).model_
    features = model.read(as_table({f"x{at}": column for at, column in enumerate(test.T)}))
    judge = model.judges[-1]
    [ensemble] = judge.ensembles
    scores, fusion = ensemble.member_scores(judge.profile.with_design(features)), ensemble.fusion
    names = np.array([member.name for member in ensemble.members])
    weights = {"all": fusion.weights, "equal weights": np.ones(len(names))}
    weights |= {f"without {name}": np.where(names == name, 1e-300, fusion.weights) for name in names}
    fused = {name: replace(fusion, weights=own)(scores) for name, own in weights.items()}
    fused["a mean of the surprises"] = fusion.weights @ (fusion.shares(scores) - np.log(fusion.weights)[:, None])
    return {name: judge.novelty.raised(own, features, judge.profile) for name, own in fused.items()}


def print_measures(job: Callable[..., dict[str, np.ndarray]], given: Iterable[Split], shown: int = 0) -> None:
    """The first method's measures, and the others' gains on it. Each may see so many `shown` outliers."""
    rows = []
    for name, train, normal, outliers in given:
        if len(outliers) >= 3 * shown:
            test = np.r_[normal, outliers[shown:]]
            for method, scores in job(train, test, outliers[:shown]).items():
                found = {measure.__name__: measure(scores, np.arange(len(test)) >= len(normal)) for measure in MEASURES}
                rows.append({"set": name, "method": method, **found})
    means = pd.DataFrame(rows).groupby(["method", "set"], sort=False).mean()
    gains = means.sub(means.loc[rows[0]["method"]], level="set")
    if job is not without_each_part:
        print(means.unstack("method").round(3).to_string())
        print(f"Sets over 0.03 behind in ROC AUC: {(gains['roc_auc'] < -0.03).sum()}")
    summary = means.groupby("method", sort=False).mean().join(gains.groupby("method").mean(), rsuffix=" gain")
    print(summary.round(4).to_string())


if __name__ == "__main__":
    jobs = {"measures": beside_knn, "bad-rows": with_bad_rows, "parts": without_each_part}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=jobs, nargs="?", default="measures")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print_measures(jobs[options.what], splits(options.seeds), KNOWN_BAD * (options.what == "bad-rows"))
