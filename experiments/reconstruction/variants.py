"""Compiling tomography, so that every state and the calibration meet the same qubits and gates."""

from collections.abc import Iterable, Mapping, Sequence

from qiskit import QuantumCircuit
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.transpiler.passes import BasisTranslator

from qdecide.circuits.assembly import ready_qubits
from qdecide.circuits.reconstruction.calibration import CalibrationCircuits, followed_by
from qdecide.circuits.reconstruction.readout import Readout, Translation
from qdecide.circuits.transforms.rewriting import with_instructions
from qdecide.circuits.transforms.structure import ready_position, two_qubit_gates
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.text import printable, quoted
from qdecide.experiments.backends.device import Device
from qdecide.experiments.reconstruction.placement import place
from qdecide.experiments.reconstruction.request import Source


def circuit_name(source: int, variant: str) -> str:
    """Name one variant of the circuit that measures one source."""
    return " ".join(
        ["state", *[str(source)] * (source > 0), *[f"pulses {variant}"] * bool(variant)]
    )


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
        source = sources[index]
        compiled[index] = place(
            device,
            readout.circuit(source.preparation),
            origin=source.origin,
            qubits=readout.qubits,
            laid_out=source.laid_out,
            physical_qubits=pins,
        )
        pins = ready_qubits(compiled[index])[: readout.bits]
    return [compiled[index] for index in range(len(sources))]


def translation_for(device: Device) -> Translation:
    """Return what rewrites single-qubit gates in a device's own, and merges none of them."""
    translate: Translation = QuantumCircuit.copy
    if device.target.operation_names:
        translate = BasisTranslator(SessionEquivalenceLibrary, None, device.target)
    return translate


def all_variants(
    wholes: Sequence[QuantumCircuit],
    readout: Readout,
    variants: Iterable[str],
    native: Translation,
    *,
    calibrate: bool,
) -> dict[str, QuantumCircuit]:
    """Give each state every ending that its settings need, and add the calibration's circuits.

    Args:
        wholes: The readout's `circuit` of each source, as `placed_together` gives them.
        readout: The readout.
        variants: The names of the readout's variants.
        native: Rewrites gates in those of the device.
        calibrate: Whether to add the calibration's circuits.

    Returns:
        The circuits under their names.
    """
    endings = {variant: readout.ending(wholes[0], variant, native) for variant in variants}
    circuits = {}
    for index, whole in enumerate(wholes):
        head = with_instructions(whole, whole.data[: ready_position(whole) + 1])
        for variant, ending in endings.items():
            circuits[circuit_name(index, variant)] = followed_by(head, ending)
    return circuits | (
        CalibrationCircuits(readout).circuits(wholes[0], native) if calibrate else {}
    )


def read_qubits(circuits: Mapping[str, QuantumCircuit], readout: Readout) -> tuple[int, ...]:
    """Find where the state stands in a run's circuits, followed by the readout's ancillas."""
    return tuple(ready_qubits(next(iter(circuits.values())))[: readout.bits])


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
        InputError: It was taken on another device, or on other qubits.
    """
    if saved.device not in (None, device.name):
        raise InputError(
            f"the calibration was taken on {printable(saved.device or '')}, "
            f"and does not hold on {device.name}"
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
