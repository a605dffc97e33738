"""`occ datasets add`: a user's labelled table or texts become a dataset for studies."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from occ.data.dataset import Dataset
from occ.data.labelled_sources import check_cells, read_source, read_uci
from occ.data.library import save_user_dataset
from occ.data.roles import Column, assign_roles
from occ.data.tables import ReadOptions, Table
from occ.data.tables.cells import level_key, level_spelling
from occ.data.tables.table import name_key
from occ.data.text import learn_counts
from occ.errors import OccError, listed, unknown_name
from occ.files import Place, checked_name, place

_UCI = re.compile("(?i)uci:(.*)")
_OUTLIER_FLAGS = ("outlier", "isoutlier", "anomaly", "isanomaly")
_LABEL_NAMES = (("class", "label", "labels", "target", "y", *_OUTLIER_FLAGS), ("category", "topic"))


def _guess_label(table: Table) -> str:
    for names in _LABEL_NAMES:
        found = [column for column in table.columns if name_key(column) in names]
        # Beside x, or beside a label, y is a coordinate.
        if len(found) > 1 or table.find("x"):
            found = [column for column in found if name_key(column) != "y"]
        if len(found) > 1:
            raise OccError(f"{table.source}: any of {listed(found)} could hold the classes. Choose with --label.")
        if found:
            return found[0]
    return list(table.columns)[-1]


def _classes(table: Table, label: str) -> tuple[tuple[str, ...], np.ndarray]:
    """Class names, and each row's index among them: -1 for a row without a class."""
    levels, codes = table.levels(label, literal=True)
    known = np.array([level.lower() not in ("", "?", "nan") for level in levels])
    classes = tuple(level for level, keep in zip(levels, known, strict=True) if keep)
    if len(classes) < 2:
        raise OccError(
            f"{table.source} has only one class in {label!r}, and a study needs two. "
            "Name another column with --label, or use occ fit, which needs no labels."
        )
    if len(classes) > max(2, len(table) / 3) or len(classes) > 1000:
        raise OccError(
            f"{table.source}: {label!r} has {len(classes):,} different values in {len(table):,} rows, "
            "so it does not look like classes. Name the column of classes with --label."
        )
    return classes, np.where(known, np.cumsum(known) - 1, -1)[codes]


def _normal_class(classes: tuple[str, ...], label: str, asked: str | None) -> str | None:
    by_key = {level_key(name): name for name in classes}
    if asked is not None and (key := level_key(level_spelling(asked))) in by_key:
        return by_key[key]
    if asked == "each":
        return None
    if asked is not None:
        raise unknown_name("class", asked, [*classes, "each"])
    normal = ["normal", "inlier", *(["0"] if name_key(label) in _OUTLIER_FLAGS else [])]
    return next((name for key, name in by_key.items() if key in normal), None)


def _numeric_rows(table: Table, columns: tuple[Column, ...]) -> tuple[np.ndarray, list[str]]:
    parts, notes = [], []
    for column in columns:
        if column.role == "number":
            values = table.numbers(column.name, column.length)
            blank = np.isnan(values)
            if blank.any():
                values = np.where(blank, np.ma.median(np.ma.masked_invalid(values), axis=0).filled(0), values)
                notes.append(f"Filled {blank.sum():,} blanks in {column.name!r} with its median.")
            parts.append(values)
        elif column.role == "category":
            levels, codes = table.levels(column.name)
            check_cells((len(table), sum(part.shape[1] for part in parts) + len(levels)), table.source)
            parts.append(codes[:, None] == np.arange(len(levels) == 2, len(levels)))
    return np.hstack(parts, dtype=float), notes


def _dataset_rows(table: Table, roles: Mapping[str, str], text: str | None) -> tuple[np.ndarray | list[str], list[str]]:
    """A table's numbers or a corpus's texts, and notes."""
    if text is not None:
        return table.texts(table.require(text)), []
    columns = assign_roles(table, roles)
    texts = [column.name for column in columns if column.role == "text"]
    notes = [f"Left out {c.name!r} ({c.role}: {c.why})." for c in columns if c.role in ("id", "time", "ignore")]
    if not texts:
        rows, filled = _numeric_rows(table, columns)
        return rows, notes + filled
    if any(column.role in ("number", "category") for column in columns):
        raise OccError(
            f"{table.source} has both text and other columns, and a dataset is one or the other. Pass "
            f"--text {texts[0]!r} for a corpus, or --role {texts[0] + '=ignore'!r} for a table."
        )
    return list(map(" ".join, zip(*map(table.texts, texts), strict=True))), notes


def default_name(source: Place | str) -> str:
    uci = _UCI.fullmatch(str(source))
    stem = f"uci-{uci[1]}" if uci else re.sub(r"(?i)\.(csv|tsv|txt|jsonl?|arff)$", "", place(source).resolve().stem)
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", stem).strip("-._")[:80] or stem


def add_dataset(
    source: Place | str,
    name: str | None = None,
    *,
    label: str | None = None,
    text: str | None = None,
    inlier_class: str | None = None,
    roles: Mapping[str, str] | None = None,
    options: ReadOptions | None = None,
    replace_existing: bool = False,
) -> tuple[Dataset, list[str]]:
    """Reads a file, a folder or "uci:ID", and stores it. Returns the dataset and notes on what was done."""
    uci, name = _UCI.fullmatch(str(source)), checked_name("dataset", name or default_name(source))
    found = read_uci(uci[1]) if uci else read_source(place(source), options or ReadOptions())
    table = found.table
    chosen = table.require(label or found.label or _guess_label(table))
    classes, labels = _classes(table, chosen)
    normal = _normal_class(classes, chosen, inlier_class or found.inlier_class)
    notes = [*table.notes, f"Classes, from {chosen!r}: {listed(classes)}."]
    if (labels < 0).any():
        notes.append(f"Left out {(labels < 0).sum():,} rows that have no class.")
    asked = {table.require(column): role for given in (found.roles, roles or {}) for column, role in given.items()}
    asked.pop(chosen, None)
    features = replace(table, columns={key: column for key, column in table.columns.items() if key != chosen})
    if not features.columns:
        raise OccError(f"{table.source} has no column besides its classes. Check the file's separator.")
    content, more = _dataset_rows(features.take(np.flatnonzero(labels >= 0)), asked, text)
    rows, texts = (learn_counts(content)[0], tuple(content)) if isinstance(content, list) else (content, ())
    stored = save_user_dataset(Dataset(name, rows, labels[labels >= 0], classes, normal, texts=texts), replace_existing)
    if copies := rows.shape[0] - stored.without_copies().rows.shape[0]:
        more.append(
            f"Studies leave out {copies:,} repeated rows, so that no test row is also a training row, "
            "unless their spec has keep_duplicates = true."
        )
    return stored, notes + more
