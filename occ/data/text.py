"""From documents to term counts, and from counts to weighted unit rows (Park 2022, section 3.1)."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from occ.errors import OccError

WORD = re.compile(r"[^\W\d_]{2,}")
MIN_DOCUMENTS = 2


def tokenise(document: str) -> list[str]:
    """Runs of two or more letters, in lower case."""
    return WORD.findall(document.lower())


def count_terms(documents: Iterable[Sequence[str]], columns: Mapping[str, int]) -> Any:
    """A CSR array of counts from tokenised documents. Terms without a column are left out."""
    starts = [0]
    terms: list[int] = []
    counts: list[int] = []
    for tokens in documents:
        tally = Counter(columns[token] for token in tokens if token in columns)
        terms += tally.keys()
        counts += tally.values()
        starts.append(len(terms))
    parts = np.array(counts, np.float64), np.array(terms, np.int32), np.array(starts, np.int32)
    return sparse.csr_array(parts, (len(starts) - 1, len(columns))).sorted_indices()


def learn_counts(texts: Iterable[str]) -> tuple[Any, list[str]]:
    """Term counts and the vocabulary: every term that is in at least two documents."""
    documents = [tokenise(text) for text in texts]
    frequency = Counter(term for tokens in documents for term in set(tokens))
    vocabulary = sorted(term for term, count in frequency.items() if count >= MIN_DOCUMENTS)
    if not vocabulary:
        raise OccError("No word occurs in two documents, so the vocabulary is empty. Give more or longer texts.")
    return count_terms(documents, {term: column for column, term in enumerate(vocabulary)}), vocabulary


def inverse_document_frequency(counts: Any) -> np.ndarray:
    """ln(N / df). scikit-learn's smoothed form keeps common words, which costs much accuracy."""
    return np.log(counts.shape[0] / np.maximum(np.bincount(counts.indices, minlength=counts.shape[1]), 1))


def unit_rows(counts: Any, term_weights: np.ndarray, sublinear: bool = False) -> Any:
    """Count (or 1 + ln count) times weight, each row scaled to length 1. An empty row stays empty."""
    rows = sparse.csr_array(counts, dtype=float, copy=True)
    rows.data = (1 + np.log(rows.data) if sublinear else rows.data) * term_weights[rows.indices]
    rows.eliminate_zeros()
    rows.data /= np.repeat(np.sqrt((rows * rows).sum(axis=1)), np.diff(rows.indptr))
    return rows
