"""A hyperbolic tangent that is within 0.00001 of the true one, at a fraction of NumPy's cost."""

import numpy as np
from numba import njit

# Lambert's continued fraction, cut after nine terms, as polynomials in x² from the highest power down.
NUMERATOR = tuple(np.array([1, 990, 135_135, 4_729_725, 34_459_425], np.float32))
DENOMINATOR = tuple(np.array([45, 13_860, 945_945, 16_216_200, 34_459_425], np.float32))
FLAT_FROM = np.float32(6.29)
"""Where the fraction reaches 1."""


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def quick_tanh(values: np.ndarray) -> np.ndarray:
    flat = values.ravel()
    out = np.empty(len(flat), np.float32)
    for place in range(len(flat)):
        x = min(max(flat[place], -FLAT_FROM), FLAT_FROM)
        out[place] = x * _polynomial(NUMERATOR, x * x) / _polynomial(DENOMINATOR, x * x)
    return out.reshape(values.shape)


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _polynomial(coefficients: tuple, x: np.float32) -> np.float32:
    a, b, c, d, e = coefficients
    return (((a * x + b) * x + c) * x + d) * x + e
