"""From the forms in which counts arrive to their likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import one_of, require_type
from qdecide.estimators.data.calibration import Calibration, Detector, ideal_effects
from qdecide.estimators.data.effects import ProductEffects, span
from qdecide.estimators.data.explicit_effects import listed_likelihood
from qdecide.estimators.data.labels import CountTable, Side, checked_side
from qdecide.estimators.data.likelihood import Likelihood, count_array, possible
from qdecide.estimators.data.limits import (
    MAX_DIM,
    MAX_OUTCOMES,
    MAX_QUBITS,
    check_effects,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import MEASUREMENT_NAMES, measurement_design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.text import quoted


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
    if calibration is not None:
        require_type("calibration", calibration, Calibration)
    qubit0 = checked_side(qubit0)
    if effects is not None:
        if measurement is not None or calibration is not None or qubit0 != "right":
            raise InputError("effects take no measurement, calibration or qubit0 beside them")
        return Observations(listed_likelihood(counts, effects))
    if measurement is not None and not isinstance(measurement, Povm):
        measurement = one_of("measurement", measurement, MEASUREMENT_NAMES, besides="a Povm")
    if not isinstance(counts, Mapping):
        if measurement is None or measurement == "pauli":
            raise InputError(
                'counts must map settings to outcomes, as in {"XZ": {"00": 480, "11": 520}}, '
                "unless a POVM's measurement or effects are given"
            )
        if qubit0 != "right":
            raise InputError("qubit0 applies to labelled counts, not to an array")
        (povm,) = measurement_design(measurement, 1).settings
        return _of_povm(count_array("counts", counts), povm, calibration)
    table = CountTable.of(counts, qubit0)
    array = table.array()
    if measurement not in (None, "sic" if table.is_sic else "pauli"):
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
    check_effects(len(povm), povm.dim)
    factors, detectors = _calibrated(povm, systems, calibration)
    settings = np.zeros(len(counts), dtype=np.int64)
    measured = span(povm.effects) ** systems
    likelihood = Likelihood(ProductEffects(factors), counts, settings, measured)
    return Observations(possible(likelihood), detectors, povm)


def _calibrated(
    povm: Povm | None, systems: int, calibration: Calibration | None
) -> tuple[list[ComplexArray], list[Detector]]:
    if calibration is None:
        return [ideal_effects(povm)] * systems, []
    detectors = calibration.detectors(povm, systems)
    return [detector.effects() for detector in detectors], detectors
