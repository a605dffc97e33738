"""Members, each a detector on a view, and their scores of rows that they did not learn from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from occ.calibration.splits import recurring
from occ.detectors.base import Detector, learn_together, score_together
from occ.ensemble.fusion import Fusion, references
from occ.ensemble.rare_kinds import RareKinds
from occ.errors import NotApplicable, unknown_name
from occ.features import Features
from occ.features.views import VIEWS, View
from occ.geometry import Geometry, Queries, Rows
from occ.steps import step

_BLOCK_CELLS = 1_000_000

FusionRule = Callable[[tuple[np.ndarray, ...]], Fusion]  # from the members' references


@step("member", learnt="detector texts")
@dataclass(frozen=True)
class Member:
    name: str
    view: str
    detector: Detector | None  # None for a view that is a score, or where there was nothing to learn from
    texts: tuple[str, ...] = ()  # how the detector's training texts begin, for reasons; one member keeps them


def view_rows(views: Mapping[str, View], features: Features) -> Callable[[str | None], Rows]:
    """Gives a view's rows by its name, computing each once."""
    found: dict[str | None, Rows] = {None: None}

    def rows(name: str | None) -> Rows:
        for each in reversed(lineage(views, name)):
            if each not in found:
                found[each] = views[each](features, found[views[each].source])
        return found[name]

    return rows


def lineage(views: Mapping[str, View], name: str | None) -> list[str]:
    """The view, its source, and so on."""
    return [] if name is None else [name, *lineage(views, views[name].source)]


def _sources(name: str | None) -> list[str]:
    if name is not None and name not in VIEWS:
        raise unknown_name("view", name, VIEWS)
    return [] if name is None else [name, *_sources(VIEWS[name]().source)]


def fit_views(names: Sequence[str], features: Features) -> tuple[dict[str, View], Callable[[str | None], Rows]]:
    """Those of the views and their sources that have anything to see, and their rows."""
    views: dict[str, View] = {}
    rows, bad = view_rows(views, features), view_rows(views, features.known_bad or features)

    for name in dict.fromkeys(each for wanted in names for each in reversed(_sources(wanted))):
        view = VIEWS[name]()
        if view.source in (None, *views) and view.fit(features, rows(view.source)):
            if features.known_bad:
                view.fit_against(rows(view.source), bad(view.source))
            views[name] = view
    return views, rows


@step("ensemble", learnt="views members fusion rare_kinds")
@dataclass(frozen=True)
class Ensemble:
    views: dict[str, View]
    members: tuple[Member, ...]
    fusion: Any = None
    rare_kinds: RareKinds | None = None

    def speaks(self, member: Member) -> bool:
        return member.view in self.views and (member.detector is not None or self.views[member.view].is_score)

    def released(self) -> Self:
        """Drops what scoring keeps for speed, which can be several times the size of the rows."""
        for member in self.members:
            if member.detector is not None:
                member.detector.geometry_.release()
        return self

    def measuring(self) -> np.ndarray:
        """The members that judge a row by where it lies, and so have nothing to say on one of a rare kind."""
        return np.array(["plain" in lineage(self.views, member.view) for member in self.members])

    def _block_scores(self, features: Features) -> np.ndarray:
        scores, rows = np.full((len(self.members), len(features)), np.nan), view_rows(self.views, features)
        queries: dict[str, Queries] = {}  # members of one view share its neighbour table
        for own, member in zip(scores, self.members, strict=True):
            if not self.speaks(member) or not (covered := self.views[member.view].covers(features)).any():
                continue
            if member.detector is None:
                own[covered] = rows(member.view)[covered].max(axis=1)
            else:
                if member.view not in queries:
                    chosen = rows(member.view) if covered.all() else rows(member.view)[covered]
                    queries[member.view] = Queries(member.detector.geometry_, chosen)
                own[covered] = score_together([member.detector], queries[member.view])[0]
        if self.rare_kinds:
            scores[np.ix_(self.measuring(), self.rare_kinds.hold(rows(self.rare_kinds.view)))] = np.nan
        return scores

    def member_scores(self, features: Features) -> np.ndarray:
        """A row for each member."""
        size = (
            max(128, _BLOCK_CELLS // (features.design.shape[1] + 100))
            if isinstance(features.design, np.ndarray)
            else 4096
        )
        blocks = (features.take(slice(start, start + size)) for start in range(0, len(features), size))
        return np.concatenate([np.empty((len(self.members), 0)), *map(self._block_scores, blocks)], axis=1)

    def scores(self, features: Features) -> np.ndarray:
        return self.fusion(self.member_scores(features))


def fit_members(
    members: Sequence[Member], features: Features, most_rows: int, unlimited: str | None = None
) -> Ensemble:
    """They learn from the first `most_rows`, but those of the view `unlimited` from all."""
    whole, features = features, features.take(slice(most_rows))
    views, rows = fit_views([member.view for member in members], features)

    @cache
    def geometry(name: str) -> Geometry:
        return Geometry(
            view_rows(views, whole)(name) if name == unlimited else rows(name)[views[name].covers(features)]
        )

    fitted = []
    for member in members:
        fitted.append(replace(member, detector=None))
        if member.view in views and member.detector is not None:
            with suppress(NotApplicable):
                learn_together([model := clone(member.detector)], geometry(member.view))
                fitted[-1] = replace(member, detector=model)
                if (
                    views[member.view].part == "text"
                    and features.texts is not None
                    and not any(m.texts for m in fitted)
                ):
                    texts = features.texts[views[member.view].covers(features)]
                    first = np.unique(geometry(member.view).copy_groups, return_index=True)[1]
                    kept = texts[first] if model.collapses_copies else texts
                    fitted[-1] = replace(fitted[-1], texts=tuple(" ".join(text[:200].split())[:80] for text in kept))
    for member in fitted:
        if member.detector is not None:
            geometry(member.view).release()
    return Ensemble(views, tuple(fitted))


def cross_fit(
    fit: Callable[[Features], Ensemble], features: Features, folds: np.ndarray, order: np.ndarray
) -> Iterator[tuple[Ensemble, np.ndarray]]:
    """For each fold, the members that `fit` makes of the other rows, in that `order`, and their scores of its own."""
    for fold in range(folds.max() + 1):
        rest, held = order[folds[order] != fold], np.flatnonzero(folds == fold)
        ensemble = fit(features.take(rest if len(rest) else held))
        scores = ensemble.member_scores(features.take(held))
        yield ensemble.released(), scores
        del ensemble  # before the next is fitted


def in_row_order(fold_scores: Sequence[np.ndarray], folds: np.ndarray) -> np.ndarray:
    return np.hstack(fold_scores)[:, np.argsort(np.argsort(folds, kind="stable"))]


def settle_ties(final: Ensemble, features: Features, folds: np.ndarray, held_out: np.ndarray) -> None:
    """Raises rows that recur in a view to the score that the final members give them, as new rows like them will get.

    The folds' slightly lower scores would otherwise have a whole kind of row flagged. None is lowered: rows may look
    alike, and normal, only because the final members have learnt from them.
    """
    rows = view_rows(final.views, features)
    for scores, member in zip(held_out, final.members, strict=True):
        if final.views[member.view].part != "known bad":
            alike, examples, which = recurring(Geometry(rows(member.view)).copy_groups, folds, 4)
            settled = replace(final, members=(member,)).member_scores(features.take(examples))[0][which]
            scores[alike] = np.fmax(scores[alike], settled)


def cross_fuse(rule: FusionRule, held_out: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, list[Fusion]]:
    """Held-out fused scores and each fold's rule. A row is no part of the references that it is ranked against."""
    fusions = [rule(references(held_out[:, folds != fold])) for fold in range(folds.max() + 1)]
    scores = np.empty(len(folds))
    for fold, fusion in enumerate(fusions):
        scores[folds == fold] = fusion(held_out[:, folds == fold])
    return scores, fusions


@dataclass(frozen=True)
class Fitted:
    """An ensemble of all the rows, or else one for each fold, with what the folds gave."""

    ensembles: tuple[Ensemble, ...]
    scores: np.ndarray
    member_scores: np.ndarray
    leaderboard: tuple[dict[str, Any], ...]
    trials: tuple[dict[str, Any], ...] = ()
