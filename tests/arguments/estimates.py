import numpy as np
from arguments.common import FINITE, MIXED, call, new_axes
from matplotlib.figure import Figure

from qdecide import estimators

COUNTS = {setting: {"0": 3, "1": 2} for setting in "XYZ"}
ESTIMATE = estimators.estimate_state(COUNTS, **FINITE)
PAIR = estimators.estimate_state(np.arange(20, 36), measurement="sic", method="ml")

CALLS = {
    "estimate_state": lambda: call(COUNTS, **FINITE),
    "BayesianMean": call,
    "HedgedFit": call,
    "Minimax": call,
    "plot_bloch": lambda: call(ESTIMATE, 0, Figure()),
    "plot_city": lambda: call(ESTIMATE, Figure()),
    "plot_fidelity": lambda: call(ESTIMATE, MIXED, new_axes()),
    "plot_matrix": lambda: call(ESTIMATE, Figure()),
    "plot_paulis": lambda: call(ESTIMATE, new_axes()),
    "StateEstimate.fidelity": lambda: call(ESTIMATE, MIXED),
    "StateEstimate.expectation": lambda: call(ESTIMATE, "X"),
    "StateEstimate.element": lambda: call(ESTIMATE, 0, 1),
    "StateEstimate.purity": lambda: call(PAIR),
    "StateEstimate.entropy": lambda: call(PAIR),
    "StateEstimate.largest_eigenvalue": lambda: call(PAIR),
    "StateEstimate.negativity": lambda: call(PAIR, [0]),
    "StateEstimate.concurrence": lambda: call(PAIR),
    "StateEstimate.reduced": lambda: call(PAIR, [1]),
    "StateEstimate.interval": lambda: call(ESTIMATE, np.trace),
    "StateEstimate.intervals": lambda: call(ESTIMATE, np.real),
    "StateEstimate.doubts": lambda: call(ESTIMATE),
}
SENSIBLE = {
    "estimate_state(hedge)": [0, 2.5],
    "HedgedFit(hedge)": [2.5],
    "max_steps": [10**30],
    # A function is tried only once the dimension is known.
    "BayesianMean(prior)": [len],
    "row": [0],
    "column": [0],
    "StateEstimate.interval(function)": [len],
}
