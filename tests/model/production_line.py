"""A generated production line: six measurements, three lines, an id, a time and a few blanks."""

import numpy as np
import pandas as pd

TEMPERATURES = {"A": 60.0, "B": 70.0, "C": 80.0}
FAULT_COLUMNS = {
    "bore": ["bore_m"],
    "mismatch": ["torque_nm", "current_a"],
    "temperature": ["temp_c", "line"],
    "new line": ["line", "'Z'"],
}


def good_rows(count, seed=0, first_id=0):
    random = np.random.default_rng(seed)
    line = random.choice(list(TEMPERATURES), count, p=[0.5, 0.3, 0.2])
    torque = random.normal(40, 3, count)
    ids = first_id + np.arange(count)
    return pd.DataFrame(
        {
            "id": ids,
            "ts": (pd.Timestamp("2026-01-01") + pd.to_timedelta(ids, "min")).astype(str),
            "pressure_pa": random.normal(200_000, 3000, count).round(1),
            "temp_c": (pd.Series(line).map(TEMPERATURES) + random.normal(0, 1.5, count)).round(2),
            "bore_m": random.normal(0.025, 1e-5, count).round(8),
            "torque_nm": torque.round(2),
            "current_a": (torque / 5 + random.normal(0, 0.05, count)).round(4),
            "vib_g": np.where(random.random(count) < 0.02, np.nan, random.lognormal(-2, 0.3, count).round(4)),
            "line": line,
        }
    )


def faulty_rows(fault, count=50, seed=9):
    changes = {
        "bore": {"bore_m": 0.02508},
        "mismatch": {"torque_nm": 37.0, "current_a": 8.6},
        "temperature": {"temp_c": 70.0, "line": "A"},
        "new line": {"line": "Z"},
    }
    return good_rows(count, seed, first_id=90_000).assign(**changes[fault])


def documents(count, topic="ship", seed=0):
    """Texts that share common words, and draw the rest from their topic's long tail."""
    random = np.random.default_rng(seed)
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = [topic + first + second for first in letters for second in letters]
    chances = 1 / np.arange(1, len(words) + 1)
    return [" ".join(["the", "and", *random.choice(words, 40, p=chances / chances.sum())]) for _ in range(count)]
