"""Tables as CSV and LaTeX, and figures as SVG files."""

import re
import unicodedata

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
        "†": r"$\dagger$",
    }
)
_SAFE_ACCENTS = re.compile("[A-Za-z][\u0300-\u0303\u0308\u030a\u0327]?")


def _printable(letter: re.Match[str]) -> str:
    """pdfLaTeX stops at a character that its fonts lack, so that gives way to its number."""
    is_known = letter[0] < "\xff" and _SAFE_ACCENTS.fullmatch(unicodedata.normalize("NFD", letter[0]))
    return letter[0] if is_known else f"(U+{ord(letter[0]):04X})"


def latex_text(text: str) -> str:
    return re.sub(r"[^\x00-\x7f]", _printable, re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(_LATEX))


def _latex_cell(cell: Cell) -> str:
    text = latex_text(cell.text)
    if "words" not in cell.style and text.startswith("-"):
        text = "$-$" + text[1:]
    text = rf"\textbf{{{text}}}" if "strong" in cell.style else text
    return rf"{text}\,{{\scriptsize$\pm${cell.spread}}}" if cell.spread else text


def as_latex(table: TableBlock, fitted: bool = False) -> str:
    """The cells as shown, in a table that needs booktabs. One that is `fitted` to the line needs graphicx too."""
    alignment = "l" + "".join("l" if words else "r" for words in table.holds_words)
    body = [" & ".join([latex_text(label), *map(_latex_cell, cells)]) + r" \\" for label, cells in table.rows]
    if table.footer:
        body.insert(-table.footer, r"\midrule")
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(latex_text, table.header)) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    if fitted:
        lines = [
            r"\setlength{\tabcolsep}{3pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *lines[:-1],
            lines[-1] + "}",
        ]
    caption = rf"\caption{{{latex_text(f'{table.caption}. {table.notes}'.strip())}}}"
    return "\n".join([r"\begin{table}", r"\centering", caption, *lines, r"\end{table}"]) + "\n"


def as_csv(table: TableBlock) -> bytes:
    """The values to six decimals or significant digits. A cell without one is empty. Spreads follow, as "NAME sd"."""
    values = table.values
    if table.spreads is not None:
        values = values.join(table.spreads.reindex_like(values).add_suffix(" sd"))
    columns = [[str(label) for label in values.index]]
    for column in values.to_numpy(object).T:
        columns.append([value if isinstance(value, str) else _number(value) for value in column])
    named = {
        name: pa.array(column, pa.string())
        for name, column in zip(["", *map(str, values.columns)], columns, strict=True)
    }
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
