"""The first stage of the clustering measurement alone, which measures the shape of the systems."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from qdecide.circuits.bits import bits_value, qubits_for
from qdecide.circuits.clustering.measurement import checked_circuit_size
from qdecide.circuits.components import StageBuilder, StagedCircuit, flattened
from qdecide.circuits.schur.cascade import couple_qubits
from qdecide.circuits.schur.fourier import packed_shapes
from qdecide.circuits.schur.permutations import MAX_ANY_ROWS, couple_qudits
from qdecide.estimators.checks import whole_number
from qdecide.estimators.symmetric_group.young import Shape


@dataclass(frozen=True)
class SizeCircuit(StagedCircuit):
    """A circuit that measures the shape of the systems on its first qubits. All others start in 0.

    Every bit string decodes, also one that only noise can give.

    Attributes:
        circuit: The circuit in standard gates.
        stages: The same circuit as named gates, for drawing.
        systems: The number of systems.
        rule: For qudits, a function from the measured bits, as a number, to the shape.
    """

    systems: int
    rule: Callable[[int], Shape] | None = field(default=None, kw_only=True)

    def shape(self, bits: str | int) -> Shape:
        """Decode one shot to a shape.

        Args:
            bits: A key of `get_counts()`, or its value as a number.

        Returns:
            The lengths of the rows, from the longest. Without noise, the systems are in at least
            as many different states as there are rows.

        Raises:
            InputError: If `bits` is not a string of the circuit's classical bits.
        """
        value = bits_value(bits, self.circuit.num_clbits)
        if self.rule is not None:
            return self.rule(value)
        lower = min(value // 2 + value % 2, self.systems // 2)
        return (self.systems - lower, lower) if lower else (self.systems,)

    def decode(self, bits: str | int) -> int:
        """Decode one shot to the number k of boxes below the shape's first row.

        Args:
            bits: A key of `get_counts()`, or its value as a number.

        Returns:
            The number k. Without noise, at least k systems lie outside the largest cluster.

        Raises:
            InputError: If `bits` is not a string of the circuit's classical bits.
        """
        return self.systems - self.shape(bits)[0]


def size_circuit(systems: int, dim: int = 2) -> SizeCircuit:
    """Build the measurement that estimates the sizes of the clusters, but not their members.

    It is the first stage of `clustering_circuit`, and finds a shape with any number of rows.

    Args:
        systems: The number of systems, up to 64 qubits or 6 qudits.
        dim: Their dimension d. System i takes k = ceil(log2 d) qubits, from qubit i*k on.

    Returns:
        The circuit, with its decoder.

    Raises:
        InputError: If an argument is not a whole number, or is out of range.

    Examples:
        >>> sizes = size_circuit(3, dim=3)
        >>> sorted({sizes.shape(bits) for bits in range(2**sizes.circuit.num_clbits)})
        [(1, 1, 1), (2, 1), (3,)]
    """
    systems, dim = checked_circuit_size(systems, dim)
    if dim > 2:
        whole_number("systems, on a size circuit for qudits,", systems, most=MAX_ANY_ROWS)
    builder, rule = StageBuilder(systems * qubits_for(dim)), None
    if dim == 2 or systems == 2:
        path = couple_qubits(builder, systems)[0] if dim == 2 else couple_qudits(builder, 2, 2)
        read = path.branches[-1:] + path.shape
    else:
        path = couple_qudits(builder, systems, min(systems, dim), packed=True)
        read = path.shape + path.rest
        rule = partial(_packed, packed_shapes(systems, min(systems, dim)), len(path.shape))
    stages = builder.measured(read, "sizes")
    return SizeCircuit(flattened(stages), systems, rule=rule, stages=stages)


def _packed(shapes: list[list[Shape]], shape_bits: int, value: int) -> Shape:
    level, number = divmod(value, 2**shape_bits)
    own = shapes[min(number, len(shapes) - 1)]
    return own[min(level, len(own) - 1)]
