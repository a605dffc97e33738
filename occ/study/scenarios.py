"""Tasks and their seeded splits (Marques et al. 2023, sections 5.3 and 5.5; Park 2022, sections 3.3 to 3.5)."""

import itertools
from dataclasses import dataclass

import numpy as np

from occ.data.dataset import Dataset
from occ.seeds import derive_seed

TEST_SHARE = 0.2
OUTLIER_SHARES = {"text_multi": 0.1, "text_single": 0.05, "text_semi": 0.5}
# comp, rec, sci, talk and the rest; the paper does not list its five categories.
NEWSGROUP_CATEGORIES = {
    "comp": (1, 2, 3, 4, 5),
    "rec": (7, 8, 9, 10),
    "sci": (11, 12, 13, 14),
    "talk": (16, 17, 18, 19),
    "misc": (0, 6, 15),
}


@dataclass(frozen=True)
class Task:
    scenario: str
    name: str
    normal: tuple[int, ...]
    outlying: tuple[int, ...]


@dataclass(frozen=True)
class Split:
    """Row numbers. Without `test`, the training rows themselves are scored. Only `cv` sees `tuning_outliers`."""

    train: np.ndarray
    test: np.ndarray | None
    is_outlier: np.ndarray
    tuning_outliers: np.ndarray | None = None


def _newsgroup_tasks(dataset: Dataset, scenario: str) -> list[Task]:
    """For each ordered pair of categories, one class of the second against all or one of the first."""
    tasks = []
    for turn, (first, second) in enumerate(itertools.permutations(NEWSGROUP_CATEGORIES, 2)):
        normal, others = NEWSGROUP_CATEGORIES[first], NEWSGROUP_CATEGORIES[second]
        outlying = others[(turn + turn // 4) % len(others)]
        if scenario == "text_single":
            normal = (normal[turn % len(normal)],)
            first = dataset.classes[normal[0]]
        tasks.append(Task(scenario, f"{first} vs {dataset.classes[outlying]}", normal, (outlying,)))
    return tasks


def tasks_of(dataset: Dataset, scenario: str) -> list[Task]:
    """Empty where the scenario is not for this kind of dataset."""
    names, everyone = dataset.classes, range(len(dataset.classes))
    if dataset.is_text != scenario.startswith("text") or (dataset.collection == "synthetic") != (scenario == "type3"):
        return []
    if dataset.name == "20ng":
        return _newsgroup_tasks(dataset, scenario)
    normal = [label for label in everyone if dataset.inlier_class in (None, names[label])]
    rest = {label: tuple(other for other in everyone if other != label) for label in everyone}
    if scenario == "text_single":
        return [Task(scenario, f"{names[a]} vs {names[b]}", (a,), (b,)) for a in normal for b in rest[a]]
    if scenario in ("type1", "type3") or (dataset.is_text and dataset.inlier_class is not None):
        return [Task(scenario, names[label], (label,), rest[label]) for label in normal]
    if scenario == "type2" and len(normal) < 3:
        return []
    return [Task(scenario, f"not {names[label]}", rest[label], (label,)) for label in everyone if rest[label]]


def split_of(dataset: Dataset, task: Task, repeat: int, seed: int) -> Split:
    rng = np.random.default_rng(derive_seed(seed, dataset.name, task.scenario, task.name, repeat))
    normal, outlying = (
        rng.permutation(np.flatnonzero(np.isin(dataset.labels, side))) for side in (task.normal, task.outlying)
    )

    def share(rows: np.ndarray, fraction: float) -> int:
        return min(len(rows), max(1, round(fraction * len(rows))))

    taken = share(outlying, OUTLIER_SHARES.get(task.scenario, TEST_SHARE))
    if task.scenario in ("text_multi", "text_single"):
        mixed = rng.permutation(np.r_[normal, outlying[:taken]])
        return Split(mixed, None, np.isin(dataset.labels[mixed], task.outlying))
    if task.scenario == "text_semi":
        is_test = np.zeros(len(normal), bool)
        for label in task.normal:
            is_test[np.flatnonzero(dataset.labels[normal] == label)[1::2]] = True
    else:
        is_test = np.arange(len(normal)) < share(normal, TEST_SHARE)
    test = np.r_[normal[is_test], outlying[:taken]]
    return Split(normal[~is_test], test, np.arange(len(test)) >= is_test.sum(), outlying[taken:])
