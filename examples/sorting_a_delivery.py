"""Seven qubits arrive from two sources, unlabelled. Which came from the same one?

The two states overlap, and the measurement is never told them. One shot gives one guess, which is
seldom wholly right. Shots of further deliveries add up to a decision, and to its confidence.
"""

from qiskit import QuantumCircuit

from qdecide.experiments import cluster_circuits


def source(tilt, turn):
    circuit = QuantumCircuit(1)
    circuit.ry(tilt, 0)
    circuit.rz(turn, 0)
    return circuit


first, second = source(0.5, 1.0), source(1.6, 0.2)
delivery = [first, second, second, first, second, first, first]

for trials in (3, 100, 3000):
    found = cluster_circuits(delivery, trials=trials, seed=1)
    print(f"After {trials} shots: {found.best}, with confidence {found.confidence:.3f}")

print(f"Sorted, the qubits are {found.order}, and the states' overlap is {found.overlap}.")
guess, share = next(iter(found.guesses.items()))
print(f"The most frequent single guess was {guess}, in {share.mean:.2f} of the shots.")
