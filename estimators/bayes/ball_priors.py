"""The Hilbert-Schmidt and Bures priors of a qubit, as quadrature rules that are exact to a degree.

The estimate from n copies needs moments up to the degree n + 1.
"""

import numpy as np

from qdecide.estimators.bayes.prior import Prior, sphere_prior
from qdecide.estimators.checks import whole_number

MAX_DEGREE = 201


def hilbert_schmidt_prior(*, degree: int) -> Prior:
    """The uniform prior on the Bloch ball, as a quadrature rule.

    Args:
        degree: The highest degree of the moments that are exact, at most 201. The estimate from
            n copies needs the degree n + 1.

    Returns:
        A discrete prior with those moments.

    Raises:
        InputError: If the degree is not a whole number in that range.
    """
    return _radial_prior(degree, 0.0)


def bures_prior(*, degree: int) -> Prior:
    r"""The prior with the density $1/\sqrt{1 - r^2}$ on the Bloch ball, as a quadrature rule.

    Args:
        degree: The highest degree of the moments that are exact, at most 201. The estimate from
            n copies needs the degree n + 1.

    Returns:
        A discrete prior with those moments.

    Raises:
        InputError: If the degree is not a whole number in that range.
    """
    return _radial_prior(degree, -0.5)


def _radial_prior(degree: int, exponent: float) -> Prior:
    """The density (1 - r²)^exponent. Odd moments vanish, so the rule is Gauss-Jacobi's in r²."""
    from scipy.special import roots_jacobi

    degree = whole_number("degree", degree, most=MAX_DEGREE)
    nodes, weights = roots_jacobi(degree // 4 + 1, exponent, 0.5)
    radii, sphere = np.sqrt((1 + nodes) / 2)[:, None, None, None], sphere_prior(degree=degree)
    states = radii * sphere.states + (1 - radii) * np.eye(2) / 2
    return Prior(states.reshape(-1, 2, 2), np.outer(weights, sphere.weights).ravel())
