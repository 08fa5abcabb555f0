from qdecide.experiments import measure_clustering

result = measure_clustering(3, dim=3, trials=2000, seed=1)
print(result.measured, result.analytic, result.classical)

from qdecide.estimators import cluster_symbols, clustering_success, success_asymptote

print(clustering_success(1_000_000, dim=3), success_asymptote(1_000_000, dim=3))
print(clustering_success(40, dim=3, protocol="classical"))
assert cluster_symbols("abacca") == (0, 1, 0, 1, 1, 0)  # the classical rule, on your own symbols

from qiskit import QuantumCircuit
from qdecide.experiments import cluster_circuits

up, down = QuantumCircuit(1), QuantumCircuit(1)
down.ry(2.8, 0)
found = cluster_circuits([up, down, up, up, down], seed=1)

assert found.best == (0, 1, 0, 0, 1)
print(found.guesses[found.best], found.exact[found.best])
print(found.together)  # the chance that each pair is put together
print(found.order)  # the systems sorted: the larger cluster, then the smaller

from qdecide.estimators import optimal_guessing

rule = optimal_guessing(8, dim=2, cost="trace")
assert rule.sizes == (1, 2, 3, 3, 4)  # the smaller cluster's size to guess, for each shape (N-k, k)
print(rule.expected_cost)

from qdecide.estimators import guess_distribution, sample_guesses

chances = guess_distribution(500, size=200, overlap=0.1)  # [guessed size, systems shared]
guesses = sample_guesses([0] * 300 + [1] * 200, overlap=0.1, trials=100, seed=1)
