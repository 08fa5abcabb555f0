from pathlib import Path

import numpy as np
from arguments.common import MIXED, SAVED, call
from qiskit.primitives import BitArray

from qdecide import experiments


def finished_run():
    if not Path("finished").exists():
        experiments.measure_risk(trials=2, out="finished")
    return "finished"


CALLS = {
    "analyse": lambda: call(SAVED / "risk"),
    "bloch_state": lambda: call([0, 0, 1]),
    "bloch_vector": lambda: call(MIXED),
    "plan": lambda: call(experiments.risk_study(), 2),
    "read_circuit": lambda: call("circuit.qasm"),
    "relative_entropy": lambda: call(MIXED, MIXED),
    "resume": lambda: call(finished_run()),
    "run_status": lambda: call(SAVED / "risk"),
    "to_integers": lambda: call(BitArray.from_samples([0, 1])),
    "vector_parameters": lambda: call(angle=np.zeros((1, 1))),
}
SENSIBLE = {"bloch": [np.zeros((0, 3))], "matrices": [np.zeros((2, 2, 2))]}
