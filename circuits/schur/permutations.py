"""The first stage for qudits: moving the coupling path of the systems into a register of qubits.

A register in the superposition of all permutations permutes the systems, by controlled swaps whose
number grows as log d. A Fourier transform of that register, which does not depend on d, then
holds the path, as the Schur transform of qubits would. Both take one system at a time.
"""

from functools import partial

from qiskit import QuantumCircuit

from qdecide.circuits.components import Component, StageBuilder, register
from qdecide.circuits.schur.cascade import PathQubits, shape_width
from qdecide.circuits.schur.fourier import FourierStep
from qdecide.circuits.schur.growth import insertion, shape_count
from qdecide.circuits.schur.multiplexor import prepare_amplitudes
from qdecide.estimators.symmetric_group.fourier import coset_swaps

MAX_QUDITS = 32
# With more than two rows, the gates grow as the number of tableaux.
MAX_ANY_ROWS = 6
# For fewer systems, the transform for any rows is the shorter one for two rows too.
_INSERTED_FROM = 5


def couple_qudits(
    builder: StageBuilder, systems: int, rows: int, *, count: bool = False, packed: bool = False
) -> PathQubits:
    """Append the controlled permutation and the Fourier transform.

    Args:
        builder: A builder with no stages yet, whose input is the systems.
        systems: The number of systems.
        rows: The largest number of rows that their shape can have.
        count: Whether to bring the shape counter up to date after the last system too.
        packed: Whether the last step may mix up its branch and basis vector, as `packed_shapes`
            describes. That is shorter, but tells only the shape.

    Returns:
        The qubits that hold the path.
    """
    width = len(builder.roles) // systems
    if rows == 2 and systems >= _INSERTED_FROM and not (count or packed):
        return _by_insertion(builder, systems, width)
    shape: list[int] = []
    branches: list[int] = []
    basis: list[int] = []
    for n in range(1, systems):
        is_last = n + 1 == systems
        step = FourierStep(n, rows, count=count or not is_last, packed=packed and is_last)
        work = _permute(builder, n, width, is_unary=False) + basis
        work += builder.take("permutation", step.registers["work"] - len(work))
        shape += builder.take("shape", step.registers.get("shape", 0) - len(shape))
        builder.add(step, shape, work)
        branch, work = work[: step.branch_bits], work[step.branch_bits :]
        basis = work[: step.basis_bits]
        builder.release(work[step.basis_bits :])
        (branches if n > 1 else shape).extend(branch)
    return PathQubits(shape, branches, basis)


def _by_insertion(builder: StageBuilder, systems: int, width: int) -> PathQubits:
    path: list[int] = []
    basis: list[int] = []
    for n in range(1, systems):
        coset = _permute(builder, n, width, is_unary=True)
        basis += builder.take("permutation", 1)
        builder.add(insertion(n), coset, basis)
        builder.release(coset[1:])
        path.append(coset[0])
    higher = builder.take("shape", shape_width(systems - 1) - 1)
    builder.add(shape_count(systems - 1), path[:-1], higher)
    return PathQubits([path[0], *higher], path[1:], basis)


def _permute(builder: StageBuilder, last: int, width: int, *, is_unary: bool) -> list[int]:
    """Move a system to every earlier place in superposition. Return the qubits that tell which."""
    coset = builder.take("permutation", last if is_unary else last.bit_length())
    registers = {"system": (last + 1) * width, "coset": len(coset)}
    name = f"permute_{last}_of_{width}_qubits" + "_unary" * is_unary
    gate = Component(name, f"Permute {last}", registers, partial(_append_swaps, last, is_unary))
    builder.add(gate, range(registers["system"]), coset)
    return coset


def _append_swaps(last: int, is_unary: bool, circuit: QuantumCircuit) -> None:
    qubits, coset = register(circuit, "system"), register(circuit, "coset")
    width = len(qubits) // (last + 1)
    systems = [qubits[start : start + width] for start in range(0, len(qubits), width)]
    if is_unary:
        coset, swaps = coset[::-1], [[(n, n - 1)] for n in range(last, 0, -1)]
        prepare_amplitudes(circuit, [], coset[:1], {0: [1, last**0.5]})
        for n in range(1, last):
            # A system that has come this far goes on with the odds of the places left.
            prepare_amplitudes(
                circuit, [coset[n - 1]], [coset[n]], {0: [1], 1: [1, (last - n) ** 0.5]}
            )
    else:
        swaps = coset_swaps(last)
        prepare_amplitudes(circuit, [], coset, {0: [1] * (last + 1)})
    for control, pairs in zip(coset, swaps, strict=True):
        for first, second in pairs:
            circuit.cswap([control] * width, systems[first], systems[second])
