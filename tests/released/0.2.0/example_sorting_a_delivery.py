"""Six qubits arrive from two sources, unlabelled. Which came from the same one?

The measurement is never told the two states. One shot gives one guess; many shots of fresh
deliveries show how far that guess can be trusted.
"""

from qiskit import QuantumCircuit

from qdecide.estimators import optimal_guessing
from qdecide.experiments import cluster_circuits


def source(tilt, turn):
    circuit = QuantumCircuit(1)
    circuit.ry(tilt, 0)
    circuit.rz(turn, 0)
    return circuit


first, second = source(0.5, 1.0), source(2.5, -1.8)
delivery = [first, second, second, first, second, first]

for cost in ("error", "hamming"):
    found = cluster_circuits(delivery, cost=cost, trials=2000, seed=1)
    share = found.guesses[found.best]
    print(f"Under the {cost} cost, which guesses the sizes {optimal_guessing(6, 2, cost).sizes}:")
    print(f"  {found.best} in {share.mean:.3f} ± {share.stderr:.3f} of shots")
    print(f"  exactly {found.exact[found.best]:.3f}; sorted, the qubits are {found.order}")
    print(f"  qubits 0 and 3 are put together in {found.together[0, 3]:.2f} of shots,")
    print(f"  and qubits 0 and 1 in {found.together[0, 1]:.2f}")
