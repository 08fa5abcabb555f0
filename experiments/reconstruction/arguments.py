"""The arguments of tomography, checked and turned into the fields of a request."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, islice
from numbers import Integral
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qdecide.circuits.transforms.structure import with_values
from qdecide.circuits.transforms.user import StateSource, user_state
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import (
    number_between,
    one_of,
    qubit_indices,
    real_array,
    whole_number,
)
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import MAX_OUTCOMES, MAX_PRODUCT_POVM_QUBITS, check_qubits
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.estimate import checked_draws, checked_method
from qdecide.estimators.reconstruction.priors import DEFAULT_PRIOR, spectral_prior
from qdecide.estimators.reconstruction.targets import observable_matrix, target_matrix, target_root
from qdecide.estimators.text import quoted
from qdecide.experiments.backends.prediction import ideal_state
from qdecide.experiments.io.circuit_files import as_circuit
from qdecide.experiments.io.files import PathLike
from qdecide.experiments.reconstruction.request import MAX_POINTS, MAX_REPEATS, UNITS, Source
from qdecide.experiments.reconstruction.result import Group, as_group
from qdecide.experiments.runs.experiment import MAX_BUDGET

MAX_OBSERVABLES = 256
MAX_GROUP_QUBITS = 6
MAX_GROUPS = 20_000
_FINEST_PRECISION = 1e-5

CircuitLike: TypeAlias = StateSource | PathLike
Target: TypeAlias = CircuitLike | ArrayLike
ParameterValues: TypeAlias = Mapping[Any, ArrayLike] | ArrayLike
Settings: TypeAlias = int | Sequence[str] | Mapping[str, int]
Fields: TypeAlias = dict[str, Any]


class StateOptions(TypedDict, total=False):
    """The keyword arguments that every kind of state tomography takes.

    Attributes:
        physical_qubits: The device's qubits on which the measured ones must stand.
        postselect: Keep only the shots in which these classical bits of the circuit, given by
            their indices, have these values.
        calibration: Whether to calibrate the measurement in the same run, which by default is done
            on a noisy backend; or a saved `Calibration`.
        calibration_repeats: Under equal shots, each known state gets this many times `shots`.
        method: As in `estimate_state`.
        prior: A name, as in `estimate_state`.
        effective_draws: As in `estimate_state`.
    """

    physical_qubits: Sequence[int] | None
    postselect: Mapping[int, int] | None
    calibration: bool | Calibration | None
    calibration_repeats: int | None
    method: str
    prior: str
    effective_draws: int | None


def source_fields(
    circuit: CircuitLike | Sequence[CircuitLike],
    qubits: Sequence[int] | None,
    parameter_values: ParameterValues | None,
    options: StateOptions,
) -> Fields:
    """Check what is to be measured, where, and with which calibration."""
    if unknown := options.keys() - StateOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    is_list = isinstance(circuit, list | tuple)
    given: Sequence[Any] = circuit if isinstance(circuit, list | tuple) else [circuit]
    if not 0 < len(given) <= MAX_POINTS:
        raise InputError(f"a sweep takes from 1 to {MAX_POINTS:,} circuits, not {len(given):,}")
    if is_list and parameter_values is not None:
        raise InputError("parameter_values go with one circuit, not with a list")
    heralds = _heralds(options.get("postselect"))
    keep = parameter_values is not None
    circuits = [as_circuit(each) for each in given]
    states = [user_state(c, qubits, keep_parameters=keep, keep_clbits=heralds) for c in circuits]
    if len(widths := sorted({state.qubits for state in states})) > 1:
        raise InputError(
            f"the circuits of a sweep have {widths[0]} and {widths[1]} qubits: "
            "say with qubits which to measure"
        )
    pins = options.get("physical_qubits")
    if pins is not None and len(pins := qubit_indices(pins, 2**31)) != widths[0]:
        raise InputError(
            f"physical_qubits must name one for each of the {widths[0]} measured qubits, "
            f"not {len(pins)}"
        )
    values = {} if parameter_values is None else _values(circuits[0], parameter_values)
    # Binding refuses a value that its gate cannot take.
    rows = (dict(zip(values, row, strict=True)) for row in np.transpose([*values.values()]))
    bound = [replace(states[0], circuit=with_values(states[0].circuit, row)) for row in rows]
    if any(each.is_parameterized() for each in states[0].circuit.get_instructions("delay")):
        # A device must know a delay's length to schedule the circuit.
        states = bound
    sources = [
        Source(preparation=s.circuit, origin=s.origin, laid_out=s.laid_out, dropped=s.dropped)
        for s in states
    ]
    return _calibration_fields(options.get("calibration"), options.get("calibration_repeats")) | {
        "sources": sources,
        "values": values,
        "is_sweep": is_list or keep,
        "qubits": widths[0],
        "postselect": heralds,
        "physical_qubits": pins,
    }


def _heralds(postselect: object) -> dict[int, int]:
    if postselect is None:
        return {}
    if not isinstance(postselect, Mapping) or not postselect:
        raise InputError(
            f"postselect must map bits to 0 or 1, as in {{2: 0}}, not {quoted(postselect)}"
        )
    return {
        whole_number("a classical bit", bit, least=0): whole_number("its value", value, 0, 1)
        for bit, value in postselect.items()
    }


def _values(circuit: Any, given: ParameterValues) -> dict[str, FloatArray]:
    names = [parameter.name for parameter in getattr(circuit, "parameters", ())]
    if not names:
        raise InputError("parameter_values were given, but the circuit has no parameters")
    if any(name.startswith("basis[") for name in names):
        raise InputError("the parameter vector 'basis' is tomography's own: rename the circuit's")
    columns = {}
    if isinstance(given, Mapping):
        for key, value in given.items():
            # A ParameterVector has a column for each of its elements.
            table, elements = real_array("parameter_values", value), getattr(key, "params", None)
            if elements is None:
                columns[getattr(key, "name", key)] = table
            elif table.shape[-1:] == (len(elements),):
                columns |= {each.name: table[..., i] for i, each in enumerate(elements)}
    else:
        table = real_array("parameter_values", given)
        table = table[:, None] if table.ndim == len(names) == 1 else table
        if table.shape[1:] == (len(names),):
            columns = dict(zip(names, table.T, strict=True))
    # A single value holds at every point.
    shapes = {column.shape for column in columns.values()} - {()}
    lengths = shapes - {(1,)} or shapes
    if columns.keys() != set(names) or len(lengths) != 1 or len(shape := lengths.pop()) != 1:
        raise InputError(
            f"parameter_values need equally many values for each of {quoted(names)}: "
            "a list under each parameter, or a row for each point"
        )
    whole_number("the number of parameter_values", shape[0], most=MAX_POINTS)
    return {name: np.broadcast_to(columns[name], shape) for name in names}


def measurement_fields(measurement: str | Povm, qubits: int, settings: Settings | None) -> Fields:
    """Check how the qubits are to be measured."""
    povm, *others = measurement_design(measurement, 3).settings
    if others:
        check_qubits(qubits)
        return {} if settings is None else _settings(settings, qubits)
    if settings is not None:
        raise InputError("settings are for the Pauli measurement: a POVM has only one")
    width = povm.dim.bit_length() - 1
    if povm.dim != 2**width:
        raise InputError(f"a POVM in dimension {povm.dim} does not act on whole qubits")
    if qubits % width:
        raise InputError(
            f"a POVM on {width} qubits cannot measure {qubits}: "
            f"the number must be a multiple of {width}"
        )
    check_qubits(qubits, MAX_PRODUCT_POVM_QUBITS)
    if (outcomes := len(povm) ** (qubits // width)) > MAX_OUTCOMES:
        raise InputError(f"tomography takes at most {MAX_OUTCOMES:,} outcomes, not {outcomes:,}")
    return {"effects": povm.effects}


def _settings(settings: Settings, qubits: int) -> Fields:
    if isinstance(settings, Integral):
        return {"subset": whole_number("the number of settings", settings, most=3**qubits)}
    if not isinstance(settings, list | tuple | Mapping) or not settings:
        raise InputError(
            "settings must be Pauli labels, a mapping from them to shots, or how many to draw, "
            f"not {quoted(settings)}"
        )
    labels = [label.strip().upper() if isinstance(label, str) else "" for label in settings]
    for label, given in zip(labels, settings, strict=True):
        if len(label) != qubits or label.strip("XYZ"):
            raise InputError(
                f"the setting {quoted(given)} needs X, Y or Z for each of {qubits} qubits"
            )
    if len(set(labels)) < len(labels):
        raise InputError("a setting is listed twice: give it more shots instead")
    if not isinstance(settings, Mapping):
        return {"labels": labels}
    shots = [whole_number("the shots of a setting", n, most=MAX_BUDGET) for n in settings.values()]
    return {"labels": labels, "weights": shots}


def _calibration_fields(calibration: object, repeats: int | None) -> Fields:
    if not isinstance(calibration, bool | Calibration | None):
        raise InputError(
            f"calibration must be True, False or a Calibration, not {quoted(calibration)}"
        )
    if repeats is not None:
        repeats = whole_number("calibration_repeats", repeats, most=MAX_REPEATS)
    return {
        "repeats": repeats,
        "calibrate" if isinstance(calibration, bool) else "calibration": calibration,
    }


def method_fields(options: StateOptions, qubits: int) -> Fields:
    """Check how a state of so many qubits is to be estimated."""
    prior, draws = options.get("prior", DEFAULT_PRIOR), options.get("effective_draws")
    method = checked_method(options.get("method", "bayes"), prior)
    if not isinstance(prior, str):
        raise InputError(
            "tomography takes a prior by name: for your own, give the result's data to "
            "estimate_state"
        )
    spectral_prior(prior, 2**qubits)
    if method == "minimax" and qubits > 1:
        raise InputError(f"the minimax estimator takes one qubit, not {qubits}")
    draws = None if draws is None else checked_draws(draws, 2**qubits)
    return {"method": method, "prior": prior, "effective_draws": draws}


def budget_fields(unit: str, precision: float | None) -> Fields:
    """Check what the budget counts, and when the run may stop."""
    is_total = one_of("unit", unit, UNITS) == UNITS[1]
    if precision is not None:
        precision = number_between("precision", precision, _FINEST_PRECISION, 1)
        if not is_total:
            raise InputError("a precision sets the shots itself: cap them with total_shots")
    return {"is_total": is_total, "precision": precision}


def target_factors(
    target: Any, fields: Fields, matrix_of: Callable[[Any], ComplexArray]
) -> list[ComplexArray]:
    """Check one target for all the points that `fields` describe, or one for each.

    Each is kept as a matrix A with A A† the target, which for a pure one is far smaller.
    """
    points = len(next(iter(fields["values"].values()), fields["sources"]))
    try:
        return [] if target is None else [target_root(matrix_of(target))]
    except InputError:
        if not fields["is_sweep"] or not isinstance(target, list | tuple) or len(target) != points:
            raise
        return [target_root(matrix_of(each)) for each in target]


def target_state(qubits: int, chosen: Sequence[int] | None, target: Any) -> ComplexArray:
    """Check a target of so many qubits. Of a wider circuit, the `chosen` ones count."""
    if isinstance(target, QuantumCircuit | str | os.PathLike):
        state = user_state(circuit := as_circuit(target))
        if state.qubits > qubits and chosen is not None:
            state = user_state(circuit, chosen)
        if state.qubits != qubits:
            raise InputError(f"the target has {state.qubits} qubits, and the state {qubits}")
        if (target := ideal_state(state.circuit, 2**qubits)) is None:
            raise InputError("the target circuit's state cannot be computed: give it as a state")
    elif isinstance(target, list | tuple) and any(isinstance(t, QuantumCircuit) for t in target):
        raise InputError("a list of targets needs a sweep with one point for each")
    return target_matrix(target, 2**qubits)


def checked_observables(observables: Sequence[Any] | None, qubits: int) -> list[Any]:
    """Keep each observable as its Pauli label, or else as a matrix."""
    if observables is None:
        return []
    if not isinstance(observables, list | tuple) or not 0 < len(observables) <= MAX_OBSERVABLES:
        raise InputError(
            f"observables must be a list of up to {MAX_OBSERVABLES} Pauli labels or operators, "
            f"not {quoted(observables)}"
        )
    pairs = [(each, observable_matrix(each, 2**qubits)) for each in observables]
    return [each.strip().upper() if isinstance(each, str) else matrix for each, matrix in pairs]


def checked_groups(groups: Any, circuit: StateSource) -> list[Group]:
    """List the groups of a marginal tomography, which may be given by a word."""
    if isinstance(groups, str):
        word = one_of("groups", groups, ("neighbours", "neighbors", "pairs"), besides="a list")
        state = user_state(circuit)
        gates = (each.qubits for each in state.circuit.data if each.name != "barrier")
        touched = (sorted(state.circuit.find_bit(qubit).index for qubit in each) for each in gates)
        pairs = {pair for each in touched for pair in combinations(each, 2)}
        groups = sorted(pair for pair in pairs if pair[1] < state.qubits)
        if word == "pairs":
            groups = list(islice(combinations(range(state.qubits), 2), MAX_GROUPS + 1))
    listed = list(islice(groups, MAX_GROUPS + 1)) if np.iterable(groups) else []
    if not 0 < len(listed) <= MAX_GROUPS or not all(map(np.iterable, listed)):
        raise InputError(
            f"groups must be from 1 to {MAX_GROUPS:,} lists of qubits, as in [(0, 1), (1, 2)], "
            f"not {quoted(groups)}"
        )
    checked = list(dict.fromkeys(map(as_group, listed)))
    if (size := max(map(len, checked))) > MAX_GROUP_QUBITS:
        raise InputError(
            f"a group has at most {MAX_GROUP_QUBITS} qubits, not {size}: use tomography"
        )
    return checked
