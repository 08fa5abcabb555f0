"""A GHZ state under noise: its fidelity to a chosen precision, with and without calibration."""

from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

from qdecide.experiments import tomography
from qdecide.experiments.reconstruction import plot_fidelity, plot_matrix

ghz = QuantumCircuit(3)
ghz.h(0)
ghz.cx([0, 1], [1, 2])

noise = NoiseModel()
noise.add_all_qubit_quantum_error(depolarizing_error(0.02, 2), ["cx"])
noise.add_all_qubit_readout_error([[0.99, 0.01], [0.04, 0.96]])

result = tomography(ghz, precision=0.01, backend=AerSimulator(noise_model=noise), seed=1)
print(result)
print("<XXX>:", result.expectation("XXX"))

plot_matrix(result, target=result.ideal).savefig("ghz-matrix.png")
plot_fidelity(result, result.ideal).figure.savefig("ghz-fidelity.png")
