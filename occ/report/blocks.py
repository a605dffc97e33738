"""What a study's report is made of. All strings are plain text; each output format escapes them itself."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from occ.study.standings import BATCH_MARK, BATCH_NOTE

Format: TypeAlias = Callable[[Any], str]
SCORE: Format = "{:.3f}".format
WHOLE: Format = "{:,.0f}".format


@dataclass(frozen=True)
class Text:
    words: str
    tone: Literal["plain", "note", "warning"] = "plain"


@dataclass(frozen=True)
class Figure:
    name: str  # of its exported file
    caption: str
    svg: str


class Cell(NamedTuple):
    text: str
    style: str
    hint: str
    spread: str = ""


@dataclass(frozen=True)
class TableBlock:
    """`styles` (CSS classes), `marks`, `hints` and `spreads` cover any of the cells of `values`, by label.

    A mark follows the value, or stands in for one that is absent. A hint shows when the pointer rests on the cell.
    """

    name: str  # of its exported files
    caption: str
    values: pd.DataFrame
    format: Format = SCORE
    column_formats: Mapping[str, Format] = field(default_factory=dict)
    styles: pd.DataFrame | None = None
    marks: pd.DataFrame | None = None
    hints: pd.DataFrame | None = None
    note: str = ""
    folded: bool = False
    spreads: pd.DataFrame | None = None
    footer: int = 0  # the number of last rows that sum up the others
    row_formats: Mapping[str, Format] = field(default_factory=dict)

    @cached_property
    def header(self) -> list[str]:
        return [str(self.values.index.name or ""), *map(str, self.values.columns)]

    @cached_property
    def notes(self) -> str:
        """The note, and what a mark in a name means."""
        is_marked = any(BATCH_MARK in str(name) for name in (*self.header, *self.values.index))
        return f"{self.note} {BATCH_NOTE * is_marked}".strip()

    @cached_property
    def holds_words(self) -> list[bool]:
        return [not pd.api.types.is_numeric_dtype(kind) for kind in self.values.dtypes]

    @cached_property
    def rows(self) -> list[tuple[str, list[Cell]]]:
        formats = [self.column_formats.get(name, self.format) for name in self.values.columns]
        layers = [self.values.to_numpy(object), *map(self._layer, (self.styles, self.marks, self.hints, self.spreads))]
        return [
            (
                str(label),
                [_cell(self.row_formats.get(label, own), *parts) for own, *parts in zip(formats, *row, strict=True)],
            )
            for label, *row in zip(self.values.index, *layers, strict=True)
        ]

    def _layer(self, frame: pd.DataFrame | None) -> np.ndarray:
        if frame is None:
            return np.full(self.values.shape, "")
        layer = frame.reindex_like(self.values).to_numpy(object)
        return np.where(pd.isna(layer), "", layer)


def _cell(format: Format, value: Any, style: str, mark: str, hint: str, spread: Any) -> Cell:
    if isinstance(value, str):
        return Cell(value + mark, f"words {style}".strip(), hint)
    if pd.isna(value):
        return Cell(mark, "gap" if mark else "", hint)
    return Cell(format(value) + mark, style, hint, "" if spread == "" else format(spread))


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Tabs:
    """One pane shows at a time. Tabs with the same `choice` switch together."""

    choice: str
    panes: Mapping[str, Sequence["Block"]]


Block: TypeAlias = Text | Figure | TableBlock | Section | Tabs


def exhibits(blocks: Sequence[Block]) -> Iterator[Figure | TableBlock]:
    """Every table and figure, however deep."""
    for block in blocks:
        if isinstance(block, Figure | TableBlock):
            yield block
        elif isinstance(block, Section):
            yield from exhibits(block.blocks)
        elif isinstance(block, Tabs):
            for pane in block.panes.values():
                yield from exhibits(pane)


def styled(where: pd.DataFrame, style: str) -> pd.DataFrame:
    return pd.DataFrame(np.where(where, style, ""), where.index, where.columns)


def shaded(values: pd.DataFrame, low: float, high: float, palette: str = "heat") -> pd.DataFrame:
    """One of ten shades for each cell, from `low` to `high`."""
    steps = np.clip(np.nan_to_num((values.to_numpy(float) - low) / (high - low) * 10), 0, 9).astype(int)
    return pd.DataFrame(np.char.add(palette, steps.astype(str)), values.index, values.columns)
