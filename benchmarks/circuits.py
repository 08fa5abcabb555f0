"""The time to build the largest circuits, and to transpile one."""

from gate_counts import size
from harness import Row, script, timed, within

from qdecide.circuits import clustering_circuit

BUILDS = {
    "clustering_circuit(64)": 5,
    "clustering_circuit(5, 16)": None,
    "clustering_circuit(6, 4)": 5,
    "clustering_circuit(32, 4)": None,
    "clustering_circuit(6, 6, kinds=6)": None,
    "size_circuit(6, 6)": 5,
    "schur_transform(64, binary=True)": None,
    "collective_circuit(32)": None,
    "povm_circuit(sic_povm(16))": None,
}


def rows():
    imports = "from qdecide.circuits import *; from qdecide.estimators import sic_povm"
    for call, limit in BUILDS.items():
        yield within(f"`{call}`, whole process", script(f"{imports}; {call}"), limit)
    largest = clustering_circuit(64).circuit
    yield Row("Transpiling the N = 64 circuit", f"{timed(lambda: size(largest))[0]:.2f} s")
