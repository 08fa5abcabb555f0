"""Counts with a list of effects, which need not form a POVM, as in optical experiments."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray, dagger, trace
from qdecide.estimators.checks import complex_array, positive_matrices
from qdecide.estimators.data.dataset import MAX_DIM, MAX_QUBITS, check_effects
from qdecide.estimators.data.records import CountRecord, amounts, count_array
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import LETTERS, Measurement
from qdecide.estimators.measurements.povm import Povm, summing_to_identity
from qdecide.estimators.states import haar_vectors, projectors, purity

# Published kets are rounded: 0.71 for 1/√2 changes a squared length by just under this.
_ROUNDED_LENGTH = 0.02
# Effects whose sum is this close to the identity, up to a factor, are a whole POVM.
_ROUNDED_SUM = 1e-4


def explicit_records(
    counts: Any, effects: Any, exposures: Any = None, background: Any = None
) -> list[CountRecord]:
    """Read counts that come with their own effects.

    Effects that are products over qubits or qutrits are kept as products, and so are as quick as
    Pauli counts.

    Args:
        counts: A flat list, or one such list for each setting.
        effects: A ket or a positive matrix for each count, or a `Povm` for a list of them.
        exposures: How long each count was taken, nested like the counts.
        background: The accidental counts expected in each, nested like the counts.

    Returns:
        A record for each setting. Without exposures, a flat list that is whole POVMs one after
        another is split into them.

    Raises:
        InputError: If the lists do not match, or the kets of a setting differ in length.
    """
    if not isinstance(counts, Iterable) or isinstance(counts, Mapping):
        raise InputError("with effects, counts must be a list in their order")
    counts = list(counts)
    is_flat = not any(map(np.iterable, counts[:1]))
    if is_flat:
        tables, groups = [count_array("counts", counts)], [effects]
    else:
        tables = [count_array(f"counts[{i}]", each) for i, each in enumerate(counts)]
        groups = list(effects) if np.iterable(effects) else []
    if len(groups) != len(tables):
        raise InputError(f"{len(tables)} lists of counts need as many lists of effects")
    lengths = list(map(len, tables))
    stacks = [_stack(group, length) for group, length in zip(groups, lengths, strict=True)]
    factors, places, weights = _factorised(stacks)
    times = _flattened("exposures", 1 if exposures is None else exposures, lengths, is_flat)
    extra = _flattened("background", 0 if background is None else background, lengths, is_flat)
    is_plain = exposures is None and background is None
    cuts = _povm_ends(factors, places, weights) if is_flat and is_plain else np.cumsum(lengths)[:-1]
    flat, listed, records = np.concatenate(tables), None, []
    for rows in np.split(np.arange(len(flat)), cuts):
        if not flat[rows].any():
            continue
        if is_plain and (whole := _whole_povm(factors, places[rows], weights[rows])):
            records.append(CountRecord(*whole, flat[rows]))
            continue
        listed = listed or Measurement(tuple(map(_completed, factors)))
        fields: dict[str, Any] = {"exposures": (weights * times)[rows], "background": extra[rows]}
        records.append(CountRecord(listed, places[rows], flat[rows], **fields))
    return records


def _stack(effects: Any, count: int) -> ComplexArray:
    """One setting's kets or matrices, without a common factor."""
    array = effects.effects if isinstance(effects, Povm) else complex_array("effects", effects)
    if array.ndim not in (2, 3) or len(array) != count or len(set(array.shape[1:])) > 1:
        raise InputError(
            f"{count} counts need as many effects, each a square matrix or a ket, "
            f"not an array of shape {array.shape}"
        )
    if not 2 <= (dim := array.shape[-1]) <= MAX_DIM:
        raise InputError(
            f"the dimension must be from 2 to {MAX_DIM} ({MAX_QUBITS} qubits), not {dim}"
        )
    if not array.any():
        raise InputError("the effects of a setting are all zero")
    array = array / np.abs(array).max()
    if array.ndim == 3:
        return np.asarray(array)
    lengths = np.linalg.norm(array, axis=1, keepdims=True)
    if lengths.min() ** 2 < (1 - _ROUNDED_LENGTH) * lengths.max() ** 2:
        raise InputError(
            f"the kets differ in length (ket {lengths.argmin()} is the shortest): normalise them, "
            "and give unequal times or efficiencies as exposures"
        )
    return np.asarray(array / lengths)


def _flattened(name: str, values: Any, lengths: Sequence[int], is_flat: bool) -> FloatArray:
    if is_flat or not np.iterable(values):
        return amounts(name, values, sum(lengths))
    if len(groups := list(values)) != len(lengths):
        raise InputError(f"{len(lengths)} lists of counts need as many lists of {name}")
    return np.concatenate([amounts(name, *pair) for pair in zip(groups, lengths, strict=True)])


def _factorised(stacks: list[ComplexArray]) -> tuple[list[ComplexArray], IntArray, FloatArray]:
    """Each system's distinct factors of trace 1; and for each effect, its factors and its trace."""
    if len({stack.shape[-1] for stack in stacks}) > 1:
        raise InputError("the settings' effects must all have one dimension")
    count, dim = sum(map(len, stacks)), stacks[0].shape[-1]
    if any(stack.ndim == 3 for stack in stacks):
        check_effects(count, dim)
        stacks = [projectors(stack) if stack.ndim == 2 else stack for stack in stacks]
    array = np.concatenate(stacks)
    weights = np.ones(count) if array.ndim == 2 else trace(array)
    if (weights > 0).all() and (factors := _product_factors(array, weights)):
        distinct, places = [], []
        for factor in factors:
            keys = (factor.round(10) + 0).reshape(count, -1).view(f"V{factor[0].nbytes}")
            _, first, place = np.unique(keys.ravel(), return_index=True, return_inverse=True)
            # The order of first appearance makes a basis's first ket its outcome 0.
            distinct.append(factor[np.sort(first)])
            places.append(first.argsort().argsort()[place])
        if min(np.linalg.eigvalsh(each).min() for each in distinct) > -1e-9:
            return distinct, np.column_stack(places), weights
    check_effects(count, dim)
    matrices = projectors(array) if array.ndim == 2 else positive_matrices("effects", array)
    sizes = np.where(weights > 0, weights, 1)[:, None, None]
    return [matrices / sizes], np.arange(count)[:, None], weights.clip(0)


def _product_factors(array: ComplexArray, weights: FloatArray) -> list[ComplexArray]:
    """Each effect's factor on each qubit or qutrit, or nothing if some effect is no product."""
    count, dim = len(array), array.shape[-1]
    size = 3 if dim % 2 else 2
    if size ** (systems := round(math.log(dim, size))) != dim or systems == 1:
        return []
    factors: list[ComplexArray] = []
    for system in range(systems):
        shape = (dim // size ** (system + 1), size, size**system)
        if array.ndim == 2:
            rows = array.reshape(count, *shape).swapaxes(1, 2).reshape(count, size, -1)
            reduced = rows @ dagger(rows)
        else:
            reduced = np.einsum("kaibajb->kij", array.reshape(count, *shape, *shape))
        factors.append((reduced + dagger(reduced)) / (2 * weights[:, None, None]))
    if array.ndim == 2:
        return factors if min(purity(each).min() for each in factors) > 1 - 1e-12 else []
    whole = weights[:, None, None].astype(complex)
    for factor in factors:
        whole = factor[:, :, None, :, None] * whole[:, None, :, None, :]
        whole = whole.reshape(count, -1, whole.shape[-1] * size)
    return factors if np.abs((whole - array).view(float)).max() < 1e-10 else []


def _povm_ends(factors: list[ComplexArray], places: IntArray, weights: FloatArray) -> IntArray:
    """Where to cut a list that is whole POVMs one after another, whose shots may then differ."""
    # A sum of effects is a multiple of the identity if it is the same for several random states.
    rng, responses = np.random.default_rng(0), weights[:, None]
    for factor, column in zip(factors, places.T, strict=True):
        probes = haar_vectors(factor.shape[-1], 8, rng)
        responses = responses * ((factor @ probes.T) * probes.T.conj()).sum(axis=1).real[column]
    # Once the list so far is whole POVMs, the running sum is level again where the next one ends.
    cuts, before = [], np.zeros(8)
    totals = responses.cumsum(axis=0)
    for end in np.flatnonzero(np.ptp(totals, axis=1) < _ROUNDED_SUM * totals[:, 0]):
        if np.ptp(step := totals[end] - before) < _ROUNDED_SUM * step[0]:
            cuts.append(end + 1)
            before = totals[end]
    return np.array(cuts[:-1] if cuts[-1:] == [len(weights)] else [], dtype=np.int64)


def _whole_povm(
    factors: list[ComplexArray], places: IntArray, weights: FloatArray
) -> tuple[Measurement, IntArray] | None:
    """The measurement and each effect's outcome, if they are all the products of some POVMs."""
    parts, outcomes, rebuilt = [], [], weights.sum()
    for factor, column in zip(factors, places.T, strict=True):
        used, outcome = np.unique(column, return_inverse=True)
        shares = np.bincount(outcome, weights) / weights.sum()
        effects = factor[used] * (factor.shape[-1] * shares[:, None, None])
        if np.abs(effects.sum(axis=0) - np.eye(factor.shape[-1])).max() > _ROUNDED_SUM:
            return None
        parts.append(effects)
        outcomes.append(outcome)
        rebuilt = rebuilt * shares[outcome]
    is_grid = len(weights) == math.prod(map(len, parts)) == len({*zip(*outcomes, strict=True)})
    if not is_grid or np.abs(rebuilt - weights).max() > 1e-9 * weights.max():
        return None
    povms = (_povm((each.round(12) + 0).tobytes(), each.shape) for each in parts)
    return Measurement(tuple(povms)), np.column_stack(outcomes)


@lru_cache(maxsize=32)
def _povm(entries: bytes, shape: tuple[int, ...]) -> Povm:
    """The exact POVM of rounded effects. The same few come again in every setting."""
    effects = np.frombuffer(entries, dtype=complex).reshape(shape)
    for povm in LETTERS.values():
        if povm.effects.shape == shape and np.abs(povm.effects - effects).max() < 1e-9:
            return povm
    return Povm(summing_to_identity(effects))


def _completed(factors: ComplexArray) -> Povm:
    """A POVM of these effects, all scaled alike, and of one more outcome that nobody watches."""
    scaled = factors / np.linalg.eigvalsh(factors.sum(axis=0))[-1]
    return Povm([*scaled, np.eye(factors.shape[-1]) - scaled.sum(axis=0)])
