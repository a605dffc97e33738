"""Feature bagging of kNN (Park 2022, section 2.7: BKNN)."""

from occ.detectors.bagging_base import BaggedDetector
from occ.detectors.knn import KNN


class BaggedKNN(BaggedDetector):
    """The mean distance to the k-th nearest training row over random subspaces."""

    revision = 1
    member_class = KNN

    def __init__(self, k: int = 5, members: int = 10, rejection: float = 0.05, random_state: int | None = 0) -> None:
        self.k = k
        self.members = members
        self.rejection = rejection
        self.random_state = random_state
