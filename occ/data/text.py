"""From documents to term counts, and from counts to weighted unit rows (Park 2022, section 3.1)."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from occ.errors import OccError

MIN_DOCUMENTS = 2
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff]){{2,40}}")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")


def tokenise(document: str) -> list[str]:
    """Runs of two or more letters of any alphabet, folded, and overlapping pairs from scripts that have no spaces.

    Stored models depend on it, and their check rows go through it.
    """
    plain = unicodedata.normalize("NFKC", document).casefold()
    return _WORD.findall(plain) + ([] if plain.isascii() else _PAIR.findall(plain))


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


def count_all_terms(texts: Iterable[str], vocabulary: Sequence[str]) -> tuple[Any, tuple[str, ...]]:
    """Counts damped to 1 + ln(count), and their columns' terms: the vocabulary, followed by any new ones."""
    columns = {term: at for at, term in enumerate(vocabulary)}

    def tokenised() -> Iterator[list[str]]:
        for terms in map(tokenise, texts):
            for term in terms:
                columns.setdefault(term, len(columns))
            yield terms

    counts = count_terms(tokenised(), columns)
    counts.data = 1 + np.log(counts.data)
    return counts, tuple(columns)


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


def unit_rows(counts: Any, term_weights: np.ndarray) -> Any:
    """Count times weight, each row scaled to length 1. An empty row stays empty."""
    rows = sparse.csr_array(counts, dtype=float, copy=True)
    rows.data *= term_weights[rows.indices]
    rows.eliminate_zeros()
    rows.data /= np.repeat(np.sqrt((rows * rows).sum(axis=1)), np.diff(rows.indptr))
    return rows
