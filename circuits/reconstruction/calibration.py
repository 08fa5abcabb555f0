"""The circuits that calibrate a readout, on the very qubits and gates that measure the state."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qdecide.circuits.assembly import measured, ready_qubits
from qdecide.circuits.reconstruction.readout import PovmReadout, Readout, Translation, placed
from qdecide.circuits.transforms.structure import READY
from qdecide.estimators.data.calibration.gates import SEQUENCES

# How +X, -X, +Y, -Y, +Z and -Z are prepared: the kind of gates, and the azimuth.
EIGENSTATES = (("+", 0), ("+", np.pi), ("+", np.pi / 2), ("+", -np.pi / 2), ("0", 0), ("1", 0))


class Probe(NamedTuple):
    """One thing that a calibration measures.

    Attributes:
        circuit: The name of its circuit.
        parameters: The value of each of that circuit's parameters.
        is_known_state: Whether it measures the readout. Otherwise it measures the gates.
    """

    circuit: str
    parameters: dict[str, float]
    is_known_state: bool


@dataclass(frozen=True)
class CalibrationCircuits:
    """Sequences of gates before a plain measurement, and for a POVM the Pauli eigenstates too.

    Attributes:
        readout: What is calibrated.
    """

    readout: Readout

    @cached_property
    def probes(self) -> list[Probe]:
        """One for each of `SEQUENCES`, and then one for each known state of a POVM's system."""
        is_povm, systems = isinstance(self.readout, PovmReadout), self.readout.systems
        probes = [
            Probe(name, {}, not is_povm and index < 2) for index, name in enumerate(SEQUENCES)
        ]
        for states in product(EIGENSTATES, repeat=self.readout.system_qubits) if is_povm else ():
            kinds, azimuths = zip(*states[::-1] * systems, strict=True)
            values = {f"azimuth[{q}]": azimuths[q] for q, kind in enumerate(kinds) if kind == "+"}
            probes.append(Probe("known " + "".join(kinds[: len(states)]), values, True))
        return probes

    @property
    def counts(self) -> tuple[int, int]:
        """The number of probes that are known states, and of those that measure the gates."""
        known = sum(probe.is_known_state for probe in self.probes)
        return known, len(self.probes) - known

    def circuits(self, compiled: QuantumCircuit, native: Translation) -> dict[str, QuantumCircuit]:
        """Build the circuits of all probes.

        Args:
            compiled: The readout's `circuit` of some state, compiled for a device or not.
            native: Rewrites gates in those of that device.

        Returns:
            The circuits by name, with the qubits and the classical bits of `compiled`.
        """
        readout, ready = self.readout, ready_qubits(compiled)
        places, circuits = ready[: readout.qubits], {}
        for name in dict.fromkeys(probe.circuit for probe in self.probes):
            if name in SEQUENCES:
                gates = _sequence_gates(name, readout.qubits)
                ending = measured(QuantumCircuit(max(places) + 1), places, name)
            else:
                gates = _eigenstate_gates(name.removeprefix("known ") * readout.systems)
                ending = readout.ending(compiled, "", native)
            circuit = followed_by(compiled.copy_empty_like(name), native(placed(gates, places)))
            circuit.barrier(ready[: readout.bits], label=READY)
            circuits[name] = followed_by(circuit, ending)
        return circuits


def followed_by(circuit: QuantumCircuit, part: QuantumCircuit) -> QuantumCircuit:
    """Append a part to a copy of a circuit, on its first qubits and classical bits."""
    return circuit.compose(part, range(part.num_qubits), range(part.num_clbits))


def _eigenstate_gates(kinds: str) -> QuantumCircuit:
    """Prepare an eigenstate of X, Y or Z on each qubit.

    Args:
        kinds: From qubit 0 on, `0`, `1`, or `+` for any state on the equator.

    Returns:
        Gates in which `azimuth[q]` is the azimuth of qubit q, if it lies on the equator.
    """
    azimuths, gates = ParameterVector("azimuth", len(kinds)), QuantumCircuit(len(kinds))
    for qubit, kind in enumerate(kinds):
        if kind == "1":
            gates.x(qubit)
        elif kind == "+":
            gates.sx(qubit)
            gates.rz(azimuths[qubit] + np.pi / 2, qubit)
    return gates


def _sequence_gates(name: str, qubits: int) -> QuantumCircuit:
    """Repeat a gate on every qubit, so that its error stands out from the readout's.

    Args:
        name: A key of the calibration's `SEQUENCES`.
        qubits: The number of qubits.

    Returns:
        The gates, with barriers that keep any later transpiler from merging them.
    """
    gates = QuantumCircuit(qubits)
    for index, (turn, pulse) in enumerate(SEQUENCES[name]):
        if index:
            gates.barrier()
        if turn is not None:
            gates.rz(turn, gates.qubits)
        getattr(gates, pulse)(gates.qubits)
    return gates
