"""A dataset laid out for its likelihood, with a cell for each outcome of each measured setting."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray, row_chunks, trace
from qdecide.estimators.choi import trace_neutral
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.data.calibration import Detector
from qdecide.estimators.data.dataset import (
    MAX_OUTCOMES,
    MAX_PROCESS_QUBITS,
    MAX_PRODUCT_POVM_QUBITS,
    MAX_QUBITS,
    Dataset,
    check_effects,
    check_qubits,
)
from qdecide.estimators.data.effects import CellEffects, gram_rank, span, tensor_products
from qdecide.estimators.data.records import CountRecord, outcome_rows
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import LETTER_OF, Preparation
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.measurements.products import ProductEffects, distinct_rows

# The largest problem whose rank is computed: that of any settings on six qubits.
_MOST_WORK = 2**24


@dataclass(frozen=True, eq=False)
class Cells:
    """The counts of a dataset in one flat list, and the recipe for their effects.

    The inputs of a process are further systems, after the measured ones, with one outcome each.

    Attributes:
        records: For each setting, the first of its records.
        povms: For each measured system, the POVMs that it met.
        tables: The ideal effects that each system can meet, as `ProductEffects` takes them.
        choices: The combinations of them that occur, as `ProductEffects` takes them.
        maps: The steps from the outcomes of those to the cells, as `CellEffects` takes them.
        counts: The count in each cell.
        settings: The setting of each cell, in rising order.
    """

    records: Sequence[CountRecord]
    povms: Sequence[Sequence[Povm]]
    tables: Sequence[ComplexArray]
    choices: IntArray
    maps: Sequence[csr_array]
    counts: FloatArray
    settings: IntArray

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Lay out a dataset. The order of its records does not matter.

        Args:
            dataset: Counts on a state or a process.

        Returns:
            Its cells. Records of the same input and measurement share theirs, unless each has an
            intensity of its own.

        Raises:
            InputError: If the state or the process is too large.
        """
        groups: dict[Hashable, list[CountRecord]] = defaultdict(list)
        for record in dataset.records:
            if record.counts.any():
                key = (record.prepared, record.measurement, record.parity)
                groups[key if record.exposures is None else record].append(record)
        _check_size(dataset, len(groups))
        firsts = [group[0] for group in groups.values()]
        povms, inputs, rows = _choices(firsts)
        order = np.lexsort(rows.T[::-1])
        merged = list(groups.values())
        merged, rows = [merged[place] for place in order], rows[order]
        is_listed = any(record.exposures is not None for record in firsts)
        tables, choices, maps, counts = (_listed if is_listed else _whole)(merged, povms, rows)
        settings = np.repeat(np.arange(len(counts)), list(map(len, counts)))
        firsts = [group[0] for group in merged]
        return cls(firsts, povms, tables + inputs, choices, maps, np.concatenate(counts), settings)

    @property
    def is_listed(self) -> bool:
        """Whether some setting watched single effects, at an intensity that is not known."""
        return any(record.exposures is not None for record in self.records)

    @cached_property
    def sums(self) -> ComplexArray | None:
        """The sum of each setting's effects, unless all are those of a whole POVM."""
        if not self.is_listed:
            return None
        check_effects(len(self.records), self._ideal.dim)
        sums, is_whole = [], True
        for setting, record in enumerate(self.records):
            sums.append(self._ideal.combination((self.settings == setting).astype(float)))
            inputs = [len(each) * each.T[None] for each in getattr(record.prepared, "states", ())]
            whole = np.kron(tensor_products(inputs[::-1])[0], np.eye(record.measurement.dim))
            is_whole &= np.allclose(sums[-1], whole, rtol=0, atol=1e-12)
        return None if is_whole else np.array(sums)

    @cached_property
    def span(self) -> int:
        """How many directions infinitely many shots would fix, with those that the trace fixes.

        It is exact, but for tilted bases on more than six qubits, which are taken as generic.
        """
        input_dim = math.prod(table.shape[-1] for table in self.tables[len(self.povms) :])
        size = math.prod(table.shape[-1] for table in self.tables) ** 2
        # The ratios within a setting say less than its effects do, if there are other intensities.
        if self.sums is None or len(self.records) == 1:
            found = _by_structure(self)
            if found is not None and (found == size or input_dim == 1):
                return found
        if min(len(self.counts), size) * size <= _MOST_WORK:
            return input_dim**2 + _rank_of_slopes(self, input_dim)
        if self.is_listed:
            return min(size, len(self.counts) - len(self.records) + 1)
        # Each set of systems has its own correlations, and each setting adds to them until full.
        sizes = [((1, 1), (table.shape[-1] ** 2 - 1, table.shape[1] - 1)) for table in self.tables]
        pairs = np.array(list(product(*sizes))).prod(axis=1)
        return int(np.minimum(pairs[:, 0], len(self.records) * pairs[:, 1]).sum())

    def effects(self, detectors: Sequence[Detector] = ()) -> CellEffects:
        """Build the effects of the cells.

        Args:
            detectors: The real measurement of each system, the most significant first, or one
                detector for them all. Without any, the effects are the ideal ones. Before those
                of a process may stand one for each input, which gives the states really prepared.

        Returns:
            The effects.
        """
        if not detectors:
            return self._ideal
        tables, confusion = list(self.tables), None
        if len(detectors) < len(self.povms):
            confusion = detectors[0].confusion
        else:
            for system, detector in enumerate(reversed(detectors)):
                if system >= len(self.povms):
                    tables[system] = detector.dim * detector.effects(tables[system] / detector.dim)
                    continue
                # An identity letter says nothing, however badly its qubit is read.
                is_read = np.array([len(povm) > 1 for povm in self.povms[system]])
                if is_read.any():
                    tables[system] = tables[system].copy()
                    tables[system][is_read] = detector.effects(tables[system][is_read])
        return CellEffects(ProductEffects(tables, self.choices), confusion, self.maps)

    @cached_property
    def _ideal(self) -> CellEffects:
        return CellEffects(ProductEffects(self.tables, self.choices), None, self.maps)


_Layout = tuple[list[ComplexArray], IntArray, list[csr_array], list[FloatArray]]


def _check_size(dataset: Dataset, settings: int) -> None:
    qubits = (max(dataset.dim, math.prod(dataset.input_dims)) - 1).bit_length()
    is_one_povm = settings == 1 and all(record.exposures is None for record in dataset.records)
    most = MAX_PRODUCT_POVM_QUBITS if is_one_povm else MAX_QUBITS
    check_qubits(qubits, MAX_PROCESS_QUBITS if dataset.is_process else most)


def _choices(records: list[CountRecord]) -> tuple[list[list[Povm]], list[ComplexArray], IntArray]:
    """Each system's POVMs and each input's table, and which of them each record has."""
    povms, inputs, columns = [], [], []
    for parts in zip(*(record.measurement.parts for record in records), strict=True):
        povms.append(sorted(set(parts), key=lambda p: (LETTER_OF.get(p, "~"), p.effects.tobytes())))
        places = {povm: place for place, povm in enumerate(povms[-1])}
        columns.append(np.array([places[part] for part in parts]))
    prepared: list[Preparation] = [each.prepared for each in records if each.prepared is not None]
    for states in zip(*(each.states for each in prepared), strict=True):
        keys = [(state + 0).tobytes() for state in states]
        _, first, column = np.unique(keys, return_index=True, return_inverse=True)
        distinct = np.array([states[place] for place in first])
        # Tr(E Λ(σ)) = d Tr((σᵀ ⊗ E) ρ) for the Choi state ρ of trace 1.
        inputs.append(distinct.shape[-1] * distinct.conj()[:, None])
        columns.append(column)
    return povms, inputs, np.column_stack(columns)


def _whole(groups: list[list[CountRecord]], povms: list[list[Povm]], rows: IntArray) -> _Layout:
    """Settings of which every outcome was watched. Shorter POVMs are padded with zeros."""
    shape = tuple(max(2, *map(len, each)) for each in povms)
    size = math.prod(shape)
    if len(groups) * size > MAX_OUTCOMES:
        raise InputError(
            f"tomography takes at most {MAX_OUTCOMES:,} outcomes, not {len(groups) * size:,}"
        )
    tables = []
    for each, top in zip(povms, shape, strict=True):
        tables.append(np.zeros((len(each), top, each[0].dim, each[0].dim), dtype=complex))
        for effects, povm in zip(tables[-1], each, strict=True):
            effects[: len(povm)] = povm.effects
    choices, places = distinct_rows(rows)
    counts = [sum(map(_counts, group[1:]), _counts(group[0])) for group in groups]
    if all(len(each) == size and not g[0].parity for each, g in zip(counts, groups, strict=True)):
        return tables, choices, [], counts
    outcomes, starts = outcome_rows(np.arange(size), shape), np.cumsum([0, *map(len, counts)])
    cells = [_cell_of(group[0], outcomes) + at for group, at in zip(groups, starts, strict=False)]
    sources = (places[:, None] * size + np.arange(size)).ravel()
    return tables, choices, [_sparse(np.concatenate(cells), sources)], counts


def _listed(groups: list[list[CountRecord]], povms: list[list[Povm]], rows: IntArray) -> _Layout:
    """Settings that list their effects. Each effect is then a product with a single outcome."""
    stacks = [np.concatenate([povm.effects for povm in each]) for each in povms]
    starts = [np.cumsum([0, *map(len, each)]) for each in povms]
    sizes = [trace(stack) for stack in stacks]
    leaves, counts, weights, shares = [], [], [], []
    for group, row in zip(groups, rows, strict=True):
        outcomes, seen, exposures, background = _rows_of(group)
        own = outcomes + [start[choice] for start, choice in zip(starts, row, strict=False)]
        leaves.append(np.hstack([own, np.tile(row[len(povms) :], (len(own), 1))]))
        traces = math.prod(size[column] for size, column in zip(sizes, own.T, strict=True))
        # The signal is the share of the counts that the background leaves.
        signal = (1 - background.sum() / seen.sum()) * group[0].measurement.dim
        weights.append(exposures * (signal / max(exposures @ traces, 1e-300)))
        shares.append(background / (seen.sum() - background.sum()))
        counts.append(seen)
    choices, places = distinct_rows(np.concatenate(leaves))
    maps = [diags_array(np.concatenate(weights)) @ _sparse(np.arange(len(places)), places)]
    if (share := np.concatenate(shares)).any():
        # Each cell gains a share of its setting's whole signal, which keeps it linear in ρ.
        totals = _sparse(np.repeat(range(len(counts)), list(map(len, counts))), range(len(share)))
        same = eye_array(len(share))
        maps += [vstack([same, totals]), hstack([same, diags_array(share) @ totals.T])]
    return [stack[:, None] for stack in stacks], choices, list(map(csr_array, maps)), counts


def _rows_of(group: list[CountRecord]) -> tuple[IntArray, FloatArray, FloatArray, FloatArray]:
    """The outcomes, counts, exposures and background of one setting, in a fixed order."""
    record = group[0]
    if record.parity:
        raise InputError("expectation values cannot be mixed with the counts of single projectors")
    if record.exposures is None:
        counts = np.sum([each.table() for each in group], axis=0)
        outcomes = outcome_rows(np.arange(len(counts)), record.measurement.shape)
        return outcomes, counts, np.ones(len(counts)), np.zeros(len(counts))
    order = np.lexsort(record.outcomes.T)
    order = order[record.exposures[order] > 0]
    background = np.zeros(len(order)) if record.background is None else record.background[order]
    outcomes = record.outcomes[order].astype(np.int64)
    return outcomes, record.counts[order], record.exposures[order], background


def _counts(record: CountRecord) -> FloatArray:
    if not record.parity:
        return record.table()
    return np.bincount(_cell_of(record, record.outcomes), record.counts, 2).astype(float)


def _cell_of(record: CountRecord, outcomes: np.ndarray[Any, Any]) -> IntArray:
    """The cell of each outcome within its setting. Padding counts as the last real outcome."""
    shape = record.measurement.shape
    real = np.minimum(outcomes, np.array(shape) - 1)
    if record.parity:
        return np.asarray(real.sum(axis=1) % 2)
    return np.asarray(np.ravel_multi_index(tuple(real.T), shape, order="F"))


def _sparse(targets: IntArray, sources: IntArray | range) -> csr_array:
    """The matrix that adds each source to its target."""
    return csr_array((np.ones(len(targets)), (targets, sources)))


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

    def forward(directions: FloatArray) -> FloatArray:
        changes = effects.probabilities(trace_neutral(to_matrices(directions), input_dim))
        return changes - shares * totals(changes)

    def backward(weights: FloatArray) -> FloatArray:
        matrices = effects.combination(weights - totals(shares * weights))
        return to_coordinates(trace_neutral(matrices, input_dim))

    first, second = (forward, backward) if dim**2 <= len(settings) else (backward, forward)
    gram = np.eye(min(dim**2, len(settings)))
    for part in row_chunks(len(gram), max(dim**2, len(settings))):
        gram[part] = second(first(gram[part]))
    return gram_rank(gram)
