from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Statevector
from qdecide.experiments import tomography

bell = QuantumCircuit(2)
bell.h(0)
bell.cx(0, 1)

result = tomography(bell, shots=1000, backend="aer", seed=1)
print(result)
print(result.fidelity(Statevector(bell)))  # .mean, .low, .high
state = DensityMatrix(result)

from qdecide.estimators import estimate_state

counts = {"X": {"0": 520, "1": 480}, "Y": {"0": 1960, "1": 40}, "Z": {"0": 243, "1": 257}}
estimate = estimate_state(counts, seed=1)

estimate.state  # an ndarray
estimate.purity(), estimate.entropy()
estimate.expectation("Y", level=0.99)  # a Pauli label, a matrix or a Qiskit operator
estimate.element(0, 1).imag
estimate.interval(lambda rho: abs(rho[0, 1]))  # any function of the state
mean, low, high = estimate.intervals(abs)  # every element at once

from qdecide.estimators.reconstruction import Calibration

known = Calibration(readout_errors=[[0.01, 0.03]])
print(estimate_state(counts, calibration=known, method="ml").expectation("Y"))

import numpy as np


def dirichlet(values):
    return np.log(values).sum(axis=-1), 1 / values


again = estimate_state(
    result.counts,
    measurement=result.measurement,
    calibration=result.calibration,
    prior=dirichlet,
    seed=1,
)

import matplotlib
from qdecide.experiments.reconstruction import plot_matrix

with matplotlib.rc_context({"pdf.fonttype": 42}):  # TrueType fonts, as journals ask
    plot_matrix(result, target=result.ideal, intervals=False).savefig("state.pdf")
