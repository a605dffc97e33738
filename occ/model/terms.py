"""Users' texts as term counts, and counts as the unit rows that the detector takes."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from occ.data.text import count_terms, inverse_document_frequency

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# Words of any alphabet with their vowel signs, and overlapping pairs from scripts that have no spaces.
_WORD = re.compile(rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff]){{2,40}}")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")


def terms_of(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text).casefold()
    return _WORD.findall(plain) + ([] if plain.isascii() else _PAIR.findall(plain))


def count_all_terms(texts: Iterable[str], vocabulary: Sequence[str]) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """Counts damped to 1 + ln(count), and their columns' terms: the vocabulary, followed by any new ones."""
    columns = {term: at for at, term in enumerate(vocabulary)}

    def tokenised() -> Iterator[list[str]]:
        for terms in map(terms_of, texts):
            for term in terms:
                columns.setdefault(term, len(columns))
            yield terms

    counts = count_terms(tokenised(), columns)
    counts.data = 1 + np.log(counts.data)
    return counts, tuple(columns)


def term_weights(counts: sparse.csr_array) -> np.ndarray:
    """A weight for each term, and last that of a term that no document had.

    One more, empty document is counted, so that a term found in every document still weighs a little.
    """
    padded = counts.copy()
    padded.resize((counts.shape[0] + 1, counts.shape[1] + 1))
    return inverse_document_frequency(padded)


def weighted(counts: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    scaled = counts.copy()
    scaled.data *= weights[np.minimum(scaled.indices, len(weights) - 1)]
    return scaled


def document_vectors(counts: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """Weighted rows of length 1, whose last column takes the length of all unknown terms.

    No training row uses that column, so distances are those that the full vocabulary would give.
    An empty document lies wholly in it: as far from every real one as a document can be.
    """
    scaled, known = weighted(counts, weights), len(weights) - 1
    unknown = np.sqrt(scaled[:, known:].power(2).sum(axis=1))
    length = np.sqrt(scaled.power(2).sum(axis=1))
    unknown[length == 0] = length[length == 0] = 1
    rows = sparse.hstack([scaled[:, :known], sparse.csr_array(unknown[:, None])], format="csr")
    rows.data /= np.repeat(length, np.diff(rows.indptr))
    return sparse.csr_array(rows)
