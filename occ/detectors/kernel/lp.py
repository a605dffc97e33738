"""Linear programming data description (Pekalska, Tax and Duin 2002; Marques et al. 2023, section 3.1.2)."""

from collections.abc import Sequence
from typing import Self

import highspy
import numpy as np
from scipy import sparse

from occ.detectors.kernel.base import KernelDetector, gaussian_in_place
from occ.errors import NotApplicable
from occ.geometry import Geometry
from occ.geometry.distances import stack_rows
from occ.steps import step

NEGLIGIBLE = 1e-9
TOLERANCE = 1e-7
BLOCK = 256
MAX_WHOLE_ROWS = 2000
DUAL_SIMPLEX, PRIMAL_SIMPLEX = 1, 4


def _similarities(squared: np.ndarray, width: float) -> np.ndarray:
    """1 - tanh(d^2 / (2 width^2)), in place."""
    kernel = gaussian_in_place(squared, 1 / width**2)
    for start in range(0, len(kernel), BLOCK):
        kernel[start : start + BLOCK] /= 0.5 + 0.5 * kernel[start : start + BLOCK]
    return kernel


def _is_level(kernel: np.ndarray, crowding: np.ndarray) -> bool:
    """Whether rows are about equally alike, as in many dimensions. Then most of them become prototypes."""
    pairs = len(kernel) * (len(kernel) - 1)
    mean = (crowding.sum() - len(kernel)) / pairs
    variance = (np.vdot(kernel, kernel) - len(kernel)) / pairs - mean**2
    return bool(variance * len(kernel) < (1 - mean) ** 2 / 2)


class _Programme:
    """The dual: spread a mass of N over the rows, at most 1/f on each, to minimise the highest similarity.

    Each constraint is a prototype, and its multiplier that prototype's weight. Few are ever needed, so
    they are added as they turn out violated.
    """

    def __init__(self, kernel: np.ndarray) -> None:
        self.kernel, self.count = kernel, len(kernel)
        self.prototypes = np.empty(0, dtype=int)
        self.masses = np.arange(self.count, dtype=np.int32)
        self.solver = highspy.Highs()
        for option, value in (("output_flag", False), ("presolve", "off"), ("simplex_scale_strategy", 0)):
            self.solver.setOptionValue(option, value)
        self.solver.addVars(self.count + 1, np.zeros(self.count + 1), np.full(self.count + 1, np.inf))
        self.solver.changeColCost(self.count, 1.0)
        self.solver.addRow(self.count, self.count, self.count, self.masses, np.ones(self.count))

    def add(self, prototypes: np.ndarray) -> None:
        def constraints(chosen: np.ndarray) -> sparse.csr_array:
            block = self.kernel[chosen]
            return sparse.csr_array(np.c_[block * (block > NEGLIGIBLE), np.full(len(chosen), -1.0)])

        rows = stack_rows([constraints(prototypes[at : at + BLOCK]) for at in range(0, len(prototypes), BLOCK)])
        lower, upper = np.full(len(prototypes), -np.inf), np.zeros(len(prototypes))
        self.solver.addRows(len(prototypes), lower, upper, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)
        self.prototypes = np.concatenate([self.prototypes, prototypes])

    def add_all(self) -> None:
        """From a cold start on the whole programme, the primal simplex is the faster."""
        self.add(np.arange(self.count))
        self.solver.setOptionValue("simplex_strategy", PRIMAL_SIMPLEX)

    def weights(self, rejection: float) -> np.ndarray:
        cap = min(1 / rejection, self.count) if rejection else self.count
        self.solver.changeColsBounds(self.count, self.masses, np.zeros(self.count), np.full(self.count, cap))
        while True:
            self.solver.run()
            self.solver.setOptionValue("simplex_strategy", DUAL_SIMPLEX)
            if self.solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
                self.solver.clearSolver()  # a stale basis can stall on nearly equal rows
                self.solver.run()
            if self.solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
                raise NotApplicable("LP found no optimum at this width. Try another width, or svdd.")
            solution = self.solver.getSolution()
            values = np.array(solution.col_value)
            excess = self.kernel @ values[:-1] - values[-1] * (1 + TOLERANCE)
            excess[self.prototypes] = 0.0
            violated = np.argsort(-excess)[: min((excess > 0).sum(), max(8, len(self.prototypes) // 2))]
            if not len(violated):
                break
            self.add(violated)
        weights = np.zeros(self.count)
        weights[self.prototypes] = -np.array(solution.row_dual[1:])
        weights[weights <= 1e-10] = 0.0
        return weights / weights.sum()


@step("lp", learnt="training_rows=geometry_ width_ weights_")
class LP(KernelDetector):
    """A sparse mixture of the dissimilarities tanh(d^2 / (2 width^2)) to prototypes among the rows.

    The score is -log(1 - mixture), which orders rows as the mixture does but does not saturate.
    """

    revision = 1
    has_own_boundary = True
    row_limit = 8000

    def __init__(self, width: float | None = None, rejection: float = 0.05) -> None:
        self.width = width
        self.rejection = rejection

    @staticmethod
    def _reshape_kernel(kernels: np.ndarray, log_factors: np.ndarray) -> None:
        factors = np.exp(log_factors)[:, None] * (log_factors > -40)[:, None]
        kernels /= 0.5 + kernels * (0.5 * factors)

    @classmethod
    def _learn_width(cls, models: Sequence[Self], geometry: Geometry, width: float) -> None:
        kernel = _similarities(geometry.matrix(), width)
        programme = _Programme(kernel)
        crowding = kernel.sum(axis=1)
        if len(kernel) <= MAX_WHOLE_ROWS and _is_level(kernel, crowding):
            programme.add_all()
        else:  # a row with next to no neighbours can only be covered by itself
            programme.add(np.union1d(np.flatnonzero(crowding < 2), [crowding.argmax()]))
        for model in sorted(models, key=lambda model: model.rejection):
            model.weights_ = programme.weights(model.rejection)
            sums = np.sort(kernel @ model.weights_)
            model.boundary_ = float(sums[int(model.rejection * geometry.count + 1e-9)])
            model.training_threshold_ = float(-np.log(model.boundary_) + 10 * TOLERANCE)
