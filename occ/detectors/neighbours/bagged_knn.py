"""Feature bagging of kNN (Park 2022, section 2.7: BKNN)."""

from occ.detectors.neighbours.bagging import BaggedDetector
from occ.detectors.neighbours.knn import KNN
from occ.steps import step


@step("bagged_knn", learnt="training_rows=geometry_ members_ subspaces_")
class BaggedKNN(BaggedDetector):
    """The mean distance to the k-th nearest training row over random subspaces."""

    revision = 1
    member_class = KNN

    def __init__(self, k: int = 5, members: int = 10, rejection: float = 0.05, random_state: int | None = 0) -> None:
        self.k = k
        self.members = members
        self.rejection = rejection
        self.random_state = random_state
