import numpy as np
from arguments.common import FINITE, MIXED, call, new_axes
from matplotlib.figure import Figure

from qdecide import estimators

COUNTS = {setting: {"0": 3, "1": 2} for setting in "XYZ"}
ESTIMATE = estimators.estimate_state(COUNTS, **FINITE)

CALLS = {
    "estimate_state": lambda: call(COUNTS, **FINITE),
    "plot_bloch": lambda: call(ESTIMATE, 0, Figure()),
    "plot_fidelity": lambda: call(ESTIMATE, MIXED, new_axes()),
    "plot_matrix": lambda: call(ESTIMATE, Figure()),
    "StateEstimate.fidelity": lambda: call(ESTIMATE, MIXED),
    "StateEstimate.expectation": lambda: call(ESTIMATE, "X"),
    "StateEstimate.element": lambda: call(ESTIMATE, 0, 1),
    "StateEstimate.interval": lambda: call(ESTIMATE, np.trace),
    "StateEstimate.intervals": lambda: call(ESTIMATE, np.real),
}
SENSIBLE = {}
