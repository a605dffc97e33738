"""Realised false-alarm rates of AutoOneClass on catalogued datasets.

For each dataset and seed, the largest class is split in two at random: one part fits the model and the
other is scored. Run it with: python benchmarks/calibration.py
"""

import argparse

import numpy as np
import pandas as pd

from occ import AutoOneClass
from occ.data.library import expand_names, load_dataset

RATES = (0.01, 0.05)
FEWEST_ROWS = 300
MOST_TRAINING_ROWS = 1000


def normal_rows(name: str) -> np.ndarray:
    dataset = load_dataset(name)
    return dataset.rows[dataset.labels == np.bincount(dataset.labels).argmax()]


def realised_rates(rows: np.ndarray, seed: int) -> dict[float, float]:
    shuffled = np.random.default_rng(seed).permutation(rows)
    training, fresh = np.split(shuffled, [min(MOST_TRAINING_ROWS, 2 * len(rows) // 3)])
    models = {rate: AutoOneClass(false_alarm_rate=rate, random_state=seed).fit(training) for rate in RATES}
    return {rate: float((model.predict(fresh) == -1).mean()) for rate, model in models.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--synthetic", type=int, default=4, help="how many synthetic sets join the real ones")
    arguments = parser.parse_args()
    names = expand_names(["real"]) + expand_names(["synthetic"])[:: 30 // arguments.synthetic][: arguments.synthetic]
    runs = []
    for name in names:
        rows = normal_rows(name)
        if len(rows) >= FEWEST_ROWS:
            own = pd.DataFrame([realised_rates(rows, seed) for seed in range(arguments.seeds)])
            runs.append(own.mean().rename(name))
            print(f"{name:32}{len(rows):6} rows", *(f"{runs[-1][rate]:8.2%}" for rate in RATES), flush=True)
    means = pd.DataFrame(runs)
    for rate in RATES:
        mean, error = means[rate].mean(), means[rate].sem()
        met = abs(mean / rate - 1) <= 0.2 and mean <= rate + 2 * error
        print(
            f"asked {rate:.0%}: realised {mean:.2%} (standard error {error:.2%}) over {len(means)} datasets "
            f"and {arguments.seeds} seeds: {'met' if met else 'NOT met'}"
        )


if __name__ == "__main__":
    main()
