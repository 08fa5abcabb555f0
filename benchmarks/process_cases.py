"""The gates and noises of the process benchmarks, and qiskit-experiments' fits of their counts."""

from functools import reduce
from itertools import product

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import CCXGate, CXGate, SXGate, UnitaryGate
from qiskit.quantum_info import (
    Choi,
    DensityMatrix,
    Kraus,
    Operator,
    SuperOp,
    random_hermitian,
    random_unitary,
)
from qiskit_aer.noise import amplitude_damping_error, depolarizing_error, phase_damping_error
from scipy.linalg import expm

GATES = {
    "√X": SXGate(),
    "CX": CXGate(),
    "random": UnitaryGate(random_unitary(4, seed=1)),
    "Toffoli": CCXGate(),
}
NOISES = ("depolarising", "damping", "dephasing", "coherent")
# The peer's inputs and settings, in the order of its indices.
INPUTS, SETTINGS = "01+r", "ZXY"


def noise(kind, qubits):
    """Noise of about 2%. Each qubit has a rate of its own, and a coherent error a random axis."""
    if kind == "depolarising":
        return SuperOp(depolarizing_error(0.02, qubits))
    if kind == "coherent":
        axis = random_hermitian(2**qubits, traceless=True, seed=qubits).data
        return SuperOp(Operator(expm(-0.1j * axis * 2 ** (qubits / 2) / np.linalg.norm(axis))))
    one = amplitude_damping_error if kind == "damping" else phase_damping_error
    return reduce(SuperOp.expand, [SuperOp(one(0.03 / (1 + qubit))) for qubit in range(qubits)])


def circuit_of(gate, error=None):
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate, circuit.qubits)
    if error is not None:
        # A single operator would become a gate, and so part of the default target.
        operators = Kraus(error).data
        halves = [operators[0] / 2**0.5] * 2
        circuit.append(Kraus(operators if operators[1:] else halves), circuit.qubits)
    return circuit


def usual_probabilities(channel):
    """The outcomes' probabilities under the peer's inputs and settings, by their labels."""
    hadamard, qubits = Operator.from_label("H"), channel.num_qubits
    turns = {"Z": Operator(np.eye(2)), "X": hadamard}
    turns["Y"] = Operator.from_label("S").adjoint().compose(hadamard)
    settings = {
        "".join(letters): reduce(Operator.tensor, map(turns.get, letters))
        for letters in product(SETTINGS, repeat=qubits)
    }
    found = {}
    for label in map("".join, product(INPUTS, repeat=qubits)):
        output = DensityMatrix.from_label(label).evolve(channel)
        for name, turn in settings.items():
            found[label, name] = output.evolve(turn).probabilities()
    return found


def sampled(probabilities, shots, rng):
    return {key: rng.multinomial(shots, each / each.sum()) for key, each in probabilities.items()}


def peer_fit(counts, fitter, confusions=None):
    """The Choi matrix that `ProcessTomography`'s analysis gives, mitigated by any confusions."""
    from qiskit_experiments.data_processing import LocalReadoutMitigator
    from qiskit_experiments.library.tomography import basis, fitters

    table, qubits = np.array(list(counts.values())), tuple(range(len(next(iter(counts))[0])))
    mitigator = None if confusions is None else LocalReadoutMitigator([m.T for m in confusions])
    fit, metadata = getattr(fitters, fitter)(
        table[None],
        table.sum(axis=1),
        np.array([[SETTINGS.index(each) for each in name[::-1]] for _, name in counts]),
        np.array([[INPUTS.index(each) for each in label[::-1]] for label, _ in counts]),
        measurement_basis=basis.PauliMeasurementBasis(mitigator),
        preparation_basis=basis.PauliPreparationBasis(),
        measurement_qubits=qubits,
        preparation_qubits=qubits,
    )
    (state,), _ = fitters.postprocess_fitter(fit, metadata, make_positive=True, qpt=True)
    return Choi(state)
