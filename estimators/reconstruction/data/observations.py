"""From the forms in which counts arrive to their likelihood."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import (
    ComplexArray,
    FloatArray,
    complex_array,
    positive_matrices,
    real_array,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.reconstruction.data.calibration import Calibration, Detector, ideal_effects
from qdecide.estimators.reconstruction.data.effects import ProductEffects, span
from qdecide.estimators.reconstruction.data.labels import (
    MAX_QUBITS,
    CountTable,
    Side,
    check_total,
    quoted,
)
from qdecide.estimators.reconstruction.data.likelihood import LEAST_CHANCE, Likelihood
from qdecide.estimators.states import projectors

MAX_DIM = 2**MAX_QUBITS
MAX_OUTCOMES = 2**18
# The most entries in a list of effects (128 MB): all 7776 Pauli effects of five qubits fit.
MAX_EFFECT_ENTRIES = 2**23


@dataclass(frozen=True)
class Observations:
    """A likelihood, and the calibrated detectors that it rests on.

    `design` is the measurement's name or POVM, where `minimax_estimator` could take the counts.
    """

    likelihood: Likelihood
    detectors: Sequence[Detector] = ()
    design: str | Povm | None = None


def observations(
    counts: Mapping[Any, Any] | ArrayLike,
    measurement: str | Povm | None,
    effects: ArrayLike | Sequence[ArrayLike | Povm] | None,
    calibration: Calibration | None,
    qubit0: Side,
) -> Observations:
    """Read the arguments of `estimate_state` that describe the data."""
    if calibration is not None and not isinstance(calibration, Calibration):
        raise InputError(f"calibration must be a Calibration, not {type(calibration).__name__}")
    if effects is not None:
        if (measurement, calibration, qubit0) != (None, None, "right"):
            raise InputError("effects take no measurement, calibration or qubit0 beside them")
        return Observations(_of_effects(counts, effects))
    name = measurement.strip().lower() if isinstance(measurement, str) else measurement
    if not isinstance(counts, Mapping):
        if name in (None, "pauli"):
            raise InputError(
                'counts must map settings to outcomes, as in {"XZ": {"00": 480, "11": 520}}, '
                "unless a POVM's measurement or effects are given"
            )
        if qubit0 != "right":
            raise InputError("qubit0 applies to labelled counts, not to an array")
        assert measurement is not None
        povm = measurement_design(measurement, 3).settings[0]
        return _of_povm(_count_array("counts", counts), povm, calibration)
    table = CountTable.of(counts, qubit0)
    array = table.array()
    if name not in (None, "sic" if table.is_sic else "pauli"):
        raise InputError(
            f"the settings' labels contradict the measurement {quoted(measurement)}: "
            "a POVM's counts are an array, in the order of its effects"
        )
    if table.is_sic:
        return _of_povm(array[0], sic_povm(2), calibration)
    return _of_paulis(array, table.qubits, calibration)


def product_systems(povm: Povm, outcomes: int) -> int:
    """The number of systems that give this many outcomes, when `povm` measures each."""
    systems = 1
    while len(povm) ** systems < outcomes and len(povm) > 1:
        systems += 1
    if len(povm) ** systems != outcomes:
        raise InputError(
            f"the POVM has {len(povm)} outcomes, so the counts need {len(povm)}^n entries "
            f"for n systems, not {outcomes}"
        )
    if povm.dim**systems > MAX_DIM or outcomes > MAX_OUTCOMES:
        raise InputError(
            f"tomography takes at most {MAX_QUBITS} qubits (dimension {MAX_DIM}) and "
            f"{MAX_OUTCOMES:,} outcomes, not dimension {povm.dim**systems} with {outcomes:,}"
        )
    return systems


def _of_paulis(table: FloatArray, qubits: int, calibration: Calibration | None) -> Observations:
    factors, detectors = _calibrated(None, qubits, calibration)
    # The table's axes are all the bases, then all the bits; the effects pair them by qubit.
    pairs = np.arange(2 * qubits).reshape(2, -1).T.ravel()
    order = np.arange(table.size).reshape((3,) * qubits + (2,) * qubits).transpose(pairs).ravel()
    # A setting measures each Pauli string that has its letter, or the identity, on each qubit.
    reach = reduce(np.kron, [np.vstack([np.ones(3), np.eye(3)]).astype(bool)] * qubits)
    measured = int(reach[:, table.any(axis=1)].any(axis=1).sum())
    likelihood = Likelihood(
        ProductEffects(factors), table.ravel()[order], order // 2**qubits, measured
    )
    return Observations(likelihood, detectors, "pauli")


def _of_povm(counts: FloatArray, povm: Povm, calibration: Calibration | None) -> Observations:
    systems = product_systems(povm, len(counts))
    _check_size(len(povm), povm.dim)
    factors, detectors = _calibrated(povm, systems, calibration)
    settings = np.zeros(len(counts), dtype=np.int64)
    measured = span(povm.effects) ** systems
    likelihood = Likelihood(ProductEffects(factors), counts, settings, measured)
    return Observations(_checked(likelihood), detectors, povm)


def _calibrated(
    povm: Povm | None, systems: int, calibration: Calibration | None
) -> tuple[list[ComplexArray], list[Detector]]:
    if calibration is None:
        return [ideal_effects(povm)] * systems, []
    detectors = calibration.detectors(povm, systems)
    return [detector.effects() for detector in detectors], detectors


def _of_effects(counts: Any, effects: Any) -> Likelihood:
    """The likelihood of a flat list of counts, or of one such list for each setting."""
    if not isinstance(counts, Iterable) or isinstance(counts, Mapping):
        raise InputError("with effects, counts must be a list in their order")
    counts = list(counts)
    if not any(map(np.iterable, counts[:1])):
        table = _count_array("counts", counts)
        stack = _effect_stack(effects, len(table), len(table))
        cuts = _povm_ends(stack)
        tables, stacks = np.split(table, cuts), np.split(stack, cuts)
    else:
        tables = [_count_array(f"counts[{i}]", each) for i, each in enumerate(counts)]
        groups = list(effects) if np.iterable(effects) else []
        if len(groups) != len(tables):
            raise InputError(f"{len(tables)} lists of counts need as many lists of effects")
        listed = sum(map(len, tables))
        stacks = [_effect_stack(g, len(t), listed) for g, t in zip(groups, tables, strict=True)]
    if len({stack.shape[-1] for stack in stacks}) > 1:
        raise InputError("the settings' effects must all have one dimension")
    used = [i for i, table in enumerate(tables) if table.any()] or [0]
    tables, stacks = [tables[i] for i in used], [stacks[i] for i in used]
    if not all(stack.any() for stack in stacks):
        raise InputError("the effects of a setting are all zero")
    stacks = [stack * (stack.shape[-1] / np.einsum("kii->", stack).real) for stack in stacks]
    sums = np.array([stack.sum(axis=0) for stack in stacks])
    is_complete = np.allclose(sums, np.eye(sums.shape[-1]), rtol=0, atol=1e-12)
    matrices = np.concatenate(stacks)
    settings = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    measured = span(matrices) if is_complete else _identified(stacks)
    return _checked(
        Likelihood(
            ProductEffects([matrices]),
            np.concatenate(tables),
            settings,
            measured,
            None if is_complete else sums,
        )
    )


def _identified(stacks: Sequence[ComplexArray]) -> int:
    """One for the trace, and the number of parameters that ratios within the settings fix."""
    dim = stacks[0].shape[-1]
    generic = np.random.default_rng(0).standard_normal((dim, 2 * dim)).view(complex)
    slopes = []
    for stack in stacks:
        chances = np.einsum("kij,ji->k", stack, generic @ generic.conj().T).real
        slopes.append(stack - (chances / chances.sum())[:, None, None] * stack.sum(axis=0))
    return 1 + span(np.concatenate(slopes))


def _effect_stack(effects: Any, count: int, listed: int) -> ComplexArray:
    """Checked effects, from a POVM, matrices or kets, up to a common factor."""
    array = effects.effects if isinstance(effects, Povm) else complex_array("effects", effects)
    if array.ndim not in (2, 3) or len(array) != count:
        raise InputError(
            f"{count} counts need as many effects, each a matrix or a ket, "
            f"not an array of shape {array.shape}"
        )
    _check_size(listed, array.shape[-1])
    array = array / (np.abs(array).max(initial=0) or 1)
    return positive_matrices("effects", projectors(array) if array.ndim == 2 else array)


def _povm_ends(stack: ComplexArray) -> list[int]:
    """Where to cut a list that is whole POVMs one after another, whose shots may then differ."""
    cuts, total = [], np.zeros_like(stack[0])
    for index, effect in enumerate(stack, start=1):
        total += effect
        level = total[0, 0].real
        # Published kets are rounded to a few digits.
        if np.abs(total - level * np.eye(len(total))).max() < 1e-4 * level:
            cuts.append(index)
            total[...] = 0
    return [] if total.any() else cuts[:-1]


def _check_size(count: int, dim: int) -> None:
    if not 2 <= dim <= MAX_DIM:
        raise InputError(
            f"the dimension must be from 2 to {MAX_DIM} ({MAX_QUBITS} qubits), not {dim}"
        )
    if count * dim**2 > MAX_EFFECT_ENTRIES:
        raise InputError(
            f"at most {MAX_EFFECT_ENTRIES // dim**2:,} effects can be listed in dimension {dim}, "
            f"not {count:,}: give Pauli counts, or one POVM for each qubit"
        )


def _count_array(name: str, counts: ArrayLike) -> FloatArray:
    array = real_array(name, counts)
    if array.ndim != 1:
        raise InputError(f"{name} must be a list of numbers, not of shape {array.shape}")
    if (wrong := np.flatnonzero((array < 0) | (array % 1 != 0))).size:
        raise InputError(
            f"{name}[{wrong[0]}] must be a whole number from 0 up, not {array[wrong[0]]:g}"
        )
    return array


def _checked(likelihood: Likelihood) -> Likelihood:
    check_total(likelihood.total)
    is_zero = likelihood.chances(np.eye(likelihood.dim, dtype=complex)) <= LEAST_CHANCE
    if (wrong := np.flatnonzero(is_zero & (likelihood.counts > 0))).size:
        raise InputError(f"outcome {wrong[0]} has counts, but its effect is zero")
    return likelihood
