"""Opens a model of format 1, which release 0.1.0 wrote. The constants here are those that it scored with."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from occ.calibration.conformal import Conformal
from occ.data.roles import Column
from occ.data.text import tokenise
from occ.detectors import KNN, DensityRatio, LocalHull, LocalProcess, Tails
from occ.ensemble.fusion import SoftMaximum
from occ.ensemble.members import Ensemble, Member
from occ.features import Features
from occ.features.novelty import Novelty
from occ.features.profile import Profile
from occ.features.schema import Schema
from occ.features.views.numbers import Plain, Scaled, Whitened
from occ.features.views.words import Words
from occ.geometry import Geometry
from occ.geometry.distances import squared_lengths
from occ.geometry.manhattan import ManhattanGeometry
from occ.model.pipeline import Judge, Model, Settings, Summary
from occ.model.storage.packing import built, sparse_rows

Fields = dict[str, Any]


def _plain(value: Any, read_array: Callable[[str], np.ndarray]) -> Any:
    """Each of its classes becomes a dict of its fields."""
    if not isinstance(value, dict):
        return tuple(_plain(item, read_array) for item in value) if isinstance(value, list) else value
    [(kind, content)] = value.items()
    if kind == "array":
        return read_array(f"{content}.npy")
    if kind == "dict":
        return {key: _plain(item, read_array) for key, item in content.items()}
    return sparse_rows(*_plain(content, read_array)) if kind == "sparse" else _plain(content, read_array)


def _table_members(auto: Fields, views: Fields) -> list[Member]:
    rows, widths, spacing = auto["rows"], auto["widths"].tolist(), auto["spacing"]
    views["scaled"] = built(Scaled, source="plain", centre_=auto["centre"], scale_=auto["scale"])
    scaled = {"metric": "manhattan", "geometry_": ManhattanGeometry(views["scaled"](None, rows))}
    found = {
        "process": ("scaled", built(LocalProcess, k=64, width=4.0, noise=0.003, power=0.5, unit_=widths[0], **scaled)),
        "hull": ("scaled", built(LocalHull, k=64, penalty=0.1, power=0.5, unit_=4 * widths[0], **scaled)),
        "whitened process": None,
        "density ratio": ("scaled", built(DensityRatio, k=10, power=8, spacing_=spacing[0], **scaled)),
        "whitened ratio": None,
        "tails": ("plain", built(Tails, geometry_=Geometry(rows))),
    }
    if len(widths) == 2:
        learnt = {f"{name}_": auto[name] for name in ("centre", "deviation", "axes", "shrinkage")}
        views["whitened"] = built(Whitened, source="plain", locally=True, **learnt)
        white = {"metric": "euclidean", "geometry_": Geometry(views["whitened"](None, rows))}
        found["whitened process"] = (
            "whitened",
            built(LocalProcess, k=32, width=1.0, noise=0.001, power=0.25, unit_=widths[1], **white),
        )
        found["whitened ratio"] = "whitened", built(DensityRatio, k=10, power=8, spacing_=spacing[1], **white)
    return [Member(name, *parts) for name, parts in found.items() if parts]


def _text_member(auto: Fields) -> Member:
    rows = sparse_rows(*(auto[name] for name in ("data", "indices", "indptr", "shape")))
    rows.data = rows.data * auto["topicality"][rows.indices]
    rows.data /= np.repeat(np.sqrt(squared_lengths(rows)), np.diff(rows.indptr))
    settings = {"k": 64, "metric": "euclidean", "width": 1.0, "noise": 0.3, "power": 1.0}
    return Member("topical process", "words", built(LocalProcess, **settings, unit_=1.0, geometry_=Geometry(rows)))


def _ensemble(scorer: Fields, rarity: np.ndarray) -> Ensemble:
    views: Fields = {"plain": Plain()}
    members, lines = [], []
    for part, (name, view) in enumerate((("plain", scorer["table"]), ("words", scorer["text"]))):
        if not view:
            continue
        auto, table = view["detector"], scorer["table"]
        if "weights_" not in auto:  # too few distinct rows, so the nearest one judged
            own, growth = [Member("nearest row", name, built(KNN, k=1, k_=1, geometry_=Geometry(auto["rows"])))], 1
            auto = {"middles_": [0.0], "spreads_": [np.nan], "weights_": [1.0]}
        else:
            own, growth = (_table_members(auto, views), 8) if name == "plain" else ([_text_member(auto)], 1)
        if name == "words":
            weights = scorer["weights"] * auto.get("topicality", 1.0)
            views["words"] = built(Words, topical=True, rarity_=rarity, weights_=weights, covers_empty_=not table)
        # Beside a table, a text's scores were put on the table's scale.
        factor = table["spread"] / view["spread"] if part and table else 1.0
        offset = table["usual"] - factor * view["usual"] if part and table else 0.0
        members += own
        lines += [
            (part, *each, factor / growth, offset)
            for each in zip(auto["middles_"], auto["spreads_"], auto["weights_"], strict=True)
        ]
    return Ensemble(views, tuple(members), replace(SoftMaximum(*np.transpose(lines)), power=6.0))


def _raw_cells(schema: Schema, rows: Fields) -> tuple[Any, np.ndarray]:
    """Its check rows were stored as arrays. As cells and words again, they check reading and tokenising too."""
    kept = np.ones(len(rows["numbers"]), bool)
    if schema.matrix:
        return rows["counts"], kept
    cells = dict(zip(schema.number_names, rows["numbers"].T, strict=True))
    cells |= {
        name: np.array(levels, object)[codes]
        for name, levels, codes in zip(schema.level_names, schema.levels, rows["codes"].T, strict=True)
    }
    for at, column in enumerate(schema.of_role("text")):
        terms = [[schema.vocabulary[term] for term in rows["counts"][[row]].indices] for row in range(len(kept))]
        # A few letters fold differently a second time, and a one-letter text is no blank.
        kept = np.array([all(term.isascii() or tokenise(term) == [term] for term in own) for own in terms])
        cells[column.name] = [f"{' '.join(own)} 0" * (at == 0) for own in terms]
    return cells, kept


def migrate(content: Any, read_array: Callable[[str], np.ndarray]) -> tuple[Model, Any, np.ndarray]:
    """The model, its check rows, and its scores for them, with NaN for any that cannot be checked."""
    old, settings, rows, scores = _plain(content, read_array)
    fields, training = old["schema"], old["training"]
    columns = tuple(Column(**column) for column in fields["columns"])
    schema = Schema(
        columns, matrix="weights" * fields["is_matrix"], levels=fields["levels"], vocabulary=fields["vocabulary"]
    )
    fields = old["profile"]
    common = np.array(
        [np.clip((own >= max(2, own.sum() / 1000)).sum(), 1, 30) for own in fields["level_counts"]], np.int64
    )
    reference = Features(fields["reference"]["numbers"], fields["reference"]["codes"])
    profile = Profile(**fields | {"reference": reference}, common_levels=common, farthest=1e15)
    novelty = Novelty(
        **old["novelty"], complete=np.zeros(len(profile.low), bool), ceiling=old["ceiling"], tolerance=1e-9
    )
    ensembles = tuple(_ensemble(scorer, old["term_weights"]) for scorer in old["scorers"])
    judge = Judge("alone", False, profile, novelty, ensembles, Conformal(old["calibration"], margin=1e-4))
    note = f"{training['set_aside']:,} were set aside as far from the rest." * bool(training.pop("set_aside"))
    model = Model(Settings(**settings), schema, profile, None, (judge,), Summary(**training, suspects_note=note))
    cells, kept = _raw_cells(schema, rows)
    return model, cells, np.where(kept, scores, np.nan)
