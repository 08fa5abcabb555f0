"""A dense search for a qubit estimator's worst state, which shares nothing with the solver's."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr, gammaln

from qdecide.estimators import bloch_vector

# Depths below the sphere, which the search samples besides the ball as a whole.
DEPTHS = (0, 0, 0, 0, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 3e-2)


def risk_of(estimator):
    """The risk at Bloch vectors, as a plain sum over all counts."""
    design = estimator.design
    counts = design.all_counts()
    means = bloch_vector(estimator.estimate(counts))
    radii = np.linalg.norm(means, axis=1, keepdims=True).clip(1e-300)
    logarithms = np.hstack([np.log((1 - radii**2) / 4) / 2, means * np.arctanh(radii) / radii])
    ways = len(design.settings) * gammaln(design.shots + 1) - gammaln(counts + 1).sum(axis=1)
    exponents = np.column_stack([counts, ways])
    sizes, axes = np.einsum("kii->k", design.effects).real, bloch_vector(design.effects)

    def risk(vector):
        chances = ((sizes + axes @ vector) / 2).clip(1e-300)
        cross = np.exp(exponents @ np.append(np.log(chances), 1)) @ logarithms
        low = max(1 - np.linalg.norm(vector), 0) / 2
        return -entr(low) - entr(1 - low) - cross[0] - cross[1:] @ vector

    return risk


def worst_found(estimator, samples, climbs, rng):
    """The highest risk over random states, the best of them polished by Nelder and Mead."""
    risk = risk_of(estimator)
    directions = rng.standard_normal((samples, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    near = rng.random(samples) < 0.5
    radii = np.where(near, 1 - rng.choice(DEPTHS, samples), rng.random(samples) ** 0.25)
    points = radii[:, None] * directions
    risks = np.array([risk(point) for point in points])

    def polished(start, pure):
        def lowered(point):
            length = np.linalg.norm(point)
            return -risk(point / (length if pure else max(length, 1)))

        simplex = start + 0.02 * np.eye(4, 3, -1)
        options = {"initial_simplex": simplex, "xatol": 1, "fatol": 1e-11}
        return -minimize(lowered, start, method="Nelder-Mead", options=options).fun

    best = risks.max()
    for pure, among in ((True, radii == 1), (False, radii < 0.999)):
        for start in points[among][np.argsort(-risks[among])[:climbs]]:
            best = max(best, polished(start, pure))
    return best
