"""What all charts share: one matplotlib style, and SVG that can stand in a page or alone.

Text stays text, so the reader's browser has a font for any script. Positions are in points from the lower left.
"""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from html import escape
from itertools import chain
from typing import Any

from matplotlib import style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

INK, MUTED, FAINT, ACCENT = "#1f2933", "#616e7c", "#9aa5b1", "#1f6f8b"
WIDTH, LEAST_PLOT_WIDTH, MOST_NAME_WIDTH = 560, 220, 220
STYLE: dict[Any, Any] = {
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],  # the widest is measured, so the others fit too
    "font.size": 12,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "occ",
    **dict.fromkeys(["text.color", "xtick.color", "ytick.color"], MUTED),
}


@contextmanager
def house_style() -> Iterator[None]:
    """Decorates a function that draws. No matplotlibrc of the user's has a say."""
    with style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@lru_cache(maxsize=1024)
def text_width(words: str, bold: bool = False) -> float:
    return text_to_path.get_text_width_height_descent(words, FontProperties(weight=700 if bold else 400), False)[0]


def shortened(words: str) -> str:
    """Both ends are kept, since names that share a start differ at the end."""
    words = " ".join(words.split())
    cuts = (f"{words[:kept]}…{words[-kept:]}" for kept in range(min(len(words) // 2, 40), 0, -1))
    return next(each for each in chain([words], cuts) if text_width(each, bold=True) <= MOST_NAME_WIDTH)


class Chart(Figure):
    """It is wider than WIDTH only where the names in its `margins` would leave too little room."""

    def __init__(self, height: float, margins: float) -> None:
        super().__init__((max(WIDTH, margins + LEAST_PLOT_WIDTH) / 72, height / 72), dpi=72)

    def write(self, x: float, y: float, words: str, ha: str = "left", color: str = MUTED, bold: bool = False) -> None:
        """`y` is the middle of the letters."""
        self.text(x, y - 4, words, transform=None, ha=ha, color=color, weight=700 if bold else 400)

    def stroke(self, across: list[float], up: list[float], color: str = FAINT, width: float = 1) -> None:
        self.add_artist(Line2D(across, up, linewidth=width, color=color, solid_capstyle="butt")).set_transform(None)

    def svg(self, title: str) -> str:
        """The same chart gives the same bytes. An artist's URL becomes the hint that shows under the pointer."""
        file = io.StringIO()
        FigureCanvasSVG(self).print_svg(file, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        markup = f'<svg role="img" aria-label="{escape(title)}"' + file.getvalue().partition("<svg")[2]
        markup = re.sub(r'(<g) id=".*?"|(<[gp][^>]*) clip-path=".*?"', r"\1\2", markup)  # ids repeat within a page
        markup = re.sub(r"<a xlink:href=(.)([^>]*?)\1[^>]*>", r"<g><title>\2</title>", markup).replace("</a>", "</g>")
        return re.sub("[\x00-\x20\ufffe\uffff]+", " ", markup)  # XML has no way to hold control characters
