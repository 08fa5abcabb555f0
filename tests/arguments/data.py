from pathlib import Path

import numpy as np
from arguments.common import MIXED, QUBIT, SIC, call
from qiskit.primitives import StatevectorSampler

from qdecide.estimators import CountRecord, Measurement, as_dataset

Z = Measurement.from_label("Z")
DATA = as_dataset({"XZ": {"00": 3, "11": 4}})
RECORDS = [{"counts": {"0": 1}, "metadata": {"m_idx": [0], "clbits": [0]}}]


def sampler_result():
    return StatevectorSampler().run([QUBIT.measure_all(inplace=False)], shots=2).result()


def saved(text):
    Path("saved.txt").write_text(text)
    return call("saved.txt")


CALLS = {
    "CountRecord": lambda: call(Z, [[0], [1]], [3, 4]),
    "Dataset": lambda: call([CountRecord(Z, [[0]], [3])]),
    "Design": lambda: call((SIC,), 1),
    "Measurement": lambda: call((SIC,)),
    "Povm": lambda: call(SIC.effects),
    "Preparation": lambda: call([MIXED]),
    "as_dataset": lambda: call({"Z": {"0": 3}}),
    "bloch_povm": lambda: call([(0, 0, 1), (0, 0, -1)]),
    "counts_from_experiment": lambda: call(RECORDS),
    "counts_from_sampler": lambda: call(sampler_result(), ["Z"]),
    "datasets_from_experiment": lambda: call(RECORDS),
    "estimate_file": lambda: call("counts.csv", method="linear"),
    "is_optimal_povm": lambda: call(SIC),
    "measurement_design": lambda: call("sic", 1),
    "pauli_povm": call,
    "polyhedron_povm": lambda: call("cube"),
    "read_calibration": lambda: call("calibration.json"),
    "read_counts": lambda: call("counts.csv"),
    "read_datasets": lambda: call("counts.csv"),
    "read_povm": lambda: saved("[[[1, 0], [0, 1]]]"),
    "read_process": lambda: saved("input,setting,outcome,count\n0,Z,0,5"),
    "sic_povm": call,
    "CountRecord.from_shots": lambda: call(Z, [[0], [1]]),
    "CountRecord.from_table": lambda: call(Z, [3, 4]),
    "Dataset.marginal": lambda: call(DATA, [0]),
    "Dataset.postselected": lambda: call(DATA, {0: 1}),
    "Dataset.split": lambda: call(DATA, "round"),
    "Measurement.combination": lambda: call(Z, np.ones(2)),
    "Measurement.from_angles": lambda: call([(1, 2)]),
    "Measurement.from_label": lambda: call("Z"),
    "Measurement.marginal": lambda: call(Z, [0]),
    "Measurement.probabilities": lambda: call(Z, MIXED),
    "Povm.from_rounded": lambda: call(SIC.effects.round(4)),
    "Povm.probabilities": lambda: call(SIC, MIXED),
    "Preparation.from_label": lambda: call("0"),
}
SENSIBLE = {
    "CountRecord(exposures)": [10**30, 2.5],
    "Design(shots)": [0],
    "bright": [0],
    "columns": [{}],
    "copies": [0],
    "notes": [[]],
    "pool": [True, 0],
    # The Born rule and its adjoint are linear, and take stacks.
    "states": [np.zeros((2, 2, 2))],
    "tags": [{}, {"X": 1}],
    "tolerance": [0],
    "weights": [np.zeros((2, 2, 2))],
}
