"""What the pages on a model share: small pictures, and their templates."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def axes_of(width: float, height: float) -> Axes:
    axes = Figure(figsize=(width, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def picture(axes: Axes) -> str:
    """Users' names stay in the HTML, where any script has a font."""
    buffer = io.BytesIO()
    axes.get_figure(root=True).savefig(buffer, format="svg", dpi=160, metadata={"Date": None})  # type: ignore[union-attr]
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def rendered(template: str, **context: Any) -> str:
    environment = Environment(loader=FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True)
    return environment.get_template(template).render(context)
