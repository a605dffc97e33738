"""How far normal and outlying documents lie from their nearest and farthest neighbours (Park 2022, Figure 1)."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from occ.errors import OccError
from occ.files import store, write_text
from occ.seeds import derive_seed, digest
from occ.study.spec import StudySpec
from occ.study.store import Study

SCENARIOS = ("text_semi", "text_multi")
SAMPLE = 300  # of each kind of document
REVISION = 1  # raise it when the measurement changes, so that cached figures are made again


def measure_distances(spec: StudySpec, unit: Mapping[str, Any]) -> dict[str, float]:
    """Mean distances from a sample of the scored documents to the training documents, each leaving itself out."""
    from occ.geometry import Queries
    from occ.study.compute import prepare_split

    ready = prepare_split(spec, unit)
    geometry = ready.problem.geometry
    scored = ready.test or geometry.itself
    rng = np.random.default_rng(derive_seed(spec.seed, unit["dataset"], unit["scenario"], "distances"))
    # An empty document is at distance 1 from all others, and would be nearly everyone's nearest.
    has_terms, scored_has_terms = (abs(rows).sum(axis=1) > 0 for rows in (geometry.rows, scored.rows))
    means: dict[str, float] = {}
    for kind, wanted in (("normal", ~ready.is_outlier), ("outlying", ready.is_outlier)):
        sample = rng.permutation(np.flatnonzero(wanted & scored_has_terms))[:SAMPLE]
        queries = Queries(geometry, scored.rows[sample], own=None if ready.test else sample)
        nearest, farthest = [], []
        for _, squared in queries.blocks(keep=False):
            usable = has_terms & np.isfinite(squared)
            nearest += squared.min(axis=1, where=usable, initial=np.inf).tolist()
            farthest += squared.max(axis=1, where=usable, initial=0.0).tolist()
        if not nearest or not np.isfinite(nearest).all():
            raise OccError(f"Its first split has too few {kind} documents with any terms.")
        means |= {f"nearest, {kind}": np.sqrt(nearest).mean(), f"farthest, {kind}": np.sqrt(farthest).mean()}
    geometry.release()
    return {name: float(means[name]) for name in sorted(means, key=lambda name: name.startswith("farthest"))}


def _cached(spec: StudySpec, unit: Mapping[str, Any]) -> dict[str, float]:
    from occ.study import plan

    facts = [unit[name] for name in ("dataset", "dataset_hash", "scenario", "task")]
    path = store("distances") / f"{digest(REVISION, plan.REVISION, spec.seed, facts, spec.changed_rules)}.json"
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        means = measure_distances(spec, unit)
    write_text(path, json.dumps(means))
    return means


def corpus_distances(study: Study) -> dict[str, dict[str, dict[str, float] | str]]:
    """By scenario and corpus: the mean distances in its first split, or why they could not be had."""
    firsts = study.units[study.units["scenario"].isin(SCENARIOS)].drop_duplicates(["dataset", "scenario"])
    found: dict[str, dict[str, dict[str, float] | str]] = {}
    for unit in firsts.to_dict("records"):
        by_corpus = found.setdefault(unit["scenario"], {})
        try:
            by_corpus[unit["dataset"]] = _cached(study.spec, unit)
        except (OccError, OSError) as error:
            by_corpus[unit["dataset"]] = str(error)
    return found
