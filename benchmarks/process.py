"""The time of process tomography, and of its point fits beside qiskit-experiments' default."""

import numpy as np
from harness import Row, script, timed, within
from process_cases import GATES, noise, peer_fit, sampled, usual_probabilities
from qiskit.quantum_info import SuperOp

from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.records import CountRecord
from qdecide.estimators.measurements.measurement import Measurement, Preparation
from qdecide.experiments import estimate_process

RUN = """
from qiskit import QuantumCircuit
from qiskit_aer.noise import depolarizing_error
from qdecide.experiments import process_tomography
circuit = QuantumCircuit({qubits})
circuit.{gate}(*circuit.qubits)
circuit.append(depolarizing_error(0.02, {qubits}), circuit.qubits)
result = process_tomography(circuit, seed=1)
result.figures(), result.transfer_intervals()
"""


def point_fits(name):
    """Each side starts from the counts in its own arrays, and ends with a positive Choi matrix."""
    gate = GATES[name]
    channel = SuperOp(gate).compose(noise("depolarising", gate.num_qubits))
    counts = sampled(usual_probabilities(channel), 1000, np.random.default_rng(0))
    data = Dataset(
        [
            CountRecord.from_table(
                Measurement.from_label(setting), table, prepared=Preparation.from_label(label)
            )
            for (label, setting), table in counts.items()
        ]
    )
    theirs, _ = timed(lambda: peer_fit(counts, "linear_inversion"), 3)
    for method, target in (("linear", "10 times"), ("ml", "")):
        ours, _ = timed(lambda method=method: estimate_process(data, method=method).choi, 5)
        measured = f"{ours:.3f} s, the peer {theirs:.2f} s: {theirs / ours:.0f} times"
        met = theirs >= 10 * ours if target else None
        yield Row(f"Point fit of a {name}, {method}", measured, target, met)


def rows():
    yield from point_fits("CX")
    yield from point_fits("Toffoli")
    yield within("CX on Aer, with all intervals", script(RUN.format(qubits=2, gate="cx")), 3)
    usage = script(RUN.format(qubits=3, gate="ccx"))
    met = usage.seconds <= 60 and usage.megabytes <= 2048
    yield Row("Toffoli on Aer, with all intervals", str(usage), "60 s, 2 GB", met)
