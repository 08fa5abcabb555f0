"""How a compiled circuit is best simulated, and which are refused as too large."""

from typing import Any

from qiskit import QuantumCircuit

from qdecide.circuits.assembly import is_prepared
from qdecide.circuits.transforms.cutting import halves, independent_parts, light_cone
from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.fusion import fused, on_a_line
from qdecide.experiments.backends.samplers import (
    AerSampler,
    BackendSampler,
    ProductSampler,
    Sampler,
    aer_result,
)

MAX_STATEVECTOR_QUBITS = 26
MAX_DENSITY_QUBITS = 12
# Wider noisy circuits are simulated shot by shot: gates times amplitudes, for about 20 ms a shot.
MAX_NOISY_SHOT_WORK = 5_000_000
# Up to this many qubits a statevector costs less than a further call to Aer.
_CHEAP_QUBITS = 10
# The same for a density matrix.
CHEAP_NOISY_QUBITS = _CHEAP_QUBITS // 2


def local_sampler(
    device: Device, compiled: QuantumCircuit, *, method: str = "statevector", threads: int = 0
) -> Sampler:
    """The sampler for a device that is not IBM's service. `threads=0` uses every core."""
    from qiskit_aer import AerSimulator

    if device.kind == "other":
        if isinstance(device.backend, AerSimulator):
            return AerSampler(compiled, simulator=device.backend)
        return BackendSampler(compiled, device.backend)

    options: dict[str, Any] = {"max_parallel_threads": threads, "max_parallel_experiments": 0}
    if device.is_noisy:
        from qdecide.experiments.backends.noise import with_noise

        noisy = with_noise(compiled, device.target)
        compiled, options["noise_model"] = noisy.circuit, noisy.model
    elif method == "matrix_product_state":
        # Aer's guess at the memory assumes the worst of every gate, and refuses circuits that fit.
        options |= {"method": method, "max_memory_mb": -1}
        return AerSampler(on_a_line(fused(compiled, 7)), options)

    # A condition can tie steps together that share no bit.
    if compiled.has_control_flow_op():
        return _whole(compiled, device, options)
    circuit = light_cone(compiled)
    if (sampler := _prepared_once(circuit, device, options)) is not None:
        return sampler
    parts = independent_parts(circuit, CHEAP_NOISY_QUBITS if device.is_noisy else _CHEAP_QUBITS)
    return ProductSampler([_whole(part, device, options) for part in parts])


def _whole(circuit: QuantumCircuit, device: Device, options: dict[str, Any]) -> AerSampler:
    width, limit = len(active_qubits(circuit)), MAX_STATEVECTOR_QUBITS
    if device.is_noisy:
        limit = max(MAX_DENSITY_QUBITS, (MAX_NOISY_SHOT_WORK // circuit.size()).bit_length() - 1)
    if width > limit:
        raise InputError(
            f"the measured bits depend on {width} qubits, "
            f"and at the circuit's length at most {limit} can be simulated on {device.name}"
        )
    method = "statevector"
    if device.is_noisy and width <= MAX_DENSITY_QUBITS:
        # At the limit a density matrix pays only for many shots, and Aer chooses by their number.
        method = "density_matrix" if width < MAX_DENSITY_QUBITS else "automatic"
    elif not device.is_noisy and width >= _CHEAP_QUBITS:
        circuit, options = fused(circuit, 5), options | {"fusion_enable": False}
    return AerSampler(circuit, options | {"method": method})


def _prepared_once(
    circuit: QuantumCircuit, device: Device, options: dict[str, Any]
) -> AerSampler | None:
    """Where many settings measure a few qubits of one costly state, simulate that state once."""
    from qiskit_aer import AerSimulator
    from qiskit_aer.library import SaveDensityMatrix, SetDensityMatrix

    if not (circuit.parameters and is_prepared(circuit)):
        return None
    head, tail = halves(circuit)
    kept = range(max(active_qubits(tail)) + 1)
    operations, width = head.count_ops(), len(active_qubits(head))
    is_mixed = device.is_noisy or "reset" in operations
    most = MAX_DENSITY_QUBITS if is_mixed else MAX_STATEVECTOR_QUBITS
    is_costly = is_mixed or width > max(_CHEAP_QUBITS, 2 * len(kept))
    if head.parameters or "measure" in operations or len(kept) > 6 or width > most or not is_costly:
        return None

    head.append(SaveDensityMatrix(len(kept), label="state"), kept)
    simulator = AerSimulator(**options, method="density_matrix" if is_mixed else "statevector")
    state = aer_result(simulator, head, shots=1).data()["state"]
    settings = QuantumCircuit(tail.qubits[: len(kept)], tail.clbits, *tail.cregs)
    settings.append(SetDensityMatrix(state), kept)
    for step in tail.data:
        if step.name != "barrier":
            settings.append(step, copy=False)
    return AerSampler(settings, options | {"method": "density_matrix"})
