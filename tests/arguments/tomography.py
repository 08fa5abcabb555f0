from functools import cache

import numpy as np
from arguments.common import QUBIT, call
from matplotlib.figure import Figure
from qiskit import QuantumCircuit

from qdecide.estimators.reconstruction import Calibration
from qdecide.experiments.reconstruction import marginal_tomography, tomography, tomography_circuits


@cache
def sweep():
    return tomography([QUBIT, QUBIT], shots=5, method="linear")


@cache
def marginals():
    return marginal_tomography(QuantumCircuit(2), "pairs", 5, method="linear")


CALLS = {
    "Calibration": lambda: call(
        readout_errors=[0.1], counts=None, confusion=None, gate_errors=None, physical_qubits=None
    ),
    "tomography": lambda: call(QUBIT, shots=2, method="linear"),
    "tomography_study": lambda: call(QUBIT),
    "marginal_tomography": lambda: call(QUBIT, [[0]], shots=2, method="linear"),
    "marginal_study": lambda: call(QUBIT, [[0]]),
    "tomography_circuits": lambda: call(QUBIT),
    "TomographyCircuits.estimate": lambda: call(
        tomography_circuits(QUBIT), [{"0": 3}] * 3, method="linear"
    ),
    "plot_sweep": lambda: call(sweep(), axes=Figure().add_subplot()),
    "plot_entanglement": lambda: call(marginals(), figure=Figure()),
    "Calibration.subset": lambda: call(Calibration(readout_errors=[0.1]), [0]),
    "Calibration.detectors": lambda: call(Calibration(readout_errors=[0.1]), None, 1),
}
SENSIBLE = {
    "calibration": [True],
    "Calibration.detectors(povm)": [None],
    "tomography_study(settings)": [{"X": 1}],
    "Calibration(device)": ["nonsense"],
    "Calibration(readout_errors)": [np.ones(3)],
}
