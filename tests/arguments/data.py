from arguments.common import FINITE, MIXED, QUBIT, SIC, call
from qiskit.primitives import StatevectorSampler


def sampler_result():
    return StatevectorSampler().run([QUBIT.measure_all(inplace=False)], shots=2).result()


CALLS = {
    "Design": lambda: call((SIC,), 1),
    "Povm": lambda: call(SIC.effects),
    "bloch_povm": lambda: call([(0, 0, 1), (0, 0, -1)]),
    "counts_from_experiment": lambda: call(
        [{"counts": {"0": 1}, "metadata": {"m_idx": [0], "clbits": [0]}}]
    ),
    "counts_from_sampler": lambda: call(sampler_result(), ["Z"]),
    "estimate_file": lambda: call("counts.csv", **FINITE),
    "is_optimal_povm": lambda: call(SIC),
    "measurement_design": lambda: call("sic", 1),
    "pauli_povm": call,
    "polyhedron_povm": lambda: call("cube"),
    "read_calibration": lambda: call("calibration.json"),
    "read_counts": lambda: call("counts.csv"),
    "sic_povm": call,
    "Povm.probabilities": lambda: call(SIC, MIXED),
}
SENSIBLE = {}
