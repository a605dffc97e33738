"""Results worked out in stacks, against one row at a time."""

import json
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from occ.metrics import measured
from occ.study import results, summary
from occ.study.plan import plan_units
from occ.study.spec import StudySpec
from occ.study.store import save_study, unit_path, write_unit

DETECTORS = ["knn", "lof", "parzen", "gmm"]
SPEC = StudySpec(name="made", datasets=["sklearn-iris"], detectors=DETECTORS, criteria=["sds", "fixed"], repeats=2)


def made_up_rows(rng, labels):
    for criterion in ("fixed", "sds"):
        if rng.random() < 0.3:
            yield {"criterion": criterion, "status": "skipped", "reason": "Too few rows."}
        else:
            figures = {"loss": rng.integers(3) / 4, "seconds": rng.random(), "threshold": rng.normal()}
            scores = {"outlier_score": rng.normal(size=len(labels)).round(1), "is_outlier": labels}
            yield {"criterion": criterion, "status": "ok", "reason": "", "params": "{}", **figures, **scores}


def expected(row, stored):
    """Its measures and params, or None where it is skipped."""
    ready = {name: own for (split, name, criterion), own in stored.items() if (split, criterion) == row[::2]}
    if row[1] in DETECTORS:
        own = ready.get(row[1])
        return own and measured(own["outlier_score"], own["is_outlier"], own["threshold"]) | {"params": "{}"}
    if len(ready) < 2:
        return None
    mean = np.mean([own["loss"] for own in ready.values()])
    kept = {name: own for name, own in ready.items() if row[1] == "rrf_selected" and own["loss"] < mean} or ready
    fused = sum(1 / (60 + rankdata(-own["outlier_score"])) for own in kept.values())
    totals = {"params": json.dumps({"members": list(kept)}), "seconds": sum(own["seconds"] for own in ready.values())}
    return measured(fused, next(iter(kept.values()))["is_outlier"]) | totals


@given(seed=st.integers(0, 2**31), block=st.sampled_from([1, 9, 1000]), cells=st.sampled_from([1, 100, 2**16]))
def test_any_blocks_and_stacks_give_what_each_split_gives_alone(seed, block, cells):
    rng, stored = np.random.default_rng(seed), {}
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OCC_HOME", home)
        patch.setattr(results, "BLOCK_UNITS", block)
        patch.setattr(summary, "STACK_CELLS", cells)
        study, kinds = save_study(SPEC, plan_units(SPEC)), [rng.random(count) < 0.4 for count in (3, 12, 12)]
        for split, units in study.units.groupby("split"):
            labels = kinds[rng.integers(3)]
            for unit in units.itertuples():
                write_unit(unit_path(unit.key), rows := list(made_up_rows(rng, labels)))
                stored |= {(split, unit.detector, row["criterion"]): row for row in rows if row["status"] == "ok"}
        table = results.study_results(study).set_index(["split", "detector", "criterion"])
    assert len(table) == 6 * (8 + 3)
    for row, found in table.to_dict("index").items():
        wanted = expected(row, stored)
        assert found["status"] == ("ok" if wanted else "skipped")
        np.testing.assert_equal({name: found[name] for name in wanted or ()}, wanted or {})
