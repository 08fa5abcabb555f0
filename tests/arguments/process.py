import numpy as np
from arguments.common import QUBIT, call
from matplotlib.figure import Figure

from qdecide import experiments

COUNTS = {label: {setting: {"0": 3, "1": 2} for setting in "XYZ"} for label in "01+r"}
ESTIMATE, GATE = experiments.estimate_process(COUNTS), np.eye(2)

CALLS = {
    "estimate_process": lambda: call(COUNTS, method="linear"),
    "process_tomography": lambda: call(QUBIT, shots=2, method="linear"),
    "process_study": lambda: call(QUBIT),
    "plot_error_split": lambda: call(ESTIMATE, Figure(), target=GATE),
    "plot_transfer_matrix": lambda: call(ESTIMATE, Figure()),
    "ProcessEstimate.fidelity": lambda: call(ESTIMATE, GATE),
    "ProcessEstimate.average_gate_fidelity": lambda: call(ESTIMATE, GATE),
    "ProcessEstimate.error_split": lambda: call(ESTIMATE, GATE),
    "ProcessEstimate.unitarity": lambda: call(ESTIMATE),
    "ProcessEstimate.transfer_element": lambda: call(ESTIMATE, "X", "Y"),
    "ProcessEstimate.transfer_intervals": lambda: call(ESTIMATE),
}
SENSIBLE = {
    "ProcessEstimate.transfer_element(row)": [0],
    "ProcessEstimate.transfer_element(column)": [0],
    "process_tomography(calibration)": [True],
    "process_study(calibration)": [True],
    "bright": [0],
}
