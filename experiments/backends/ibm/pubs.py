"""The checks and options of one Sampler job, and its result as shots."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.primitives import BitArray, DataBin
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.providers import BackendV2

from qdecide.circuits.transforms.structure import measures_last
from qdecide.estimators.errors import InputError

_TWIRLABLE = {"rz", "sx", "x", "id", "cz", "cx", "ecr", "measure", "barrier"}
# The client's own choice: up to 32 frames for a row, each with at least 64 shots.
_MOST_FRAMES, _FRAME_SHOTS = 32, 64


def with_all_bits_in_registers(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit with a register for its loose bits, since the service returns only registers."""
    loose = [bit for bit in circuit.clbits if not circuit.find_bit(bit).registers]
    if loose:
        circuit = circuit.copy()
        circuit.add_register(ClassicalRegister(name="qdecide_loose_bits", bits=loose))
    return circuit


def validate(backend: BackendV2, circuits: Sequence[QuantumCircuit]) -> None:
    """Refuse what the service would refuse only after its queue. The Sampler checks none of it."""
    from qiskit_ibm_runtime.utils import validations

    with _refusing(backend):
        validations.validate_isa_circuits(circuits, backend.target)
        validations.validate_classical_registers([SamplerPub(c, validate=False) for c in circuits])
        for circuit in circuits:
            backend.check_faulty(circuit)
            _check_control_flow(circuit)
            # The client could not decode the result of a register named, say, `values`.
            DataBin(**dict.fromkeys((register.name for register in circuit.cregs), 0))


def validate_angles(backend: BackendV2, pubs: list[SamplerPub]) -> None:
    """Refuse parameter values that put a fractional gate outside its bounds."""
    from qiskit_ibm_runtime.utils.validations import validate_rzz_pubs

    with _refusing(backend):
        validate_rzz_pubs(pubs)


def twirling_options(circuits: Sequence[QuantumCircuit], shots: int) -> dict[str, Any]:
    """Twirling and dynamical decoupling, where they help and the client allows them.

    Twirling gives the stochastic, symmetric errors that a device's properties describe. A circuit
    with delays, resets, feed-forward or fractional gates is left exactly as it is.
    """
    if not all(c.count_ops().keys() <= _TWIRLABLE and measures_last(c) for c in circuits):
        return {}
    gates = max(circuit.num_nonlocal_gates() for circuit in circuits)
    # Unless both numbers are given, the client rounds the shots up, to 64 at least.
    most = int(np.clip(shots // _FRAME_SHOTS, 1, _MOST_FRAMES))
    frames = max(count for count in range(1, most + 1) if shots % count == 0)
    return {
        "twirling": {
            "enable_gates": gates > 0,
            "enable_measure": True,
            "num_randomizations": frames,
            "shots_per_randomization": shots // frames,
        },
        # By default the client also pulses every qubit that the circuit leaves alone.
        "dynamical_decoupling": {
            "enable": gates > 1,
            "sequence_type": "XpXm",
            "skip_reset_qubits": True,
        },
    }


def pub_shots(pub: SamplerPub, result: Any) -> BitArray:
    """A pub's registers joined in the circuit's order. Format 1 asked for more than it needed."""
    bits = np.zeros((pub.size, pub.shots, pub.circuit.num_clbits), dtype=bool)
    for register in pub.circuit.cregs:
        found = result.data[register.name].to_bool_array(order="little")[..., : pub.shots, :]
        places = [pub.circuit.find_bit(bit).index for bit in register]
        bits[..., places] = found.reshape(pub.size, pub.shots, register.size)
    return BitArray.from_bool_array(bits, order="little")


def _check_control_flow(circuit: QuantumCircuit) -> None:
    """The service's rules for dynamic circuits, which a device's target does not express."""
    for instruction in circuit.data:
        for block in getattr(instruction.operation, "blocks", ()):
            if block.has_control_flow_op() or block.count_ops().keys() & {"measure", "reset"}:
                raise ValueError("an if may hold no measurement, no reset and no further if")


@contextmanager
def _refusing(backend: BackendV2) -> Iterator[None]:
    from qiskit_ibm_runtime import IBMInputValueError

    try:
        yield
    except (IBMInputValueError, ValueError) as error:
        text = getattr(error, "message", str(error)).split(" Circuits that do not match")[0]
        reason = textwrap.shorten(text, 300)
        raise InputError(f"{backend.name} cannot run the circuit: {reason}") from None
