"""Check rows: raw cells that a model stores with its scores for them, and scores again from scratch when it loads."""

import unicodedata
from typing import Any

import numpy as np
from scipy import sparse

from occ.data.tables import as_table
from occ.features.timeline import History
from occ.model.pipeline import Model

_ROWS = 8
_ODD_TEXT = f"It's 42nd_Straße, {unicodedata.normalize('NFD', 'ÉTÉ')} a ﬁn e-mail 東京都 हिन्दी"


def check_cells(model: Model) -> Any:
    """Training rows, every other one pushed off the centre, and texts of known words in odd forms."""
    schema, profile, random = model.schema, model.profile, np.random.default_rng(0)
    terms = random.random((_ROWS, len(schema.vocabulary))) < 20 / (1 + np.arange(len(schema.vocabulary)))
    if schema.matrix:
        return sparse.csr_array(1.0 * terms)
    rows, is_odd = profile.reference.take(np.arange(_ROWS) % len(profile.reference)), np.arange(_ROWS) % 2
    numbers = iter(
        (
            rows.numbers + random.normal(0, 3, rows.numbers.shape) * is_odd[:, None] * profile.scale[: len(profile.low)]
        ).T.tolist()
    )
    cells: dict[str, list[str]] = {}
    for column in schema.of_role("number"):
        own = zip(*(next(numbers) for _ in range(column.length or 1)), strict=True)
        cells[column.name] = [str(list(values) if column.length else values[0]) for values in own]
    for name, levels, codes in zip(schema.level_names, schema.levels, rows.codes.T, strict=True):
        is_series = model.timeline and model.timeline.series_by == schema.level_names.index(name)
        cells[name] = [levels[codes[0] if is_series else code] for code in codes]
    texts = [" ".join(schema.vocabulary[at] for at in np.flatnonzero(own)) for own in terms]
    cells |= {
        c.name: [f"{text.title()}! {_ODD_TEXT}" if odd else text for text, odd in zip(texts, is_odd, strict=True)]
        for c in schema.of_role("text")
    }
    if model.timeline and schema.clock:
        times = model.timeline.end + model.timeline.interval * np.arange(_ROWS)
        spelt = (1e6 * times).astype("datetime64[us]") if schema.clock.is_calendar else times
        cells |= dict.fromkeys(schema.clock.columns, ["0:00"] * _ROWS) | {
            schema.clock.columns[0]: list(map(str, spelt))
        }
    return cells


def check_scores(model: Model, cells: Any) -> np.ndarray:
    """Each judge's scores before calibration, which would hide a small change."""
    features = model.read(cells if model.schema.matrix else as_table(cells))
    return np.concatenate([judge.raw_scores(seen) for judge, _, seen in model.cases(features, History())])


def check_terms(model: Model, cells: Any) -> list[str]:
    """The words that are read in the cells. Where another member leads, the scores would not show a change in them."""
    if not model.schema.of_role("text") or model.schema.matrix:
        return []
    features = model.read(as_table(cells))
    return sorted(features.terms[at] for at in features.counts.indices)
