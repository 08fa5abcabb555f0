import numpy as np
from qdecide.estimators import Povm, bloch_povm, is_optimal_povm, pauli_povm, sic_povm

trine = bloch_povm([(np.cos(a), np.sin(a), 0) for a in 2 * np.pi * np.arange(3) / 3])
unsharp = Povm([np.diag([0.9, 0.2]), np.diag([0.1, 0.8])])
assert is_optimal_povm(sic_povm(2)) and is_optimal_povm(pauli_povm())
assert not is_optimal_povm(trine)

from qdecide.estimators import (
    BayesEstimator,
    bloch_state,
    exact_risk,
    measurement_design,
    qubit_risk,
    sphere_prior,
)

estimator = BayesEstimator(sphere_prior(), measurement_design("sic", 1))
estimate = estimator.estimate([0, 1, 0, 0])  # Eq. (7)
risk = exact_risk(estimator, bloch_state([0.3, 0, 0.4]))  # a sum over all counts
assert np.isclose(risk, qubit_risk(0.5))  # Eq. (17)

from qdecide.experiments import measure_risk

result = measure_risk("icosahedron", bloch=(0.3, -0.5, 0.6), trials=20_000, seed=1)
print(result.measured.mean, result.measured.stderr, result.analytic, result.distance)
