import numpy as np
from arguments.common import QUBIT, call

CALLS = {
    "all_clusterings": lambda: call(2),
    "decide_clustering": lambda: call([[0, 1], [0, 0]]),
    "mean_states": lambda: call(2, 2),
    "sizes_to_guess": lambda: call(3, 2, 3),
    "survival_study": lambda: call(2),
    "survivor_fidelity": lambda: call(3),
    "unknown_distribution_success": lambda: call(3, 2),
    "cluster_circuits": lambda: call([QUBIT, QUBIT], trials=2),
    "cluster_symbols": lambda: call("abab"),
    "clustering_study": lambda: call(2),
    "clustering_success": lambda: call(2),
    "clustering_without_circuits": lambda: call(2, trials=2),
    "guess_distribution": lambda: call(4, 1, 0.5),
    "helstrom_success": lambda: call(2, 0.5),
    "input_study": lambda: call([QUBIT, QUBIT]),
    "measure_clustering": lambda: call(2, trials=2),
    "measure_survival": lambda: call(2, trials=60, shots=1),
    "optimal_guessing": lambda: call(3),
    "sample_guesses": lambda: call([0, 1, 1], 0.5, 2),
    "sorting_order": lambda: call([0, 1]),
    "success_asymptote": lambda: call(2),
}
SENSIBLE = {
    "radius": [0],
    "noise": [0],
    "overlap": [0],
    "guess_distribution(size)": [0],
    "sample_guesses(truth)": [np.ones(3)],
    "sorting_order(guess)": [np.ones(3)],
    "cluster_symbols(symbols)": ["nonsense", np.ones(3)],
}
