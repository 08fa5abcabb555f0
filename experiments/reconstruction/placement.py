"""Choosing the physical qubits of a user's state, and of the ancillas that measure it."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import qubit_indices
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.compiling import compile_for, live_target
from qdecide.experiments.backends.device import Device


def place(
    device: Device,
    circuit: QuantumCircuit,
    *,
    origin: Sequence[int],
    qubits: int,
    laid_out: bool,
    physical_qubits: Sequence[int] | None = None,
) -> QuantumCircuit:
    """Compile a user's preparation as it was written, and the measurement that follows it.

    A circuit that is laid out keeps its qubits. So does any circuit on a simulator without a
    coupling map, whose noise model may be written for them. Otherwise, unless `physical_qubits`
    are given, the transpiler chooses.

    Args:
        device: Where it will run.
        circuit: A circuit from `prepared`. Its qubits are the measured ones, then the measurement's
            ancillas, then the user's other qubits.
        origin: As in `UserState`.
        qubits: The number of measured qubits.
        laid_out: As in `UserState`.
        physical_qubits: Where the measured qubits must stand once the state is ready, and after
            them, if wanted, the ancillas. The ideal simulator ignores them.

    Returns:
        The compiled circuit.

    Raises:
        InputError: If the device lacks the qubits, or a laid-out circuit is to stand elsewhere.
    """
    target, ancillas = live_target(device.target), circuit.num_qubits - len(origin)
    size, has_couplers = target.num_qubits, is_coupled(target)
    users = dict(
        zip([*range(qubits), *range(qubits + ancillas, circuit.num_qubits)], origin, strict=True)
    )
    fits = max(origin) < size >= circuit.num_qubits
    if has_couplers and laid_out and not fits:
        raise InputError(
            f"the circuit is laid out up to qubit {max(origin)}, and with its ancillas "
            f"does not fit the {size} qubits of {device.name}"
        )
    places = users if fits and (laid_out or not has_couplers) else {}
    if physical_qubits is not None and size:
        pins = _checked_pins(physical_qubits, device, qubits, ancillas)
        if laid_out and pins[:qubits] != list(origin[:qubits]):
            raise InputError(
                f"the circuit is transpiled, with its state on the physical qubits "
                f"{list(origin[:qubits])}, so it cannot be measured on {pins[:qubits]}"
            )
        if laid_out and not set(origin).isdisjoint(pins[qubits:]):
            raise InputError(f"the transpiled circuit uses one of the ancillas {pins[qubits:]}")
        places = {q: place for q, place in places.items() if place not in pins} | dict(
            enumerate(pins)
        )
    layout = _completed(places, circuit, target) if places and circuit.num_qubits <= size else None
    is_pinned = physical_qubits is not None
    return compile_for(device, circuit, layout=layout, optimise=False, at_barrier=is_pinned)


def is_coupled(target: Target) -> bool:
    """Tell whether only some pairs of qubits share gates, so that a layout must be chosen."""
    return bool(target.num_qubits) and target.build_coupling_map() is not None


def _checked_pins(pins: Sequence[int], device: Device, qubits: int, ancillas: int) -> list[int]:
    checked = qubit_indices(pins, 2**63)
    if len(checked) not in (qubits, qubits + ancillas):
        raise InputError(
            f"physical_qubits must name one for each of the {qubits} measured qubits, "
            f"not {len(checked)}"
        )
    if max(checked) >= device.target.num_qubits:
        raise InputError(
            f"{device.name} has no physical qubit {max(checked)}: "
            f"its highest is {device.target.num_qubits - 1}"
        )
    return checked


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
