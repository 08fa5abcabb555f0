"""What it takes to simulate a clustering circuit, which decides how many shots share a draw."""

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.measurement import ClusteringCircuit
from qdecide.circuits.schur.cascade import shape_width
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.device import Device

# One draw of 16 systems takes seconds, and one of 18 at least tens of seconds.
MAX_SIMULATED_QUBIT_SYSTEMS = 16
MAX_SIMULATED_QUDIT_WIDTH = 24


def check_simulable(systems: int, dim: int, device: Device) -> None:
    """Refuse, before any circuit is built, a size that Aer cannot finish."""
    if not device.is_builtin_simulator:
        return
    register = sum(n.bit_length() for n in range(systems)) + 2 * shape_width(systems) - 1
    if dim == 2:
        fits, limit = (
            systems <= MAX_SIMULATED_QUBIT_SYSTEMS,
            f"{MAX_SIMULATED_QUBIT_SYSTEMS} systems",
        )
    else:
        fits = systems * qubits_for(dim) + register <= MAX_SIMULATED_QUDIT_WIDTH
        limit = f"a circuit of {MAX_SIMULATED_QUDIT_WIDTH} qubits"
    if not fits:
        raise InputError(
            f"{systems} systems of dimension {dim} cannot be simulated: the limit is {limit}; "
            "for random systems, --without-circuits samples the exact distribution"
        )


def method_for(measurement: ClusteringCircuit) -> str:
    """The cascade keeps little entanglement, so a wide one is best a matrix product state."""
    is_wide = measurement.dim == 2 and measurement.circuit.num_qubits > 15
    return "matrix_product_state" if is_wide else "statevector"


def draw_seconds(measurement: ClusteringCircuit, device: Device) -> float:
    """Roughly the time to simulate one draw. A formula, so that a seed decides a run anywhere."""
    width, gates = measurement.circuit.num_qubits, measurement.circuit.num_nonlocal_gates()
    if device.is_paid:
        return 2e-3
    if device.is_noisy:
        return float(1e-3 + 2e-8 * (gates + width) * 4.0 ** min(width, 12))
    if method_for(measurement) == "matrix_product_state":
        return 0.25 * 1.65 ** (measurement.systems - 12)
    return float(5e-4 + 3e-9 * gates * 2.0**width)
