"""Auto-encoder with four hidden layers (Park 2022, section 2.9 and Table 2).

With Z the standardised rows, H the last hidden layer and V the decoder, the error |Z - H V'|^2 expands into
|Z|^2 - 2 <Z V, H> + <H V'V, H>. No reconstruction is ever formed, in training or in scoring.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from occ.detectors.base import Detector, Grid, fixed_seed
from occ.detectors.neural.base import torch_device
from occ.geometry import Geometry, Queries
from occ.geometry.columns import Centred, Standardiser
from occ.steps import step

LEARNING_RATE = 1e-3
WEIGHT_DECAY = 0.1
DROPOUT = 0.2
NORM_EPSILON = 1e-5


def reconstruction_step(batch: Any, codes: Any, decoder: Any) -> tuple[float, Any, Any]:
    """The batch's squared error, and the gradients of half of it for the codes and for the decoder."""
    targets = batch.times(decoder)
    slopes = codes @ (decoder.T @ decoder) - targets
    error = batch.squared_length + float(((slopes - targets) * codes).sum())
    return error, slopes, batch.transposed_times(-codes).addmm_(decoder, codes.T @ codes)


@step("deep_autoencoder", learnt="training_rows=geometry_ standardiser_ columns_ layers_ decoder_ decoder_dots_")
class DeepAutoEncoder(Detector):
    """The squared reconstruction error of standardised rows, through layers of 2, 1, 1 and 2 times `hidden`.

    Each hidden layer has batch normalisation, ReLU and a dropout of 0.2. Table 2's L2 term of 0.1 is taken as
    decoupled weight decay, and its validation rows, which steer nothing, are trained on. Columns that are
    constant in training bypass the network. Training rows are scored by weights that they helped to learn.
    """

    revision = 1
    whole_settings = {"hidden": 1, "epochs": 1, "batch_size": 2}
    row_limit = 200_000

    def __init__(
        self,
        hidden: int = 32,
        epochs: int = 100,
        batch_size: int = 256,
        device: str = "cpu",
        rejection: float = 0.05,
        random_state: int | None = 0,
    ) -> None:
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.device = device
        self.rejection = rejection
        self.random_state = random_state

    def grid(self, geometry: Geometry) -> Grid:
        return {"hidden": [2, 8, 32]}

    def _train(self, centred: Centred, device: Any) -> tuple[list, list, list, np.ndarray]:
        """The hidden layers' weights, gains and shifts, and the decoder, whose last column is its bias."""
        import torch

        from occ.detectors.neural.minibatches import as_array, dropped_out, initial_weights, shuffled_epochs, tensor

        rng, (count, columns) = np.random.default_rng(fixed_seed(self.random_state)), centred.rows.shape
        sizes = [columns, 2 * self.hidden, self.hidden, self.hidden, 2 * self.hidden]
        weights = [tensor(initial_weights(*shape, rng), device) for shape in pairwise(sizes)]
        gains, shifts = ([tensor(np.full(size, value), device) for size in sizes[1:]] for value in (1, 0))
        # From zero, the first error is that of the mean row; random weights would add noise in every column.
        decoder = torch.zeros(columns, sizes[-1] + 1, device=device)
        inner = [values.requires_grad_() for values in (*weights[1:], *gains, *shifts)]
        optimiser = torch.optim.AdamW(
            [weights[0], decoder, *inner], LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
        )
        self.loss_curve_ = np.zeros(self.epochs)
        for epoch, batches in enumerate(shuffled_epochs(centred, self.epochs, self.batch_size, rng, device)):
            for batch in batches:
                codes = entering = batch.times(weights[0]).requires_grad_()
                for layer, (gain, shift) in enumerate(zip(gains, shifts, strict=True)):
                    sums = codes @ weights[layer] if layer else codes
                    normalised = torch.nn.functional.batch_norm(sums, None, None, gain, shift, True, eps=NORM_EPSILON)
                    codes = dropped_out(normalised.relu(), DROPOUT, rng)
                codes = torch.nn.functional.pad(codes, (0, 1), value=1.0)
                error, slopes, decoder.grad = reconstruction_step(batch, codes.detach(), decoder)
                codes.backward(slopes)
                weights[0].grad = batch.transposed_times(entering.grad)
                optimiser.step()
                optimiser.zero_grad()
                self.loss_curve_[epoch] += error / count
        return [*map(as_array, weights)], [*map(as_array, gains)], [*map(as_array, shifts)], as_array(decoder)

    def _learn(self, geometry: Geometry) -> None:
        self.standardiser_ = Standardiser.of(geometry.rows)
        self.columns_ = self.standardiser_.varying if len(self.standardiser_.varying) else np.arange(1)
        centred = self.standardiser_(geometry.rows).take_columns(self.columns_)
        weights, gains, shifts, self.decoder_ = self._train(centred, torch_device(self.device))
        self.decoder_dots_ = self.decoder_.T @ self.decoder_
        # Normalisation by the statistics of all training rows folds into the weights, so scoring needs no batch.
        self.layers_: list[tuple[np.ndarray, np.ndarray]] = []
        for matrix, gain, shift in zip(weights, gains, shifts, strict=True):
            sums = self._codes(centred) @ matrix if self.layers_ else centred.times(matrix)
            factor = gain / np.sqrt(sums.var(axis=0) + NORM_EPSILON)
            self.layers_.append((matrix * factor, shift - factor * sums.mean(axis=0)))

    def _codes(self, centred: Centred) -> np.ndarray:
        (matrix, bias), *later = self.layers_
        codes = np.maximum(centred.times(matrix) + bias, 0.0)
        for matrix, bias in later:
            codes = np.maximum(codes @ matrix + bias, 0.0)
        return codes

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        centred = self.standardiser_(queries.rows)
        varying = centred.take_columns(self.columns_)
        codes = np.c_[self._codes(varying), np.ones(queries.count)]
        change = np.vecdot(codes @ self.decoder_dots_ - 2 * varying.times(self.decoder_), codes)
        return np.maximum(centred.squared_lengths() + change, 0.0)
