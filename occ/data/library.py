"""Every dataset by name: catalogued, bundled with scikit-learn, generated, or added by the user."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from occ.data.catalogue import BUNDLED, Entry, catalogue, fetch
from occ.data.dataset import Dataset
from occ.data.generated import RECIPES, generated
from occ.errors import OccError, Unavailable, listed, unknown_name
from occ.files import Place, checked_name, store

COLLECTIONS = ("real", "synthetic", "text", "raw-text", "adbench", "bundled", "generated", "user")
PREPARATION = 3  # raise it when a recipe changes, so that prepared files are made again


def _user_path(name: str) -> Place:
    return store("datasets", "user") / f"{checked_name('dataset', name)}.npz"


def _prepared_path(name: str) -> Place:
    return store("datasets", "prepared") / f"{name}.{PREPARATION}.npz"


def collections() -> dict[str, str]:
    """Each dataset's collection."""
    names = {name: entries[0].collection for name, entries in catalogue().items()} | dict.fromkeys(BUNDLED, "bundled")
    names |= dict.fromkeys(RECIPES, "generated")
    return names | dict.fromkeys(sorted(path.stem for path in store("datasets", "user").glob("*.npz")), "user")


def expand_names(names: Iterable[str]) -> list[str]:
    """Dataset names from names of datasets, collections, and the source `delft`."""
    known = collections()
    expanded, unknown = [], []
    for name in names:
        members = [name] if name in known else [other for other, collection in known.items() if name == collection]
        members = members or [other for other, entries in catalogue().items() if entries[0].source == name]
        if not members and name not in COLLECTIONS:
            unknown.append(str(unknown_name("dataset", name, [*known, *COLLECTIONS])))
        expanded += members
    if unknown:
        raise OccError("\n".join(unknown))
    return list(dict.fromkeys(expanded))


def describe_datasets() -> list[dict[str, object]]:
    """A line for each dataset. Nothing is fetched, so catalogued shapes are those of the files."""
    lines, prepared = [], set(store("datasets", "prepared").glob("*.npz"))
    for name, collection in collections().items():
        if collection in ("user", "generated"):
            dataset = load_dataset(name)
            shape, ready = (*dataset.rows.shape, len(dataset.classes)), True
        elif collection == "bundled":
            shape, ready = BUNDLED[name][1:], True
        else:
            entries = catalogue()[name]
            shape = (sum(int(entry.rows) for entry in entries), entries[0].columns, entries[0].classes)
            ready = _prepared_path(name) in prepared
        facts = dict(zip(("rows", "columns", "classes"), shape, strict=True))
        lines.append({"name": name, "collection": collection, **facts, "ready": "yes" if ready else "no"})
    return lines


def load_dataset(name: str) -> Dataset:
    """Fetches and prepares the dataset on first use. Repeated rows are kept."""
    collection = collections().get(name)
    if collection is None:
        raise unknown_name("dataset", name, collections())
    if collection == "user":
        return Dataset.load(_user_path(name))
    if collection == "generated":
        return generated(name)
    path = _prepared_path(name)
    with suppress(FileNotFoundError, OccError):  # a damaged one can be made again from the checked file
        return Dataset.load(path)
    dataset = _bundled(name) if collection == "bundled" else _catalogued(catalogue()[name])
    dataset.save(path)
    return dataset


def load_each(names: Iterable[str], on_unfetched: Callable[[str, OccError], None]) -> Iterable[Dataset]:
    """Goes on past a catalogued dataset that cannot be fetched, unless `on_unfetched` raises."""
    for name in names:
        try:
            dataset = load_dataset(name)
        except OccError as error:
            if name not in catalogue():
                raise
            on_unfetched(name, error)
        else:
            yield dataset


def fetch_all(names: Iterable[str], on_dataset: Callable[[Dataset], None]) -> None:
    """Fetches all that it can, and only then fails on the rest."""
    errors: dict[str, OccError] = {}
    for dataset in load_each(expand_names(names), errors.__setitem__):
        on_dataset(dataset)
    if errors:
        first, *others = errors
        kind = Unavailable if any(isinstance(error, Unavailable) for error in errors.values()) else OccError
        raise kind(f"{errors[first]}{f' Nor could these be fetched: {listed(others, 50)}.' if others else ''}")


def dataset_with_digest(name: str, expected: str) -> Dataset | None:
    """The dataset with or without its repeated rows, whichever has that digest. None if it has been replaced."""
    dataset = load_dataset(name)
    if dataset.digest != expected:
        dataset = dataset.without_copies()
    return dataset if dataset.digest == expected else None


def replaced_datasets(digests: Iterable[tuple[str, str]]) -> list[str]:
    """Of these names and digests. Only what the user added can be replaced."""
    known = collections()
    return [name for name, digest in digests if known.get(name) == "user" and not dataset_with_digest(name, digest)]


def save_user_dataset(dataset: Dataset, replace_existing: bool = False) -> Dataset:
    """Stores it under its name, and returns what was stored."""
    path, taken = _user_path(dataset.name), collections().get(dataset.name)
    if taken not in (None, "user") or (not taken and dataset.name in (*COLLECTIONS, "delft")):
        raise OccError(f"{dataset.name!r} already names a built-in dataset or collection. Choose another name.")
    if taken and not replace_existing:
        raise OccError(f"A dataset named {dataset.name!r} exists. Choose another name, or pass --replace.")
    stored = replace(dataset, collection="user", source=dataset.name)
    stored.save(path)
    return stored


def _bundled(name: str) -> Dataset:
    import sklearn.datasets

    bunch = getattr(sklearn.datasets, BUNDLED[name][0])()
    classes = tuple(map(str, bunch.target_names))
    return Dataset(name, bunch.data.astype(float), bunch.target, classes, None, "bundled", name)


def _catalogued(entries: list[Entry]) -> Dataset:
    from scipy.io import loadmat

    first = entries[0]
    if first.collection in ("text", "raw-text"):
        from occ.data.corpora import read_corpus

        return read_corpus(first, [fetch(entry) for entry in entries])
    if first.collection == "adbench":
        with np.load(fetch(first), allow_pickle=False) as arrays:
            rows, labels = np.ascontiguousarray(arrays["X"], float), arrays["y"].astype(int)
        return Dataset(first.dataset, rows, labels, ("0", "1"), "0", first.collection, first.source)
    record = loadmat(fetch(first))["data"][0, 0]  # a PRTools dataset
    numbers, labels = np.unique(record["nlab"].ravel().astype(int), return_inverse=True)
    rows = np.ascontiguousarray(record["data"], float)
    inlier_class = None if first.inlier_class == "each" else first.inlier_class
    classes = tuple(map(str, numbers))
    return Dataset(first.dataset, rows, labels, classes, inlier_class, first.collection, first.source)
