"""The one way that loops are compiled."""

from numba import njit

# Sums may be reordered so that they vectorise; infinities keep their meaning.
jit = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
