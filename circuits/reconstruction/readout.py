"""How a measurement is carried out: its circuit, and the decoder of its bits.

A setting is a row of numbers that chooses one `Measurement` from those that a readout offers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qdecide.circuits.assembly import measured, measured_alike, prepared, ready_qubits
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.povm.naimark import PovmCircuit
from qdecide.circuits.transforms.structure import active_qubits, halves
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.data.calibration.gates import pulses_for
from qdecide.estimators.design.bases import axes_of, measurement_at, pauli_angles
from qdecide.estimators.measurements.measurement import Measurement, Preparation

# Rewrites a circuit in a device's own gates, on the same qubits.
Translation: TypeAlias = Callable[[QuantumCircuit], QuantumCircuit]


@dataclass(frozen=True)
class Readout(ABC):
    """A way to measure some qubits, which are grouped into systems that are measured alike.

    Settings that need different gates run as different variants of one compiled circuit. The
    variant with the empty name can run any setting.

    Attributes:
        qubits: The number of qubits of the state.
    """

    qubits: int

    @property
    def system_qubits(self) -> int:
        """The number of qubits of one system."""
        return 1

    @property
    def system_bits(self) -> int:
        """The number of qubits that are read for one system, ancillas included."""
        return 1

    @property
    def outcomes(self) -> int:
        """The number of outcomes on one system."""
        return 2

    @property
    def systems(self) -> int:
        """The number of systems."""
        return self.qubits // self.system_qubits

    @property
    def bits(self) -> int:
        """The number of qubits that are read."""
        return self.systems * self.system_bits

    def circuit(self, preparation: QuantumCircuit) -> QuantumCircuit:
        """Measure the first qubits of `preparation`. Ancillas follow them, and then its others."""
        return prepared(preparation, self._measuring, self.qubits)

    @property
    @abstractmethod
    def _measuring(self) -> QuantumCircuit:
        """The gates and measurements that can run any setting."""

    @abstractmethod
    def settings(self) -> FloatArray:
        """List the settings that determine a state."""

    @abstractmethod
    def measurement(self, setting: FloatArray) -> Measurement:
        """Say what a setting measures."""

    def preparation(self, setting: FloatArray) -> Preparation | None:
        """Say which input a setting prepares, if it is one of a process."""
        return None

    @abstractmethod
    def variants(self, settings: FloatArray) -> list[str]:
        """Name the variant with the fewest gates for each setting."""

    @abstractmethod
    def parameters(self, settings: FloatArray, variant: str) -> dict[str, FloatArray]:
        """Give each parameter of a variant its value under each of the settings."""

    @abstractmethod
    def ending(self, compiled: QuantumCircuit, variant: str, native: Translation) -> QuantumCircuit:
        """Build all that follows the barrier in a variant of a compiled `circuit`."""

    @abstractmethod
    def decode(self, bits: NDArray[np.bool_]) -> NDArray[np.integer[Any]]:
        """Turn a row of classical bits for each shot into a row of each system's outcome."""


@dataclass(frozen=True)
class BasisReadout(Readout):
    """Each qubit is measured along an axis. A setting lists their polar angles and azimuths.

    A variant is named after each qubit's number of pulses, from qubit 0 on.
    """

    @cached_property
    def _measuring(self) -> QuantumCircuit:
        return measured(basis_gates([2] * self.qubits), range(self.qubits), "tomography")

    def settings(self) -> FloatArray:
        return pauli_angles(map("".join, product("XYZ", repeat=self.qubits)))

    def measurement(self, setting: FloatArray) -> Measurement:
        return measurement_at(setting)

    def variants(self, settings: FloatArray) -> list[str]:
        rows = pulses_for(axes_of(settings)).tolist()
        return ["" if min(row) == 2 else "".join(map(str, row)) for row in rows]

    def parameters(self, settings: FloatArray, variant: str) -> dict[str, FloatArray]:
        return {
            f"basis[{index}]": column
            for index, column in enumerate(settings.T)
            if self._pulses(variant)[index // 2] + index % 2 >= 2
        }

    def ending(self, compiled: QuantumCircuit, variant: str, native: Translation) -> QuantumCircuit:
        places = ready_qubits(compiled)[: self.qubits]
        gates = native(placed(basis_gates(self._pulses(variant)), places))
        return measured(gates, places, "tomography")

    def decode(self, bits: NDArray[np.bool_]) -> NDArray[np.integer[Any]]:
        return bits[:, : self.qubits].astype(np.uint8)

    def _pulses(self, variant: str) -> list[int]:
        return [int(digit) for digit in variant] or [2] * self.qubits


@dataclass(frozen=True)
class PovmReadout(Readout):
    """Each system is measured by the same dilation of a POVM. There is one, empty, setting.

    Attributes:
        dilation: The POVM on one system, with its circuit.
    """

    dilation: PovmCircuit

    @property
    def system_qubits(self) -> int:
        return qubits_for(self.dilation.povm.dim)

    @property
    def system_bits(self) -> int:
        return int(self.dilation.circuit.num_qubits)

    @property
    def outcomes(self) -> int:
        return len(self.dilation.povm)

    @cached_property
    def _measuring(self) -> QuantumCircuit:
        gates = self.dilation.circuit.remove_final_measurements(inplace=False)
        return measured_alike(gates, self.systems, self.system_qubits, "tomography")

    def settings(self) -> FloatArray:
        return np.zeros((1, 0))

    def measurement(self, setting: FloatArray) -> Measurement:
        return Measurement((self.dilation.povm,) * self.systems)

    def variants(self, settings: FloatArray) -> list[str]:
        return [""] * len(settings)

    def parameters(self, settings: FloatArray, variant: str) -> dict[str, FloatArray]:
        return {}

    def ending(self, compiled: QuantumCircuit, variant: str, native: Translation) -> QuantumCircuit:
        _, tail = halves(compiled)
        ending = QuantumCircuit(max(active_qubits(tail)) + 1, self.bits)
        for each in tail.data:
            qubits, clbits = (
                [tail.find_bit(b).index for b in bits] for bits in (each.qubits, each.clbits)
            )
            ending.append(each.operation, qubits, clbits, copy=False)
        return ending

    def decode(self, bits: NDArray[np.bool_]) -> NDArray[np.integer[Any]]:
        own = bits[:, : self.bits].reshape(len(bits), self.systems, self.system_bits)
        values = own @ (1 << np.arange(self.system_bits, dtype=np.int32))
        return np.asarray(self.dilation.outcomes.astype(np.int32)[values])


def basis_gates(pulses: Sequence[int]) -> QuantumCircuit:
    """Turn an axis of each qubit into Z, with no pulse that it does not need.

    A turn about Z is free on most devices, so the pulses are the √X gates.

    Args:
        pulses: For each qubit, 0 if its axis is Z, 1 if it lies on the equator, or 2 for any axis.

    Returns:
        Gates in which `basis[2q]` is qubit q's polar angle and `basis[2q + 1]` its azimuth. An
        angle that the number of pulses fixes does not occur.

    Examples:
        >>> dict(basis_gates([0, 1]).count_ops())
        {'rz': 1, 'sx': 1}
    """
    angles, gates = ParameterVector("basis", 2 * len(pulses)), QuantumCircuit(len(pulses))
    for qubit, (count, polar, azimuth) in enumerate(
        zip(pulses, angles[::2], angles[1::2], strict=True)
    ):
        for turn in ([], [np.pi / 2 - azimuth], [-azimuth, np.pi - polar])[count]:
            gates.rz(turn, qubit)
            gates.sx(qubit)
    return gates


def placed(gates: QuantumCircuit, places: Sequence[int]) -> QuantumCircuit:
    """Move gates to the given qubits of a circuit that is just wide enough."""
    return QuantumCircuit(max(places) + 1).compose(gates, places)
