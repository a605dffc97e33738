"""The form of a text: its characters, its make-up, and the places in it that never vary."""

import re
import unicodedata
import zlib
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from occ.features.arrays import Features
from occ.features.views.base import TextView
from occ.features.views.words import term_weights, unit_vectors
from occ.features.wording import number_text
from occ.geometry import Rows
from occ.steps import step

_TOKEN = re.compile(r"\d+|[^\W\d]+|\S")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _masked(text: str, length: int) -> str:
    return re.sub(r"\d", "0", _plain(text[: 2 * length]))[:length]


def are_templates(texts: np.ndarray) -> bool:
    """Whether most texts repeat others but for their numbers, as lines that a program writes do."""
    return len({re.sub(r"\w*\d\w*", "0", text[:300]) for text in texts}) < len(texts) / 2


def _counted(keys: np.ndarray, counts: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The counts of those `wanted` among the sorted keys, or 0."""
    distinct, inverse = np.unique(wanted, return_inverse=True)
    places = np.minimum(keys.searchsorted(distinct), len(keys) - 1)
    return (counts[places].T * (keys[places] == distinct)).T[inverse]


@step("characters", learnt="covers_empty_ grams_ weights_")
@dataclass
class Characters(TextView):
    """Runs of three characters among a text's first `length`, weighted as words are. Every digit counts as 0."""

    length: int = 600

    def _grams(self, texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each run as one number, and the text that it is in."""
        masked = [f" {_masked(text, self.length)} " for text in texts]
        codes = np.frombuffer("".join(masked).encode("utf-32-le", "replace"), np.uint32).astype(np.int64)
        owners = np.repeat(np.arange(len(masked)), list(map(len, masked)))
        inside = owners[:-2] == owners[2:]
        return (codes[:-2] << 42 | codes[1:-1] << 21 | codes[2:])[inside], owners[2:][inside]

    def _counts(self, texts: np.ndarray) -> sparse.csr_array:
        """Runs that training lacked get the columns after its own."""
        grams, owners = self._grams(texts)
        distinct, inverse = np.unique(grams, return_inverse=True)
        known = _counted(self.grams_, 1 + np.arange(len(self.grams_)), distinct)
        columns = np.where(known > 0, known - 1, len(self.grams_) + np.arange(len(distinct)))[inverse]
        return sparse.csr_array(
            (np.ones(len(grams)), (owners, columns)), (len(texts), len(self.grams_) + len(distinct))
        )

    def fit(self, features: Features, rows: Rows) -> bool:
        if not super().fit(features, rows):
            return False
        texts = features.texts[self.covers(features)]
        self.grams_ = np.unique(self._grams(texts)[0])
        self.weights_ = term_weights(self._counts(texts)[:, : len(self.grams_)])
        return True

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return unit_vectors(self._counts(features.texts), self.weights_)

    def reason(self, features: Features, row: int, column: int) -> str:
        places = _counted(self.grams_, 1 + np.arange(len(self.grams_)), self._grams(features.texts[[row]])[0]) - 1
        start = int(
            np.convolve(np.append(self.weights_[places], 0), np.ones(min(20, len(places) + 1)), "valid").argmax()
        )
        return f"unusual characters: {_plain(features.texts[row])[start : start + 20]!r}"


_MAKE_UP = {"digits": r"\d", "capitals": r"[A-ZÀ-ÞА-Я]", "punctuation marks": r"[^\w\s]", "long numbers": r"\d{4,}"}


@step("make_up", learnt="covers_empty_ centre_ deviation_")
@dataclass
class MakeUp(TextView):
    """The logs of a text's length and of its counts of digits, capitals, marks and long numbers, standardised."""

    def _counts(self, texts: np.ndarray) -> np.ndarray:
        return np.array(
            [[len(text), *(len(re.findall(kind, text)) for kind in _MAKE_UP.values())] for text in map(_plain, texts)]
        )

    def fit(self, features: Features, rows: Rows) -> bool:
        if not super().fit(features, rows):
            return False
        logs = np.log1p(self._counts(features.texts[self.covers(features)]))
        self.centre_, self.deviation_ = logs.mean(axis=0), logs.std(axis=0) + 0.05
        return True

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return (np.log1p(self._counts(features.texts)) - self.centre_) / self.deviation_

    def reason(self, features: Features, row: int, column: int) -> str:
        own = features.take(np.array([row]))
        at = int(np.abs(self(own, None)).argmax())
        usual = number_text(round(np.expm1(self.centre_[at]), 1), 20)
        return (
            f"unusual form: {self._counts(own.texts)[0, at]:,} {['characters', *_MAKE_UP][at]}, where about "
            f"{usual} is usual"
        )


@step("fixed_places", learnt="covers_empty_ pairs_ counts_ contexts_ chances_")
@dataclass
class FixedPlaces(TextView):
    """The worst surprise of a token after the two before it, among a text's first `tokens`, as of a code in a log line.

    A number counts by its value and by its length. No token surprises more than a new one in its place would, so a
    place where anything goes never speaks.
    """

    is_score = True
    tokens: int = 60

    def _places(self, text: str) -> list[tuple[str, str]]:
        tokens = [*_TOKEN.findall(_plain(text[: 40 * self.tokens]).casefold())[: self.tokens], ""]
        before = ["", "", *("#" if token.isdigit() else token for token in tokens)]
        places = [
            (f"{first} {second}", token) for first, second, token in zip(before, before[1:], tokens, strict=False)
        ]
        return places + [(f"{context} ", "#" * len(token)) for context, token in places if token.isdigit()]

    def _keys(self, texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places = list(map(self._places, texts))
        keys = [
            zlib.crc32(context.encode()) << 31 | zlib.crc32(token.encode()) >> 1
            for own in places
            for context, token in own
        ]
        return np.array(keys, np.int64), np.cumsum([0, *map(len, places[:-1])])

    def fit(self, features: Features, rows: Rows) -> bool:
        if not super().fit(features, rows):
            return False
        pairs, counts = np.unique(self._keys(features.texts[self.covers(features)])[0], return_counts=True)
        contexts, owner = np.unique(pairs >> 31, return_inverse=True)
        totals = np.bincount(owner, counts)
        new = (np.bincount(owner, counts == 1) + 0.5) / (totals + 1)  # Good and Turing's chance of a new token
        is_fixed = new < 0.1
        self.contexts_, self.chances_ = contexts[is_fixed], np.c_[new, totals][is_fixed]
        self.pairs_, self.counts_ = pairs[is_fixed[owner]], counts[is_fixed[owner]]
        return bool(is_fixed.any())

    def _surprises(self, texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keys, starts = self._keys(texts)
        new, totals = _counted(self.contexts_, self.chances_, keys >> 31).T
        return -np.log(
            np.where(totals > 0, np.maximum(new, _counted(self.pairs_, self.counts_, keys) / (totals + 1)), 1)
        ), starts

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return np.maximum.reduceat(*self._surprises(features.texts))[:, None]

    def reason(self, features: Features, row: int, column: int) -> str:
        context, token = self._places(features.texts[row])[self._surprises(features.texts[[row]])[0].argmax()]
        what = f"a number of {len(token)} digits" if token.startswith("#") else repr(token) if token else "the end"
        return f"{what} is unusual {f'after {context.strip()!r}' if context.strip() else 'at the start'}"
