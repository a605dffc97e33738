"""The form of a text: its characters, its make-up, and the places in it that never vary."""

import itertools
import re
import unicodedata
import zlib
from dataclasses import dataclass

import numpy as np

from occ.features.arrays import Features
from occ.features.views.base import TextView
from occ.features.wording import number_text
from occ.geometry import Rows
from occ.steps import step

_MOST_LEARNT_CHARACTERS = 1_500_000
_TOKEN = re.compile(r"\d+|[^\W\d]+|\S")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _counted(keys: np.ndarray, counts: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The counts of those `wanted` among the sorted keys, or 0."""
    distinct, inverse = np.unique(wanted, return_inverse=True)
    places = np.minimum(keys.searchsorted(distinct), len(keys) - 1)
    return (counts[places].T * (keys[places] == distinct)).T[inverse]


@step("characters", learnt="covers_empty_ grams_ counts_ contexts_ followers_")
@dataclass
class Characters(TextView):
    """The mean surprise of a character given the `order` - 1 before it (Witten and Bell 1991)."""

    is_score = True
    order: int = 5

    def _hashes(self, texts: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """For each length from 0, a hash of the characters that end at each place. Also where each text starts."""
        padded = ["\n" * self.order + _plain(text) for text in texts]
        codes = np.frombuffer("".join([*padded, "\n"]).encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
        hashes = [np.zeros(len(codes), np.uint64)]
        for _ in range(self.order):
            hashes.append((np.roll(hashes[-1], 1) + codes + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15))
        return hashes, np.cumsum([0, *map(len, padded)])

    def fit(self, features: Features, rows: Rows) -> bool:
        if not super().fit(features, rows):
            return False
        texts = np.array(list(dict.fromkeys(features.texts[self.covers(features)])), object)
        hashes = self._hashes(texts[: 1 + np.cumsum(list(map(len, texts))).searchsorted(_MOST_LEARNT_CHARACTERS)])[0]
        self.grams_, self.counts_, self.contexts_, self.followers_ = [], [], [], []
        for shorter, longer in itertools.pairwise(hashes):
            grams, first, counts = np.unique(longer, return_index=True, return_counts=True)
            contexts, owner = np.unique(np.roll(shorter, 1)[first], return_inverse=True)
            self.grams_.append(grams), self.counts_.append(counts.astype(np.int32)), self.contexts_.append(contexts)  # type: ignore[func-returns-value]
            self.followers_.append(np.c_[np.bincount(owner, counts), np.bincount(owner)].astype(np.int32))
        return True

    def _surprises(self, texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (hashes, starts), chances = self._hashes(texts), np.array(1 / 256)
        for at in range(self.order):
            total, kinds = _counted(self.contexts_[at], self.followers_[at], np.roll(hashes[at], 1)).T
            kinds = np.maximum(kinds, 1)
            chances = (_counted(self.grams_[at], self.counts_[at], hashes[at + 1]) + kinds * chances) / (total + kinds)
        return -np.log(chances), starts

    def __call__(self, features: Features, rows: Rows) -> Rows:
        surprises, starts = self._surprises(features.texts)
        bounds = np.c_[starts[:-1] + self.order, starts[1:] + 1]  # a text's characters and its end
        return np.add.reduceat(np.append(surprises, 0), bounds.ravel())[::2, None] / np.diff(bounds)

    def reason(self, features: Features, row: int, column: int) -> str:
        text = _plain(features.texts[row])
        surprises = self._surprises(features.texts[[row]])[0][self.order :]
        start = int(np.convolve(surprises, np.ones(min(16, len(surprises))), "valid").argmax())
        return f"unusual characters: {text[start : start + 16]!r}"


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
