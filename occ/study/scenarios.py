"""Tasks and their seeded splits (Marques et al. 2023, sections 5.3 and 5.5; Park 2022, sections 3.3 to 3.5).

To add a scenario, write the function that lists its tasks, and add it to SCENARIOS.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from occ.seeds import derive_seed

if TYPE_CHECKING:  # Airflow imports this at every parse
    from occ.data.dataset import Dataset

# comp, rec, sci, talk and the rest; the paper does not list its five categories.
NEWSGROUP_CATEGORIES = {
    "comp": (1, 2, 3, 4, 5),
    "rec": (7, 8, 9, 10),
    "sci": (11, 12, 13, 14),
    "talk": (16, 17, 18, 19),
    "misc": (0, 6, 15),
}

Count = Annotated[int, Field(ge=1, strict=True)]
Sides = dict[str, tuple[tuple[int, ...], tuple[int, ...]]]  # each task's normal and outlying classes, by its name


class SplitRules(BaseModel):
    """The fields of a spec that change a scenario's own way to split."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    test_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    outlier_test_share: Annotated[float, Field(gt=0, le=1)] | None = None
    contamination: Annotated[float, Field(ge=0, le=0.5)] | Literal["natural"] = 0.0
    max_normal_rows: Annotated[Count, Field(ge=4)] | None = None
    max_outliers: Count | None = None

    @property
    def changed_rules(self) -> dict[str, Any]:
        return self.model_dump(include=set(SplitRules.model_fields), exclude_defaults=True)


@dataclass(frozen=True)
class Scenario:
    """Without a `test_share`, outliers are hidden among the training rows, and those are scored."""

    title: str
    description: str
    needs: str  # of a dataset, in words
    sides: Callable[["Dataset"], Sides]
    test_share: float | None = 0.2
    outlier_share: float | None = None  # scored; by default as for the normal rows
    is_text: bool = False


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
    lower_contamination: float | None = None  # the share reached, where the outliers are too few for the one asked


def _normal_and_rest(dataset: "Dataset") -> dict[int, tuple[int, ...]]:
    """Each class that may be the normal one, with the other classes."""
    names, everyone = dataset.classes, range(len(dataset.classes))
    normal = [label for label in everyone if dataset.inlier_class in (None, names[label])]
    return {label: tuple(other for other in everyone if other != label) for label in normal}


def _one_normal(dataset: "Dataset") -> Sides:
    return {dataset.classes[label]: ((label,), rest) for label, rest in _normal_and_rest(dataset).items()}


def _one_outlying(dataset: "Dataset") -> Sides:
    return {f"not {name}": (rest, one) for name, (one, rest) in _one_normal(dataset).items() if rest}


def _type1(dataset: "Dataset") -> Sides:
    return _one_normal(dataset) if dataset.collection != "synthetic" else {}


def _type2(dataset: "Dataset") -> Sides:
    return _one_outlying(dataset) if len(_type1(dataset)) >= 3 else {}


def _type3(dataset: "Dataset") -> Sides:
    return _one_normal(dataset) if dataset.collection == "synthetic" else {}


def _newsgroups(dataset: "Dataset", one_normal: bool) -> Sides:
    """For each ordered pair of categories, one class of the second against all or one of the first."""
    sides: Sides = {}
    for turn, (first, second) in enumerate(itertools.permutations(NEWSGROUP_CATEGORIES, 2)):
        normal, others = NEWSGROUP_CATEGORIES[first], NEWSGROUP_CATEGORIES[second]
        outlying = others[(turn + turn // 4) % len(others)]
        if one_normal:
            normal = (normal[turn % len(normal)],)
            first = dataset.classes[normal[0]]
        sides[f"{first} vs {dataset.classes[outlying]}"] = normal, (outlying,)
    return sides


def _many_topics(dataset: "Dataset") -> Sides:
    if dataset.name == "20ng":
        return _newsgroups(dataset, one_normal=False)
    return _one_outlying(dataset) if dataset.inlier_class is None else _one_normal(dataset)


def _pairs_of_topics(dataset: "Dataset") -> Sides:
    if dataset.name == "20ng":
        return _newsgroups(dataset, one_normal=True)
    names = dataset.classes
    return {f"{names[a]} vs {names[b]}": ((a,), (b,)) for a, rest in _normal_and_rest(dataset).items() for b in rest}


SCENARIOS = {
    "type1": Scenario("Type I", "One class is normal, and all the others are outliers.", "a table", _type1),
    "type2": Scenario(
        "Type II",
        "One class is the outliers, and all the others together are normal.",
        "a table of three classes or more, none of them named as the normal one",
        _type2,
    ),
    "type3": Scenario(
        "Type III",
        "Synthetic clusters with local outliers. Each set is ranked as a dataset of its own. "
        "All come from one generator, so a significant difference speaks for that generator alone.",
        "a set of the collection synthetic",
        _type3,
    ),
    "text_multi": Scenario(
        "Text, many normal classes",
        "Unsupervised: part of one class is hidden among all the other classes, and the same documents are scored.",
        "a corpus of two classes or more",
        _many_topics,
        test_share=None,
        outlier_share=0.1,
        is_text=True,
    ),
    "text_single": Scenario(
        "Text, one normal class",
        "Unsupervised: part of one class is hidden in one other class, and the same documents are scored.",
        "a corpus of two classes or more",
        _pairs_of_topics,
        test_share=None,
        outlier_share=0.05,
        is_text=True,
    ),
    "text_semi": Scenario(
        "Text, semi-supervised",
        "Detectors learn from part of each normal class, and score the rest with part of the outlying class.",
        "a corpus of two classes or more",
        _many_topics,
        test_share=0.5,
        is_text=True,
    ),
}


def tasks_of(dataset: "Dataset", scenario: str) -> list[Task]:
    """Empty where the scenario is not for this kind of dataset."""
    sides = SCENARIOS[scenario].sides(dataset) if dataset.is_text == SCENARIOS[scenario].is_text else {}
    return [Task(scenario, name, *classes) for name, classes in sides.items()]


def shares_of(scenario: str, rules: SplitRules) -> tuple[float | None, float]:
    """The shares of the normal rows and of the outliers that are scored."""
    own = SCENARIOS[scenario]
    test_share = own.test_share and (rules.test_share or own.test_share)
    return test_share, rules.outlier_test_share or own.outlier_share or test_share or 1.0


def _part(count: int, share: float) -> int:
    return min(count, max(1, round(share * count)))


def _by_class(labels: np.ndarray, share: float) -> np.ndarray:
    """Marks that share of each class, at even steps."""
    marked = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        places = np.flatnonzero(labels == label)
        marked[places] = np.diff((np.arange(len(places) + 1) * share + 1e-9).astype(int)) > 0
    return marked


def split_of(dataset: "Dataset", task: Task, repeat: int, seed: int, rules: SplitRules | None = None) -> Split:
    rules, rng = (
        rules or SplitRules(),
        np.random.default_rng(derive_seed(seed, dataset.name, task.scenario, task.name, repeat)),
    )
    normal, outlying = (
        rng.permutation(np.flatnonzero(np.isin(dataset.labels, side))) for side in (task.normal, task.outlying)
    )
    odds = (
        len(outlying) / max(len(normal), 1)
        if rules.contamination == "natural"
        else rules.contamination / (1 - rules.contamination)
    )
    normal, (test_share, outlier_share) = normal[: rules.max_normal_rows], shares_of(task.scenario, rules)
    scored = _part(len(outlying[: rules.max_outliers]), outlier_share)
    if test_share is None:
        mixed = rng.permutation(np.r_[normal, outlying[:scored]])
        return Split(mixed, None, np.isin(dataset.labels[mixed], task.outlying))
    is_test = np.arange(len(normal)) < _part(len(normal), test_share)
    if dataset.is_text:
        is_test = _by_class(dataset.labels[normal], test_share)
    train = normal[~is_test]
    # Outliers that are not scored go into the training rows first, and then up to half of those that would be.
    wanted = round(odds * len(train))
    left = max(len(outlying) - wanted, (scored + 1) // 2)
    outlying, hidden = outlying[:left][: rules.max_outliers], outlying[left:]
    if len(hidden):
        train = rng.permutation(np.r_[train, hidden])
    test = np.r_[normal[is_test], outlying[:scored]]
    lower = len(hidden) / len(train) if len(hidden) < wanted else None
    return Split(train, test, np.arange(len(test)) >= is_test.sum(), outlying[scored:], lower)
