from qiskit import QuantumCircuit
from qdecide.experiments import measure_clustering, tomography

run = measure_clustering(systems=3, dim=4, trials=2000, seed=1)
print(run.measured, run.analytic, run.classical)  # sampled, the optimum, the classical optimum

bell = QuantumCircuit(2)
bell.h(0)
bell.cx(0, 1)
print(tomography(bell, seed=1).fidelity([2**-0.5, 0, 0, 2**-0.5]))  # with a 95% interval
