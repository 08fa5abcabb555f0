"""Compiling tomography so that the state and its calibration meet the same gates and qubits."""

from collections.abc import Sequence

from qiskit import QuantumCircuit
from qiskit.transpiler.passes import Optimize1qGatesDecomposition

from qdecide.circuits.assembly import ready_position, ready_qubits, with_preparation
from qdecide.circuits.reconstruction.readout import Readout, known_state_circuit
from qdecide.circuits.transforms.cutting import halves, with_steps
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.compiling import compile_for, live_target
from qdecide.experiments.backends.device import Device


def as_written(
    device: Device, readout: Readout, preparation: QuantumCircuit, layout: list[int] | None
) -> QuantumCircuit:
    """Compile a preparation and its measurement, and keep the preparation's gates and their noise.

    In the device's own gates it stays as it is. Otherwise runs of single-qubit gates are merged.
    """
    whole = readout.circuit(preparation)
    compiled = compile_for(device, whole, layout=layout, optimise=False)
    if device.backend is None:
        return compiled
    merge = Optimize1qGatesDecomposition(target=live_target(device.backend))
    head, tail = halves(compiled)
    if not preparation.count_ops().keys() <= {*device.target.operation_names, "barrier"}:
        head = merge(head)
    barrier = compiled.data[ready_position(compiled)]
    return with_steps(compiled, [*head.data, barrier, *merge(tail).data])


def layout_for(
    device: Device, readout: Readout, origin: Sequence[int], *, laid_out: bool
) -> list[int] | None:
    """The physical qubits of `Readout.circuit`, or None where the transpiler should choose.

    A circuit that is laid out keeps its qubits. So does any circuit on a simulator without a
    coupling map, whose noise model may be written for them. Ancillas go next to their systems.
    """
    if device.backend is None:
        return None
    target = live_target(device.backend)
    couplings = target.build_coupling_map()
    if couplings is not None and not laid_out:
        return None
    spare = readout.system_bits - readout.system_qubits
    size = target.num_qubits or 0
    if max(origin) >= size or len(origin) + readout.systems * spare > size:
        if couplings is None:
            return None
        raise InputError(
            f"the circuit is laid out up to qubit {max(origin)}, and with its ancillas "
            f"does not fit the {size} qubits of {device.name}"
        )
    layout = list(origin)
    for system in range(readout.systems):
        free = [qubit for qubit in range(size) if qubit not in layout]
        if couplings is not None:
            distances = couplings.distance_matrix[origin[system * readout.system_qubits]]
            free.sort(key=distances.__getitem__)
        layout += free[:spare]
    ancillas = layout[len(origin) :]
    return [*origin[: readout.qubits], *ancillas, *origin[readout.qubits :]]


def calibration_for(device: Device, compiled: QuantumCircuit, qubits: int) -> QuantumCircuit:
    """Known states, prepared where the user's state stands and measured by the same gates."""
    places = ready_qubits(compiled)[:qubits]
    known = known_state_circuit(qubits)
    if compiled.layout is None:
        preparation = QuantumCircuit(compiled.num_qubits).compose(
            compile_for(device, known), places
        )
    else:
        preparation = compile_for(device, known, layout=places)
    return with_preparation(compiled, preparation)
