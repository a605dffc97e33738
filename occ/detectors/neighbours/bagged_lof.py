"""Feature bagging of LOF (Park 2022, section 2.7: BLOF)."""

from occ.detectors.neighbours.bagging import BaggedDetector
from occ.detectors.neighbours.lof import LOF
from occ.steps import step


@step("bagged_lof", learnt="training_rows=geometry_ members_ subspaces_")
class BaggedLOF(BaggedDetector):
    """The mean local outlier factor over random subspaces. Rows that are equal in a subspace count once there."""

    revision = 1
    member_class = LOF
    collapses_copies = True

    def __init__(self, k: int = 20, members: int = 10, rejection: float = 0.05, random_state: int | None = 0) -> None:
        self.k = k
        self.members = members
        self.rejection = rejection
        self.random_state = random_state
