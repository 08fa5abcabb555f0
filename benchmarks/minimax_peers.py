"""What a user would do without the solver: optimise the weights on a fixed grid of qubit states."""

import numpy as np
from scipy.stats import multinomial

from qdecide.estimators import bloch_state, measurement_design
from qdecide.estimators.loss import entropy
from qdecide.estimators.minimax.regions import sphere_points
from qdecide.estimators.states import bloch_vector

RADII, DIRECTIONS = (1, 0.97, 0.9, 0.8, 0.65, 0.45, 0.2), 250


def grid_problem(copies):
    """1,750 states, and the chance of each SIC count vector under each of them."""
    states = bloch_state(np.multiply.outer(RADII, sphere_points(DIRECTIONS)).reshape(-1, 3))
    design = measurement_design("sic", copies)
    counts = design.all_counts()
    return states, multinomial.pmf(counts[:, None], copies, design.probabilities(states))


def multiplicative_updates(states, likelihood, gap):
    """The information reached by w *= exp(4 risk), once the gap on the grid is within `gap`."""
    features = np.column_stack([np.ones(len(states)), bloch_vector(states)])
    entropies, weights = entropy(states), np.full(len(states), 1 / len(states))
    while True:
        sums = likelihood @ (weights[:, None] * features)
        means = sums[:, 1:] / sums[:, :1]
        radii = np.linalg.norm(means, axis=1, keepdims=True)
        logarithms = np.hstack([np.log((1 - radii**2) / 4) / 2, means * np.arctanh(radii) / radii])
        risks = -entropies - ((logarithms.T @ likelihood).T * features).sum(axis=1)
        if risks.max() - weights @ risks <= gap * risks.max():
            return weights @ risks
        weights *= np.exp(4 * risks)
        weights /= weights.sum()
        weights[weights < 1e-100] = 0  # Subnormal numbers would slow the products.


def conic_program(states, likelihood, gap):
    """The information that QICS reaches, with a quantum entropy cone for each count vector."""
    import qics

    outcomes, points = likelihood.shape
    entries = np.hstack([np.ones((points, 1)), states.reshape(points, 4).view(float)])
    cones = np.zeros((outcomes, 10, points + outcomes))
    # Weights and cones are scaled to about 1 at the uniform prior; QICS stalls otherwise.
    marginals = likelihood.mean(axis=1)
    cones[:, 1:, :points] = (likelihood / marginals[:, None] / points)[:, None] * entries.T
    cones[np.arange(outcomes), 0, points + np.arange(outcomes)] = 1
    rows = np.vstack([np.eye(points, points + outcomes), cones.reshape(-1, points + outcomes)])
    model = qics.Model(
        c=np.append(entropy(states) / points, marginals)[:, None],
        A=np.append(np.full(points, 1 / points), np.zeros(outcomes))[None],
        b=np.ones((1, 1)),
        G=-rows,
        h=np.zeros((len(rows), 1)),
        cones=[
            qics.cones.NonNegOrthant(points),
            *(qics.cones.QuantEntr(2, iscomplex=True) for _ in range(outcomes)),
        ],
    )
    # Its value is off by some 700 times its infeasibility, so that must be the smaller.
    return -qics.Solver(model, verbose=0, tol_gap=gap, tol_feas=gap / 1000).solve()["p_obj"]
