"""The Newton step in a prior's weights: a quadratic programme over the simplex."""

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.minimax.clock import tick

# SciPy's active-set method cannot be interrupted, and past this size it takes too long for that.
MAX_ACTIVE_SET = 700
MAX_INTERIOR_STEPS = 60


def newton_weights(curvature: FloatArray, slopes: FloatArray, weights: FloatArray) -> FloatArray:
    """The weights that maximise the quadratic model with these derivatives at `weights`."""
    # The objective is linear along the weights themselves, so a penalty can hold their sum.
    penalty = 10 * (weights @ np.diag(curvature).clip(max=1) + np.abs(slopes).max()) + 1e-12
    scale = (np.diag(curvature) + penalty) ** -0.5
    matrix = (curvature + penalty) * scale * scale[:, None]
    matrix[np.diag_indices_from(matrix)] += 1e-12
    method = _active_set if len(scale) <= MAX_ACTIVE_SET else _interior_point
    new = scale * method(matrix, slopes * scale, weights / scale)
    return np.asarray(new / new.sum())


def _active_set(matrix: FloatArray, slopes: FloatArray, origin: FloatArray) -> FloatArray:
    """The x >= 0 that minimises (x - origin) matrix (x - origin)/2 - slopes x."""
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import nnls

    root = cholesky(matrix)
    target = root @ origin + solve_triangular(root, slopes, trans="T")
    return np.asarray(nnls(root, target, maxiter=50 * len(origin))[0])


def _interior_point(matrix: FloatArray, slopes: FloatArray, origin: FloatArray) -> FloatArray:
    """The same minimum, by Mehrotra's predictor-corrector method."""
    from scipy.linalg import cho_factor, cho_solve

    def reach(*pairs: tuple[FloatArray, FloatArray]) -> float:
        return 1 / max(1, *(float((-change / value).max()) / 0.995 for value, change in pairs))

    x = origin + origin.mean()
    dual = np.full(len(x), np.abs(matrix @ (x - origin) - slopes).max())
    for _ in range(MAX_INTERIOR_STEPS):
        tick()
        gradient, gap = matrix @ (x - origin) - slopes, x @ dual
        if gap < 1e-16:
            break
        factor = cho_factor((matrix + np.diag(dual / x)).T, overwrite_a=True, check_finite=False)
        target = np.zeros(len(x))
        for _ in ("predictor", "corrector"):
            step = cho_solve(factor, target / x - gradient, check_finite=False)
            dual_step = (target - dual * step) / x - dual
            length = reach((x, step), (dual, dual_step))
            shrink = (x + length * step) @ (dual + length * dual_step) / gap
            target = shrink**3 * gap / len(x) - step * dual_step
        x, dual = x + length * step, dual + length * dual_step
    return np.where(x > dual, x, 0)
