"""Tables as CSV and LaTeX, and figures as SVG files."""

import re

import pyarrow as pa

from occ.data.tables import csv_bytes
from occ.report.blocks import Cell, Figure, TableBlock

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # after \\ or a rule they would start an option
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def latex_text(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(_LATEX)


def _latex_cell(cell: Cell) -> str:
    text = latex_text(cell.text)
    if "words" not in cell.style and text.startswith("-"):
        text = "$-$" + text[1:]
    return rf"\textbf{{{text}}}" if "strong" in cell.style else text


def as_latex(table: TableBlock) -> str:
    """The cells as shown, in a table that needs the booktabs package."""
    alignment = "l" + "".join("l" if words else "r" for words in table.holds_words)
    body = [" & ".join([latex_text(label), *map(_latex_cell, cells)]) + r" \\" for label, cells in table.rows]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex_text(f'{table.caption}. {table.note}'.strip())}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(latex_text, table.header)) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def as_csv(table: TableBlock) -> bytes:
    """The values to six decimals or significant digits. A cell without one is empty."""
    columns = [[str(label) for label in table.values.index]]
    for column in table.values.to_numpy(object).T:
        columns.append([value if isinstance(value, str) else _number(value) for value in column])
    named = {name: pa.array(column, pa.string()) for name, column in zip(["", *table.header[1:]], columns, strict=True)}
    # The first heading is written apart, since a user's name can repeat it.
    return csv_bytes({"": pa.array(table.header[:1])}, header=False).rstrip() + csv_bytes(named, header=True)


def _number(value: float | None) -> str:
    if value is None or value != value:
        return ""
    return f"{value:.6g}" if abs(value) < 1 else f"{value:.6f}".rstrip("0").removesuffix(".")


def exported_files(exhibit: Figure | TableBlock) -> dict[str, bytes]:
    if isinstance(exhibit, Figure):
        return {f"{exhibit.name}.svg": exhibit.svg.encode()}
    return {f"{exhibit.name}.csv": as_csv(exhibit), f"{exhibit.name}.tex": as_latex(exhibit).encode()}
