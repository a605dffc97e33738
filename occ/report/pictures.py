"""What the pages on a model share: small pictures, and their templates."""

import base64
import io
import math
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def axes_of(width: float, height: float) -> Axes:
    axes = Figure(figsize=(width, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def log_above(axes: Axes, axis: str, threshold: float) -> None:
    """For outlier scores, a few of which can be thousands of times the rest."""
    getattr(axes, f"set_{axis}scale")("symlog", linthresh=10 ** math.ceil(math.log10(max(threshold, 1))))
    getattr(axes, f"{axis}axis").set_major_formatter("{x:g}")
    getattr(axes, f"set_{axis}lim")(0, 2 * getattr(axes.dataLim, f"{axis}max"))


def picture(axes: Axes) -> str:
    """Users' names stay in the HTML, where any script has a font."""
    buffer = io.BytesIO()
    axes.get_figure(root=True).savefig(buffer, format="svg", dpi=160, metadata={"Date": None})  # type: ignore[union-attr]
    markup = re.sub(rb"[\x00-\x1f]", b" ", buffer.getvalue())  # XML has no way to hold control characters
    return "data:image/svg+xml;base64," + base64.b64encode(markup).decode()


def rendered(template: str, **context: Any) -> str:
    environment = Environment(loader=FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True)
    return environment.get_template(template).render(context)
