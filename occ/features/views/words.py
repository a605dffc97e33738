"""Texts as weighted terms."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from occ.data.text import inverse_document_frequency
from occ.features.arrays import Features
from occ.features.views.base import TextView
from occ.geometry import Geometry, Rows
from occ.geometry.distances import squared_lengths
from occ.geometry.local_models import sampled_neighbours
from occ.steps import step


def term_weights(counts: sparse.csr_array) -> np.ndarray:
    """A weight for each term, and last that of a term that no document had.

    One more, empty document is counted, so that a term found in every document still weighs a little.
    """
    padded = counts.copy()
    padded.resize((counts.shape[0] + 1, counts.shape[1] + 1))
    return inverse_document_frequency(padded)


def unit_vectors(counts: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """Weighted rows of length 1, whose last column takes the length of all unknown terms.

    No training row uses that column, so distances are those that the full vocabulary would give.
    An empty document lies wholly in it: as far from every real one as a document can be.
    """
    weighted, known = counts.copy(), len(weights) - 1
    weighted.data *= weights[np.minimum(weighted.indices, known)]
    unknown, length = np.sqrt(squared_lengths(weighted[:, known:])), np.sqrt(squared_lengths(weighted))
    unknown[length == 0] = length[length == 0] = 1
    rows = sparse.csr_array(sparse.hstack([weighted[:, :known], sparse.csr_array(unknown[:, None])], format="csr"))
    rows.data /= np.repeat(length, np.diff(rows.indptr))
    return rows


def _topicality(rows: Rows) -> np.ndarray:
    """For each term, how much of its weight a document's neighbours share. Topic words score high."""
    sample, near = sampled_neighbours(Geometry(rows), 10)
    own = rows[sample]
    shared = sum((own * rows[column]).sum(axis=0) for column in near.T) / near.shape[1]
    return np.sqrt((np.maximum(shared, 0) + 0.003) / ((own * own).sum(axis=0) + 0.03))


@step("words", learnt="rarity_ weights_ covers_empty_")
@dataclass
class Words(TextView):
    """Rows of length 1, from damped counts times ln(N / df) and, if `topical`, times each term's topicality."""

    topical: bool = True

    def fit(self, features: Features, rows: Rows) -> bool:
        super().fit(features, rows)
        if not features.has_terms().any():
            return False
        documents = features.take(np.flatnonzero(features.has_terms()))
        self.rarity_ = self.weights_ = term_weights(documents.counts) ** features.are_counts
        if self.topical and len(documents) > 1:
            self.weights_ = self.weights_ * _topicality(self(documents, None))
        return True

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return unit_vectors(features.counts, self.weights_)

    def reason(self, features: Features, row: int, column: int) -> str:
        counts = features.counts[[row]]
        known = np.minimum(counts.indices, len(self.weights_) - 1)
        rarity = np.abs(counts.data) * self.rarity_[known]
        ranked = sorted(zip(-rarity, (features.terms[at] for at in counts.indices), strict=True))
        return "unusual terms: " * bool(ranked) + ", ".join(term for _, term in ranked[:6])


@step("missing_words", learnt="covers_empty_ terms_ costs_ known_")
@dataclass
class MissingWords(TextView):
    """How unlikely it is for a text to lack the words that it lacks, among those that nearly every good one has."""

    is_score = True

    def fit(self, features: Features, rows: Rows) -> bool:
        if not super().fit(features, rows):
            return False
        count = features.has_terms().sum()
        lacking = (count - np.bincount(features.counts.indices) + 0.5) / (count + 1)
        self.terms_ = np.flatnonzero(lacking < 0.05)
        self.costs_ = -np.log(lacking[self.terms_])
        self.known_ = len(lacking)
        return len(self.terms_) > 0

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return (features.counts[:, self.terms_].toarray() == 0) @ self.costs_[:, None]

    def reason(self, features: Features, row: int, column: int) -> str:
        lacking = np.setdiff1d(self.terms_, own := features.counts[[row]].indices)[:6]
        if (own >= self.known_).mean() > 0.5:  # its new words say more
            return ""
        return "it lacks words that good texts have: " * bool(len(lacking)) + ", ".join(
            features.terms[at] for at in lacking
        )
