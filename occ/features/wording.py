"""Numbers and cells as a reason shows them."""

import math

from occ.features.arrays import Features


def number_text(value: float, resolution: float) -> str:
    """Enough digits to show a twentieth of `resolution`, such as a column's deviation."""
    if value == 0 or not 1e-5 < abs(value) < 1e15 or not resolution > 1e-12:
        return f"{value:.6g}"
    decimals = max(0, math.ceil(-math.log10(min(resolution / 20, abs(value) / 10))))
    text = f"{value:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def level_text(level: str) -> str:
    return repr(level[:60]) if level else "blank"


def level_cell(features: Features, row: int, category: int) -> str:
    name = features.names[features.numbers.shape[1] + category]
    return f"{name} = {level_text(features.levels[category][features.codes[row, category]])}"


def number_cell(features: Features, row: int, column: int, resolution: float) -> str:
    value = (features.numbers if features.given is None else features.given)[row, column]
    return f"{features.names[column]} = {number_text(value, resolution)}"
