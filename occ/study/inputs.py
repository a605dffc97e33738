"""A dataset's rows in the form that a detector of a study is to get them."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from occ.data.dataset import Dataset
from occ.data.library import dataset_with_digest
from occ.data.roles import Column
from occ.data.tables.frames import document_table
from occ.data.text import inverse_document_frequency, unit_rows
from occ.ensemble.members import fit_views, view_rows
from occ.errors import NotApplicable, OccError
from occ.features import Features
from occ.features.encoder import Encoder, remembered
from occ.features.profile import learn_profile
from occ.features.schema import Schema
from occ.files import atomic_file, store
from occ.files.locks import locked
from occ.geometry import Rows
from occ.seeds import digest


@lru_cache(maxsize=1)
def planned_dataset(name: str, expected_hash: str) -> Dataset:
    if (dataset := dataset_with_digest(name, expected_hash)) is None:
        raise OccError(f"The dataset {name} has changed since the study was planned. Run the study again.")
    return dataset


def as_in_the_papers(dataset: Dataset, train: np.ndarray, standardise: bool) -> Rows:
    rows = dataset.rows
    if dataset.is_text:  # weights come from the whole corpus, as in Park 2022; they use no label
        return unit_rows(rows, inverse_document_frequency(rows))
    if standardise:
        return (rows - rows[train].mean(axis=0)) / np.where(
            np.ptp(rows[train], axis=0) > 0, rows[train].std(axis=0), 1.0
        )
    return rows


def remember_embeddings(dataset: Dataset, encoder: Encoder | None) -> None:
    """A corpus is embedded once, for all workers and studies, and kept under OCC_STORE."""
    if encoder is None:
        return
    texts = document_table(range(len(dataset.texts)), dataset.texts, dataset.name).texts("text")
    path = store("embeddings") / f"{digest(texts, encoder.weights)}.npy"
    if not path.exists():
        with locked(path.parent / f"{path.stem}.lock"):
            if not path.exists():
                with atomic_file(path) as file:
                    np.save(file, encoder.embed(texts).astype(np.float32))
    remembered(encoder.weights).clear()
    with path.open("rb") as stored:
        remembered(encoder.weights).update(zip(texts, np.load(stored), strict=True))


def in_view(dataset: Dataset, train: np.ndarray, view: str) -> Rows:
    """As the pipeline would see them, having learnt from the training rows alone."""
    rows = dataset.rows
    if dataset.texts:
        schema = Schema((Column("text", "text", ""),), encoder=Encoder.named(None) if view == "embeddings" else None)
        remember_embeddings(dataset, schema.encoder)
        features = schema.read(document_table(range(len(dataset.texts)), dataset.texts, dataset.name))
        schema = replace(schema, vocabulary=schema.with_terms(features.take(train)).terms)
        features, learnt = schema.with_terms(features), schema.with_terms(features.take(train))
    elif sparse.issparse(rows):
        learnt = (features := Schema.of(rows, ()).read(rows)).take(train)
    else:
        features = Features(rows, np.empty((len(rows), 0), np.int64))
        learnt = (
            features := learn_profile(features, np.isin(np.arange(len(rows)), train), train).with_design(features)
        ).take(train)
    if view not in (views := fit_views([view], learnt)[0]):
        raise NotApplicable(f"The view {view!r} has nothing to see in this dataset.")
    return view_rows(views, features)(view)


def for_the_pipeline(dataset: Dataset, embeddings: str | None) -> Rows:
    """A table or counts as they are, and raw texts by their places."""
    if not dataset.texts:
        return dataset.rows
    remember_embeddings(dataset, Encoder.named(embeddings))
    return np.arange(len(dataset.texts), dtype=float)[:, None]
