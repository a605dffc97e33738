"""Shapes as SVG markup. Text is always escaped, and a drawing stands alone as a file."""

import re
from collections.abc import Iterable
from html import escape

INK, MUTED, RULE, ACCENT = "#1f2933", "#616e7c", "#e1e5ea", "#1f6f8b"
COLOURS = (ACCENT, "#d9822b", "#3f9b6d", "#b8456b", "#7461b8", "#8a6d3b", "#52a7d1", "#616e7c")
WIDTH = 640
LETTER = 7.2  # a generous width for one letter
LINE = 15


def _plain(words: str) -> str:
    return escape(re.sub("[\x00-\x1f\ufffe\uffff]", " ", words))  # XML has no way to hold these


def shortened(words: str, most: int = 30) -> str:
    """Both ends are kept, since names that share a start differ at the end."""
    return words if len(words) <= most else f"{words[: most // 2 - 1]}…{words[-most // 2 :]}"


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK, bold: bool = False) -> str:
    """`y` is the middle of the letters."""
    weight = ' font-weight="700"' if bold else ""
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}" fill="{colour}"{weight}>{_plain(words)}</text>'


def line(points: Iterable[tuple[float, float]], colour: str = MUTED, width: float = 1, kind: str = "") -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    named = f' class="{kind}"' if kind else ""
    return f'<polyline{named} points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def dot(x: float, y: float, colour: str, hint: str, radius: float = 4) -> str:
    circle = f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{colour}" fill-opacity=".85">'
    return f"{circle}<title>{_plain(hint)}</title></circle>"


def drawing(title: str, height: float, shapes: Iterable[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height:.0f}" width="{WIDTH}" '
        f'height="{height:.0f}" role="img" aria-label="{_plain(title)}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="12.5" stroke-linejoin="round">{"".join(shapes)}</svg>'
    )
