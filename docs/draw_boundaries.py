"""Draws docs/images/boundaries.png: every detector's scores and boundary on one two-dimensional set."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata

from occ.detectors import REGISTRY, make_detector

COLUMNS = 4
SETTINGS = {
    "gmm": {"components": 4},
    "parzen": {"width": 0.4},
    "svdd": {"width": 1.5},
    "lp": {"width": 1.5},
    "autoencoder": {"hidden": 1},
    "pca": {"components": 1},
}


def normal_rows() -> np.ndarray:
    """An arc, and a tight cluster beside it."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(0.2, 3.2, 220)
    arc = 3 * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.3, (220, 2))
    return np.r_[arc, rng.normal([0.8, -1.5], 0.3, (80, 2))]


def main() -> None:
    rows = normal_rows()
    xs, ys = np.meshgrid(np.linspace(-5, 5, 120), np.linspace(-3.5, 5, 102))
    lines = -(-len(REGISTRY) // COLUMNS)
    figure = Figure(figsize=(2.5 * COLUMNS, 2.3 * lines), layout="constrained")
    for place, name in enumerate(REGISTRY):
        settings = SETTINGS.get(name, {})
        model = make_detector(name, **settings).fit(rows)
        scores = model.outlier_score(np.c_[xs.ravel(), ys.ravel()]).reshape(xs.shape)
        axes = figure.add_subplot(lines, COLUMNS, place + 1, xticks=[], yticks=[])
        axes.contourf(xs, ys, rankdata(scores).reshape(xs.shape), 8, cmap="Blues_r", alpha=0.6)
        axes.contour(xs, ys, scores > model.threshold_, [0.5], colors="crimson", linewidths=1)
        axes.scatter(*rows.T, s=2, color="black")
        axes.set_title(" ".join([name, *(f"{key}={value}" for key, value in settings.items())]), fontsize=10)
    figure.savefig(Path(__file__).parent / "images" / "boundaries.png", dpi=90)


if __name__ == "__main__":
    main()
