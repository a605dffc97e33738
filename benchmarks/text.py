"""The methods of Park 2022 on text: speed beside PyOD, peak memory, and where PyOD's scores differ from ours.

    python benchmarks/text.py speed     # about 4 minutes
    python benchmarks/text.py memory
    python benchmarks/text.py pca
    python benchmarks/text.py ocsvm

Times are CPU seconds on one thread. Each fit runs alone in a forked process, so this needs Linux.
PyOD's feature bagging needs the package `combo`.
"""

import multiprocessing
import resource
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click
import numpy as np
import torch
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import OneClassSVM
from threadpoolctl import threadpool_limits

from occ import make_detector
from occ.data.library import load_dataset
from occ.data.text import inverse_document_frequency, unit_rows
from occ.geometry import Rows
from occ.geometry.columns import Standardiser
from occ.metrics import roc_auc
from occ.study.scenarios import OUTLIER_SHARES, split_of, tasks_of

PLAIN = ["knn", "fast_abod", "hbos", "ocsvm", "lof", "iforest", "bagged_lof", "bagged_knn", "pca"]
NETWORKS = ["deep_autoencoder", "kurtosis_iforest"]


def pyod_detector(name: str, epochs: int) -> Any:
    """At Table 2's settings. Its auto-encoder keeps its own weight decay, and has one middle layer, not two."""
    from pyod.models import abod, auto_encoder, feature_bagging, hbos, iforest, knn, lof, ocsvm, pca

    return {
        "knn": partial(knn.KNN, n_neighbors=5),
        "fast_abod": partial(abod.ABOD, n_neighbors=10),
        "hbos": partial(hbos.HBOS, n_bins=10),
        "ocsvm": partial(ocsvm.OCSVM, gamma="auto", nu=0.5),
        "lof": partial(lof.LOF, n_neighbors=20),
        "iforest": partial(iforest.IForest, random_state=0),
        "bagged_lof": partial(feature_bagging.FeatureBagging, lof.LOF(n_neighbors=20), random_state=0),
        "bagged_knn": partial(feature_bagging.FeatureBagging, knn.KNN(n_neighbors=5), random_state=0),
        "pca": pca.PCA,
        "deep_autoencoder": partial(
            auto_encoder.AutoEncoder,
            hidden_neuron_list=[64, 32],
            epoch_num=epochs,
            batch_size=256,
            device="cpu",
            verbose=0,
        ),
    }[name]()


def our_scores(name: str, rows: Rows, epochs: int) -> np.ndarray:
    settings = {"epochs": epochs} if name == "deep_autoencoder" else {}
    return make_detector(name, **settings).fit(rows).training_scores_


def pyod_scores(name: str, rows: np.ndarray, epochs: int) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return pyod_detector(name, epochs).fit(rows).decision_scores_


def pyod_pca_formula(train: Rows, queries: Rows) -> np.ndarray:
    """PyOD's score, from the Gram matrix: distances to the eigenvectors as points, over their shares of variance."""
    standardiser = Standardiser.of(train)
    learned, scored = (part.rows.toarray() - part.offset for part in map(standardiser, (train, queries)))
    values, vectors = np.linalg.eigh(learned @ learned.T)
    kept = values > 1e-10 * values[-1]
    axes = learned.T @ (vectors[:, kept] / np.sqrt(values[kept]))
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(kept.sum())])  # scikit-learn's choice of signs
    squared = np.vecdot(scored, scored)[:, None] + 1 - 2 * scored @ axes
    return np.sqrt(squared) @ (values.sum() / values[kept])


def measured(work: Callable[[], np.ndarray], cap: float = 0) -> tuple[np.ndarray | None, float, float]:
    """The scores, CPU seconds and peak resident GB of `work`. Past `cap` seconds it is ended, and has no scores."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child() -> None:
        signal.setitimer(signal.ITIMER_PROF, cap)
        started = time.process_time()
        scores = work()
        sender.send((scores, time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20))

    process = context.Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode != -signal.SIGPROF:
            raise click.ClickException(f"The fit ended with code {process.exitcode}.") from None
        return None, cap, np.nan
    finally:
        process.join()


def weighted_rows(corpus: str) -> Rows:
    counts = load_dataset(corpus).rows
    return unit_rows(counts, inverse_document_frequency(counts))


def splits(corpus: str, scenario: str) -> Iterator[tuple[Rows, Rows | None, np.ndarray]]:
    dataset, rows = load_dataset(corpus), weighted_rows(corpus)
    for task in tasks_of(dataset, scenario):
        split = split_of(dataset, task, repeat=0, seed=0)
        yield rows[split.train], None if split.test is None else rows[split.test], split.is_outlier


def warm_up_rows() -> Rows:
    """Small rows whose fit pays for imports and compilation before any clock starts."""
    return sparse.random_array((40, 150), density=0.2, format="csr", rng=0)


@click.group()
def main() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)


@main.command()
@click.option("--corpus", default="bbc", show_default=True)
@click.option("--rows", "most_rows", type=int, help="Use only this many rows.")
@click.option("--epochs", default=100, show_default=True, help="For both auto-encoders.")
@click.option("--cap", default=75.0, show_default=True, help="End a PyOD fit after this many seconds; 0 never does.")
def speed(corpus: str, most_rows: int | None, epochs: int, cap: float) -> None:
    """Ours on sparse rows and PyOD on the dense array, in turn, on the first task of text_multi."""
    rows, _, is_outlier = next(splits(corpus, "text_multi"))
    rows, is_outlier = rows[:most_rows], is_outlier[:most_rows]
    dense, seconds, capped = rows.toarray(), {}, []
    print(f"{corpus}: {rows.shape[0]} rows, {rows.shape[1]} terms, {is_outlier.sum()} outliers, {epochs} epochs")
    print(f"{'method':18}{'occ s':>8}{'PyOD s':>9}{'ratio':>9}{'occ AUC':>9}{'PyOD AUC':>10}")
    for name in [*PLAIN, "deep_autoencoder"]:
        our_scores(name, warm_up_rows(), 1)
        pyod_scores(name, warm_up_rows().toarray(), 1)
        ours, our_time, _ = measured(partial(our_scores, name, rows, epochs))
        theirs, their_time, _ = measured(partial(pyod_scores, name, dense, epochs), cap)
        seconds[name] = our_time, their_time
        capped += [name] * (theirs is None)
        areas = ["capped" if scores is None else f"{roc_auc(scores, is_outlier):.3f}" for scores in (ours, theirs)]
        print(f"{name:18}{our_time:8.2f}{their_time:9.2f}{their_time / our_time:9.1f}{areas[0]:>9}{areas[1]:>10}")
    our_time, their_time = np.sum([seconds[name] for name in PLAIN], axis=0)
    print(f"{'the first nine':18}{our_time:8.2f}{their_time:9.2f}{their_time / our_time:9.1f}")
    if capped:
        print(f"PyOD was ended after {cap:g} s on {', '.join(capped)}: those times and ratios are lower bounds.")


@main.command()
@click.option("--corpus", default="20ng", show_default=True)
@click.option("--epochs", default=100, show_default=True, help="For deep_autoencoder.")
def memory(corpus: str, epochs: int) -> None:
    """Each method learns and scores the whole corpus. The peak includes Python, torch and the corpus."""
    rows = weighted_rows(corpus)
    print(f"{corpus}: {rows.shape[0]} rows, {rows.shape[1]} terms, {epochs} epochs")
    print(f"{'method':18}{'seconds':>9}{'peak GB':>9}  finite")
    for name in PLAIN + NETWORKS:
        our_scores(name, warm_up_rows(), 1)
        scores, seconds, peak = measured(partial(our_scores, name, rows, epochs))
        print(f"{name:18}{seconds:9.1f}{peak:9.2f}  {scores is not None and np.isfinite(scores).all()}", flush=True)


@main.command()
@click.option("--corpus", default="bbc", show_default=True)
def pca(corpus: str) -> None:
    """Mean ROC AUC of our PCA score and of PyOD's, over every task."""
    rows = weighted_rows(corpus)[:150]
    gap = np.abs(pyod_pca_formula(rows, rows) / pyod_scores("pca", rows.toarray(), 0) - 1).max()
    print(f"On 150 rows, the formula used for PyOD's score is within a relative {gap:.1e} of PyOD itself.")
    for scenario in OUTLIER_SHARES:
        areas = []
        for train, test, is_outlier in splits(corpus, scenario):
            queries = train if test is None else test
            both = make_detector("pca").fit(train).outlier_score(queries), pyod_pca_formula(train, queries)
            areas.append([roc_auc(scores, is_outlier) for scores in both])
        print("{:12} occ {:.3f}  PyOD {:.3f}".format(scenario, *np.mean(areas, axis=0)))


@main.command()
def ocsvm() -> None:
    """Mean ROC AUC in text_single. At PyOD's tolerance libsvm stops early, so the order of the rows matters."""
    print(f"{'corpus':10}{'occ':>7}{'converged':>11}{'shuffled':>10}{'normal first':>14}")
    for corpus in ("la12", "ohscal", "reviews"):
        areas = []
        for rows, _, is_outlier in splits(corpus, "text_single"):
            kernel, shuffled = rbf_kernel(rows), np.arange(len(is_outlier))
            areas.append([roc_auc(our_scores("ocsvm", rows, 0), is_outlier)])
            for order, tolerance in ((shuffled, 1e-7), (shuffled, 1e-3), (is_outlier.argsort(kind="stable"), 1e-3)):
                ordered = kernel[np.ix_(order, order)]
                peer = OneClassSVM(kernel="precomputed", tol=tolerance).fit(ordered)
                areas[-1].append(roc_auc(-peer.score_samples(ordered), is_outlier[order]))
        print("{:10}{:7.3f}{:11.3f}{:10.3f}{:14.3f}".format(corpus, *np.mean(areas, axis=0)))


if __name__ == "__main__":
    main()
