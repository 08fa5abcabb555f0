from qdecide.estimators import minimax_estimator

found = minimax_estimator("sic", 10)  # or a Povm, or ("pauli", 12)
print(found.lower, found.upper)  # 0.36072 0.36073
state = found.estimate([5, 2, 2, 1])  # counts in the order of the effects

from qdecide.experiments.minimax import load_estimator, save_estimator

save_estimator(found, "sic-10.json")  # versioned JSON
assert load_estimator("sic-10.json").upper == found.upper

from qdecide.estimators.minimax import bloch_cap

near_zero = minimax_estimator("pauli", 12, family=bloch_cap(0.5, pure=True))
qutrit = minimax_estimator("sic", 3, dim=3)

import numpy as np
from qdecide.estimators import sic_povm
from qdecide.estimators.minimax import minimax_predictor, parametric_family


def pair(angle, phase):
    return [np.cos(angle), 0, 0, np.exp(1j * phase) * np.sin(angle)]


family = parametric_family(pair, [(0.4, 1.2), (-1, 1)])
predictor = minimax_predictor(family, sic_povm())
print(predictor.upper, predictor.parameters, predictor.predict(0))

from qdecide.estimators import Povm
from qdecide.estimators.minimax import classical_family

coins = classical_family(lambda p: np.outer([1 - p, p], [1 - p, p]), [(0, 1)])
coin = minimax_predictor(coins, Povm([np.diag([1, 0]), np.diag([0, 1])]))
print(coin.parameters.ravel(), coin.prior.weights)  # 0, 0.5, 1 with 0.3, 0.4, 0.3

from qdecide.estimators import measurement_design
from qdecide.estimators.minimax import HedgedLikelihood, dominating_estimator, worst_case

hedged = HedgedLikelihood(measurement_design("sic", 6), hedge=0.1)
better = dominating_estimator(hedged)
print(worst_case(hedged).risk, worst_case(better).risk, better.excess)

from qdecide.estimators.minimax import rank_measurements

for entry in rank_measurements(["tetrahedron", "pauli6", "icosahedron", "pauli"], 6):
    print(entry.rank, entry.name, entry.estimator.upper)  # pauli, icosahedron, pauli6, tetrahedron
