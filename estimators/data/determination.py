"""How many of a state's parameters the measured settings determine."""

import math
from itertools import product

import numpy as np

from qdecide.estimators.arrays import FloatArray, row_chunks
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.data.cells import Cells
from qdecide.estimators.data.effects import gram_rank, span
from qdecide.estimators.measurements.measurement import LETTER_OF
from qdecide.estimators.measurements.products import distinct_rows

# The largest problem whose rank is computed: that of any settings on six qubits.
_MOST_WORK = 2**24


def measured_span(cells: Cells, input_dim: int, *, has_intensities: bool) -> int:
    """Count the independent directions of a state that infinitely many shots would fix.

    Args:
        cells: The measured settings.
        input_dim: The dimension of a process's input, or 1 for a state.
        has_intensities: Whether the effects of some setting do not sum to the identity.

    Returns:
        The number of directions, with those that the trace or trace preservation fixes. It is
        exact, but for tilted bases on more than six qubits, which are taken as generic.
    """
    size = math.prod(table.shape[-1] for table in cells.tables) ** 2
    # The ratios within a setting say less than its effects do, if there are other intensities.
    if not has_intensities or len(cells.records) == 1:
        found = _by_structure(cells)
        if found is not None and (found == size or input_dim == 1):
            return found
    if min(len(cells.counts), size) * size <= _MOST_WORK:
        return input_dim**2 + _rank_of_slopes(cells, input_dim)
    if cells.is_listed:
        return min(size, len(cells.counts) - len(cells.records) + 1)
    # Each set of systems has its own correlations, and each setting adds to those until they fill.
    sizes = [((1, 1), (table.shape[-1] ** 2 - 1, table.shape[1] - 1)) for table in cells.tables]
    pairs = np.array(list(product(*sizes))).prod(axis=1)
    return int(np.minimum(pairs[:, 0], len(cells.records) * pairs[:, 1]).sum())


def _by_structure(cells: Cells) -> int | None:
    """The span of the effects, if they form a whole grid or are Pauli settings."""
    labels = [record.measurement.label or "S" for record in cells.records]
    is_state = len(cells.tables) == len(cells.povms)
    if is_state and not cells.is_listed and not any("S" in label for label in labels):
        return _pauli_strings(cells, labels)
    if any(record.parity for record in cells.records):
        return None
    if (found := _grid_span(cells, np.ones(len(cells.choices), dtype=bool))) or cells.is_listed:
        return found
    # Tilted bases usually come after a whole round of Pauli settings.
    is_lettered = [
        np.array([LETTER_OF.get(povm, "I") != "I" for povm in povms])[column]
        for povms, column in zip(cells.povms, cells.choices.T, strict=False)
    ]
    found = _grid_span(cells, np.all(is_lettered, axis=0))
    return found if found == math.prod(table.shape[-1] for table in cells.tables) ** 2 else None


def _pauli_strings(cells: Cells, labels: list[str]) -> int:
    """A setting measures each string that has its letter, or the identity, on each qubit."""
    qubits = len(cells.povms)
    strings = np.array([int(label.translate(str.maketrans("IXYZ", "0123")), 4) for label in labels])
    is_parity = np.array([record.parity for record in cells.records])
    is_measured = np.zeros((4,) * qubits, dtype=bool)
    is_measured.flat[[0, *strings[~is_parity]]] = True
    for axis in range(qubits):
        np.moveaxis(is_measured, axis, 0)[0] = is_measured.any(axis=axis)
    is_measured.flat[strings[is_parity]] = True
    return int(is_measured.sum())


def _grid_span(cells: Cells, is_used: np.ndarray[tuple[int], np.dtype[np.bool_]]) -> int | None:
    """If the used choices occur in every combination, the product of each system's own span."""
    rows = distinct_rows(cells.choices[is_used])[0]
    used = [table[np.unique(column)] for table, column in zip(cells.tables, rows.T, strict=True)]
    if not len(rows) or len(rows) != math.prod(map(len, used)):
        return None
    return math.prod(span(np.concatenate(list(table))) for table in used)


def _rank_of_slopes(cells: Cells, input_dim: int) -> int:
    """The rank of the change of the frequencies with the state, at a generic state."""
    effects, settings = cells.effects(), cells.settings
    dim, starts = effects.dim, np.flatnonzero(np.diff(settings, prepend=-1))
    factor = np.random.default_rng(0).standard_normal((dim, 2 * dim)).view(complex)
    shares = effects.probabilities(factor @ factor.conj().T)
    shares /= np.bincount(settings, shares)[settings]

    def totals(values: FloatArray) -> FloatArray:
        return np.asarray(np.add.reduceat(values, starts, axis=1)[:, settings])

    def allowed(directions: FloatArray) -> FloatArray:
        """Remove what would change the trace, or a process's partial trace."""
        blocks = directions.reshape(-1, *(input_dim, dim // input_dim) * 2)
        means = np.einsum("saibi->sab", blocks) * (input_dim / dim)
        return directions - np.kron(means, np.eye(dim // input_dim)).reshape(directions.shape)

    def forward(directions: FloatArray) -> FloatArray:
        changes = effects.probabilities(to_matrices(allowed(directions)))
        return changes - shares * totals(changes)

    def backward(weights: FloatArray) -> FloatArray:
        return allowed(to_coordinates(effects.combination(weights - totals(shares * weights))))

    first, second = (forward, backward) if dim**2 <= len(settings) else (backward, forward)
    gram = np.eye(min(dim**2, len(settings)))
    for part in row_chunks(len(gram), max(dim**2, len(settings))):
        gram[part] = second(first(gram[part]))
    return gram_rank(gram)
