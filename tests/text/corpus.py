"""Small generated corpora: each class draws its words from its own part of the vocabulary, and from all of it."""

import numpy as np
from scipy import sparse

from occ.data.dataset import Dataset
from occ.data.text import inverse_document_frequency, unit_rows

METHODS = ["knn", "fast_abod", "hbos", "ocsvm", "lof", "iforest", "bagged_lof", "bagged_knn", "pca"]
METHODS += ["deep_autoencoder", "kurtosis_iforest"]


def topic_corpus(sizes, terms=300, words=30, seed=0, name="topics"):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    chances = (1 + 30 * (np.arange(terms) % len(sizes) == labels[:, None])) / (3 + np.arange(terms))
    counts = rng.multinomial(words, chances / chances.sum(axis=1, keepdims=True))
    classes = tuple(f"c{label}" for label in range(len(sizes)))
    return Dataset(name, sparse.csr_array(counts, dtype=float), labels, classes, None, "user", name)


def documents(count, terms=300, seed=0):
    counts = topic_corpus([count], terms, seed=seed).rows
    return unit_rows(counts, inverse_document_frequency(counts))
