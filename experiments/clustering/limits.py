"""The limits of a clustering run, and the times that decide how many shots share a draw.

The times are formulas and are never measured, so that a seed decides a run on any machine.
"""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.local import LocalCircuit
from qdecide.circuits.clustering.measurement import (
    ClusteringCircuit,
    checked_circuit_size,
    circuit_width,
)
from qdecide.circuits.schur.transform import MAX_QUBITS
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.device import Device

# One draw of 16 systems takes seconds, and one of 18 at least tens of seconds.
MAX_SIMULATED_QUBIT_SYSTEMS = 16
MAX_SIMULATED_WIDTH = 24
# What a further row of parameters costs on a device.
_DEVICE_ROW_SECONDS = 2e-3
# A general state of a system takes about twice as many gates and parameters as it has levels.
MAX_PREPARED_DIM = 256

Systems = Annotated[int, Field(ge=2, le=MAX_QUBITS)]
PreparedDim = Annotated[int, Field(ge=2, le=MAX_PREPARED_DIM)]
Probability = Annotated[float, Field(ge=0, le=1)]


def is_simulable(systems: int, dim: int, device: Device, kinds: int = 2) -> bool:
    """Tell, before the optimal circuit is built, whether it is within what Aer can finish."""
    if not device.is_builtin_simulator:
        return True
    if (dim, kinds) == (2, 2):
        return systems <= MAX_SIMULATED_QUBIT_SYSTEMS
    return is_within(MAX_SIMULATED_WIDTH, systems, dim, kinds)


def check_simulable(systems: int, dim: int, device: Device, kinds: int = 2) -> None:
    """Refuse an optimal circuit that does not exist, or that Aer cannot finish."""
    checked_circuit_size(systems, dim, kinds)
    if not is_simulable(systems, dim, device, kinds):
        raise InputError(
            f"the optimal circuit for {systems} systems of dimension {dim} cannot be simulated: "
            f"the limit is {MAX_SIMULATED_QUBIT_SYSTEMS} qubits in two states, or else a circuit "
            f"of {MAX_SIMULATED_WIDTH} qubits; for random systems, --without-circuits samples the "
            "exact distribution, and --circuit blocks takes up to 16 of dimension up to 64"
        )


def is_within(width: int, systems: int, dim: int, kinds: int = 2) -> bool:
    """Tell whether the optimal circuit has at most `width` qubits."""
    return systems * qubits_for(dim) <= width and circuit_width(systems, dim, kinds) <= width


def method_for(measurement: ClusteringCircuit) -> str:
    """Name Aer's method. The cascade keeps little entanglement, so a wide one suits an MPS."""
    is_wide = measurement.dim == 2 and measurement.circuit.num_qubits > 15
    return "matrix_product_state" if is_wide else "statevector"


def draw_seconds(measurement: ClusteringCircuit, device: Device) -> float:
    """Estimate the time of one draw of the optimal circuit or a short one."""
    width, gates = measurement.circuit.num_qubits, measurement.circuit.num_nonlocal_gates()
    if device.is_paid:
        return _DEVICE_ROW_SECONDS
    if device.is_noisy and device.is_builtin_simulator:
        return _noisy_seconds(min(width, 12))
    if device.is_noisy:
        return float(1e-3 + 2e-8 * (gates + width) * 4.0 ** min(width, 12))
    if method_for(measurement) == "matrix_product_state":
        return 0.25 * 1.65 ** (measurement.systems - 12)
    return float(5e-4 + 3e-9 * gates * 2.0**width)


def block_draw_seconds(sizes: Sequence[int], dim: int, device: Device) -> float:
    """Estimate the time of one draw of blocks, with the search for the angles of its two states."""
    width = qubits_for(dim)
    if device.is_noisy and not device.is_paid:
        return 3e-7 * 8.0**width + noisy_block_seconds(sizes, dim)
    return 3e-7 * 8.0**width + _DEVICE_ROW_SECONDS * len(sizes)


def noisy_block_seconds(sizes: Sequence[int], dim: int) -> float:
    """Estimate the time in which the noise of blocks is simulated for one row."""
    return sum(_noisy_seconds(size * qubits_for(dim)) for size in sizes)


def local_draw_seconds(measurement: LocalCircuit, dim: int, device: Device) -> float:
    """Estimate the time of one draw of a baseline, whose systems are simulated apart."""
    circuit = measurement.circuit
    seconds = 3e-4 + 2e-5 * (circuit.size() + 2 * measurement.systems * dim)
    if device.is_noisy and not device.is_paid:
        seconds += 2e-8 * circuit.size() * 4.0 ** (circuit.num_qubits // measurement.systems)
    return float(seconds)


def _noisy_seconds(width: int) -> float:
    return 5e-4 + 3e-8 * 4.0**width
