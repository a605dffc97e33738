"""Isolation forest after a projection that maximises kurtosis (Park 2022, section 2.10: IF/DR)."""

from dataclasses import replace
from typing import Any

import numpy as np

from occ.detectors.base import Detector, Grid, fit_together, fixed_seed, score_together
from occ.detectors.neural.base import torch_device
from occ.detectors.trees.iforest import IForest
from occ.errors import OccError
from occ.geometry import Geometry, Queries, Rows
from occ.geometry.columns import Centred, Standardiser, central_moment
from occ.steps import step

LEARNING_RATE = 0.01
DROPOUT = 0.5
# 15% of a narrow table would leave most of it unwatched.
FEWEST_COLUMNS = 20


def most_kurtotic(rows: Rows, standardiser: Standardiser, count: int) -> np.ndarray:
    """The columns of highest kurtosis (equation 7), constant ones last. Ties, common in text, go by number."""
    centred = standardiser(rows)
    kurtosis = central_moment(centred.rows, centred.offset, 4)
    return np.sort(np.argsort(-kurtosis.astype(np.float32), kind="stable")[:count])


@step("kurtosis_iforest", learnt="training_rows=geometry_ centring_ columns_ weights_ forest_")
class KurtosisIForest(Detector):
    """Keeps a `share` of the columns, learns `outputs` projections of them by equation 9, and grows a forest.

    The exponent of equation 9 is 4, and dropout stands between the normalisation and the activation. At least
    20 columns are kept, in their own units. The forest reads the projections before the activation, which
    saturates. Training rows are scored by a model that they helped to learn.
    """

    revision = 1
    whole_settings = {"outputs": 1, "epochs": 1, "batch_size": 2}
    positive_settings = ("share",)
    row_limit = 500_000

    def __init__(
        self,
        share: float = 0.15,
        outputs: int = 100,
        epochs: int = 10,
        batch_size: int = 200,
        device: str = "cpu",
        rejection: float = 0.05,
        random_state: int | None = 0,
    ) -> None:
        self.share = share
        self.outputs = outputs
        self.epochs = epochs
        self.batch_size = batch_size
        self.device = device
        self.rejection = rejection
        self.random_state = random_state

    def check_settings(self) -> None:
        super().check_settings()
        if self.share is None or self.share > 1:
            raise OccError(f"KurtosisIForest: share must be above 0 and at most 1, not {self.share!r}.")

    def grid(self, geometry: Geometry) -> Grid:
        shares: Grid = {"share": [0.15, 0.5, 1.0]} if geometry.columns > FEWEST_COLUMNS else {}
        return shares | {"outputs": [20, 100]}

    def _inputs(self, rows: Rows) -> Centred:
        return self.centring_(rows).take_columns(self.columns_)

    def _train(self, inputs: Centred, rng: np.random.Generator, device: Any) -> np.ndarray:
        import torch

        from occ.detectors.neural.minibatches import as_array, dropped_out, initial_weights, shuffled_epochs, tensor

        count, columns = inputs.rows.shape
        weights = tensor(initial_weights(columns, self.outputs, rng), device)
        optimiser = torch.optim.Adam([weights], LEARNING_RATE, fused=True)
        self.loss_curve_ = np.zeros(self.epochs)
        for epoch, batches in enumerate(shuffled_epochs(inputs, self.epochs, self.batch_size, rng, device)):
            for batch in batches:
                sums = batch.times(weights).requires_grad_()
                normalised = torch.nn.functional.batch_norm(sums, None, None, training=True)
                loss = torch.sigmoid(-dropped_out(normalised, DROPOUT, rng).square().square()).mean()
                loss.backward()
                weights.grad = batch.transposed_times(sums.grad)
                optimiser.step()
                self.loss_curve_[epoch] += loss.item() * batch.count / count
        return as_array(weights)

    def _learn(self, geometry: Geometry) -> None:
        standardiser = Standardiser.of(geometry.rows)
        self.centring_ = replace(standardiser, scale=np.ones(geometry.columns))
        count = max(round(self.share * geometry.columns), FEWEST_COLUMNS)
        self.columns_ = most_kurtotic(geometry.rows, standardiser, count)
        seed, inputs = fixed_seed(self.random_state), self._inputs(geometry.rows)
        self.weights_ = self._train(inputs, np.random.default_rng(seed), torch_device(self.device))
        self.forest_ = IForest(random_state=seed)
        fit_together([self.forest_], Geometry(inputs.times(self.weights_)))
        self.forest_.geometry_.release()

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        projected = self._inputs(queries.rows).times(self.weights_)
        return score_together([self.forest_], Queries(self.forest_.geometry_, projected))[0]
