"""Compiling tomography, so that every state and the calibration meet the same physical qubits."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qdecide.circuits.assembly import ready_qubits
from qdecide.circuits.reconstruction.readout import Readout
from qdecide.circuits.transforms.structure import two_qubit_gates
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.text import printable, quoted
from qdecide.experiments.backends.compiling import compile_for, live_target
from qdecide.experiments.backends.device import Device
from qdecide.experiments.reconstruction.request import Source


def placed_together(
    device: Device, readout: Readout, sources: Sequence[Source], pins: Sequence[int] | None
) -> list[QuantumCircuit]:
    """Compile each source under the readout, all with their states on the same physical qubits.

    Args:
        device: Where they will run.
        readout: What measures them.
        sources: The users' circuits.
        pins: The physical qubits. By default a circuit that is laid out chooses them, or else the
            transpiler does for the one with the most two-qubit gates.

    Returns:
        The compiled circuits, in the order of `sources`.
    """
    needs = [(each.laid_out, two_qubit_gates(each.preparation)) for each in sources]
    compiled: dict[int, QuantumCircuit] = {}
    for index in sorted(range(len(sources)), key=needs.__getitem__, reverse=True):
        report_progress("Compiling", len(compiled), len(sources))
        compiled[index] = _placed(device, readout, sources[index], pins)
        pins = ready_qubits(compiled[index])[: readout.bits]
    return [compiled[index] for index in range(len(sources))]


def calibration_on(
    saved: Calibration, device: Device, readout: Readout, places: Sequence[int]
) -> Calibration:
    """Return the part of a saved calibration that holds for some physical qubits.

    Args:
        saved: The calibration. One that does not say where it was taken is trusted.
        device: The device of the run.
        readout: The readout of the run.
        places: The physical qubits of the state, and any ancillas that are already placed.

    Returns:
        The calibration, in the order of `places`.

    Raises:
        InputError: It was taken on another device, under other noise, or on other qubits.
    """
    if saved.device not in (None, device.name):
        raise InputError(
            f"the calibration was taken on {printable(saved.device or '')}, "
            f"and does not hold on {device.name}"
        )
    if saved.noise_digest is not None and saved.noise_digest != device.noise_digest:
        raise InputError(
            f"the calibration was taken on {device.name} under other noise than this backend's: "
            "leave it out, and the run calibrates itself"
        )
    taken = saved.physical_qubits
    if taken is None or (len(taken) == readout.bits and taken[: len(places)] == tuple(places)):
        return saved
    # A POVM's gates are routed anew for other qubits, and then have other errors.
    if readout.bits > readout.qubits or readout.system_qubits > 1 or not {*places} <= {*taken}:
        raise InputError(
            f"the calibration was taken on the physical qubits {quoted(list(taken))}, and does "
            f"not hold on {quoted(list(places))}: leave it out, and the run calibrates itself"
        )
    return saved.subset([taken.index(qubit) for qubit in places])


def is_coupled(target: Target) -> bool:
    """Tell whether only some pairs of qubits share gates, so that a layout must be chosen."""
    return bool(target.num_qubits) and target.build_coupling_map() is not None


def _placed(
    device: Device, readout: Readout, source: Source, pins: Sequence[int] | None
) -> QuantumCircuit:
    """Compile a user's preparation as it was written, and the measurement that follows it.

    A circuit that is laid out keeps its qubits. So does any circuit on a simulator without a
    coupling map, whose noise model may be written for them. Otherwise the transpiler chooses,
    unless `pins` say where the state must stand once it is ready, and after it any ancillas.
    """
    circuit, target = readout.circuit(source.preparation), live_target(device.target)
    origin, qubits, size = source.origin, readout.qubits, target.num_qubits
    # The circuit has the measured qubits, then the readout's ancillas, then the user's others.
    users = [*range(qubits), *range(circuit.num_qubits - len(origin) + qubits, circuit.num_qubits)]
    fits, has_couplers = max(origin) < size >= circuit.num_qubits, is_coupled(target)
    if has_couplers and source.laid_out and not fits:
        raise InputError(
            f"the circuit is laid out up to qubit {max(origin)}, and with its ancillas "
            f"does not fit the {size} qubits of {device.name}"
        )
    keeps_qubits = fits and (source.laid_out or not has_couplers)
    places = dict(zip(users, origin, strict=True)) if keeps_qubits else {}
    if pins is not None and size:
        if max(pins) >= size:
            raise InputError(
                f"{device.name} has no physical qubit {max(pins)}: its highest is {size - 1}"
            )
        state, ancillas = list(pins[:qubits]), list(pins[qubits:])
        if source.laid_out and state != list(origin[:qubits]):
            raise InputError(
                f"the circuit is transpiled, with its state on the physical qubits "
                f"{list(origin[:qubits])}, so it cannot be measured on {state}"
            )
        if source.laid_out and not set(origin).isdisjoint(ancillas):
            raise InputError(f"the transpiled circuit uses one of the ancillas {ancillas}")
        places = {qubit: place for qubit, place in places.items() if place not in pins}
        places |= dict(enumerate(pins))
    layout = _completed(places, circuit, target) if places and circuit.num_qubits <= size else None
    return compile_for(device, circuit, layout=layout, optimise=False, at_barrier=pins is not None)


def _completed(places: dict[int, int], circuit: QuantumCircuit, target: Target) -> list[int]:
    """Put each qubit without a place as near as can be to those that it shares gates with."""
    shared = np.zeros((circuit.num_qubits,) * 2)
    for instruction in circuit.data:
        if instruction.name != "barrier" and len(instruction.qubits) > 1:
            indices = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
            shared[np.ix_(indices, indices)] += 1
    distances, places = _distances(target), dict(places)
    # Among equally near qubits, the best to read wins.
    readouts = (target["measure"].get((qubit,)) for qubit in range(target.num_qubits))
    errors = np.array([getattr(each, "error", 0) or 0 for each in readouts])
    while unplaced := [qubit for qubit in range(circuit.num_qubits) if qubit not in places]:
        ties = shared[np.ix_(unplaced, list(places))]
        best = int(ties.sum(axis=1).argmax())
        costs = ties[best] @ distances[list(places.values())] + errors
        costs[list(places.values())] = np.inf
        places[unplaced[best]] = int(costs.argmin())
    return [places[qubit] for qubit in range(circuit.num_qubits)]


def _distances(target: Target) -> FloatArray:
    """The couplers between two qubits; more than any path has, where none joins them."""
    if not is_coupled(target):
        return np.zeros((target.num_qubits,) * 2)
    return np.asarray(
        np.minimum(target.build_coupling_map().distance_matrix, 10 * target.num_qubits)
    )
