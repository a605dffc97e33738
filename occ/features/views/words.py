"""Texts as weighted terms."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from occ.data.text import inverse_document_frequency
from occ.features.arrays import Features
from occ.features.views.base import View
from occ.geometry import Geometry, Rows
from occ.geometry.distances import squared_lengths
from occ.geometry.local_models import sampled_neighbours
from occ.steps import step


def _topicality(rows: Rows) -> np.ndarray:
    """For each term, how much of its weight a document's neighbours share. Topic words score high."""
    sample, near = sampled_neighbours(Geometry(rows), 10)
    own = rows[sample]
    shared = sum((own * rows[column]).sum(axis=0) for column in near.T) / near.shape[1]
    return np.sqrt((np.maximum(shared, 0) + 0.003) / ((own * own).sum(axis=0) + 0.03))


@step("words", learnt="rarity_ weights_ covers_empty_")
@dataclass
class Words(View):
    """Rows of length 1, from damped counts times ln(N / df) and, if `topical`, times each term's topicality.

    The last column takes the length of all unknown terms. No training row uses it, so distances are those that the
    full vocabulary would give. An empty document lies wholly in it: as far from every real one as a document can be.
    """

    part = "text"
    topical: bool = True

    def fit(self, features: Features, rows: Rows) -> bool:
        if not features.has_terms().any():
            return False
        documents = features.take(np.flatnonzero(features.has_terms()))
        # One more, empty document is counted, so that a term found in every document still weighs a little.
        padded = documents.counts.copy()
        padded.resize((padded.shape[0] + 1, padded.shape[1] + 1))
        self.rarity_ = self.weights_ = (
            inverse_document_frequency(padded) if features.are_counts else np.ones(padded.shape[1])
        )
        if self.topical and len(documents) > 1:
            self.weights_ = self.weights_ * _topicality(self(documents, None))
        # Beside other columns an empty comment says nothing. Alone, it is an empty document.
        self.covers_empty_ = not features.numbers.shape[1] + features.codes.shape[1]
        return True

    def __call__(self, features: Features, rows: Rows) -> Rows:
        weighted, known = features.counts.copy(), len(self.weights_) - 1
        weighted.data *= self.weights_[np.minimum(weighted.indices, known)]
        unknown, length = np.sqrt(squared_lengths(weighted[:, known:])), np.sqrt(squared_lengths(weighted))
        unknown[length == 0] = length[length == 0] = 1
        rows = sparse.csr_array(sparse.hstack([weighted[:, :known], sparse.csr_array(unknown[:, None])], format="csr"))
        rows.data /= np.repeat(length, np.diff(rows.indptr))
        return rows

    def covers(self, features: Features) -> np.ndarray:
        return features.has_terms() | self.covers_empty_

    def reason(self, features: Features, row: int, column: int) -> str:
        counts = features.counts[[row]]
        known = np.minimum(counts.indices, len(self.weights_) - 1)
        rarity = np.abs(counts.data) * self.rarity_[known]
        ranked = sorted(zip(-rarity, (features.terms[at] for at in counts.indices), strict=True))
        return "unusual terms: " * bool(ranked) + ", ".join(term for _, term in ranked[:6])
