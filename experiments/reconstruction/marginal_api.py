"""From a user's circuit and groups of qubits to the tomography of their marginals."""

from collections.abc import Mapping, Sequence
from itertools import combinations, islice
from typing import Any, Unpack

import numpy as np

from qdecide.circuits.transforms.user import user_state
from qdecide.estimators.checks import one_of
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.design.covering import covering_settings
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction.priors import DEFAULT_PRIOR
from qdecide.estimators.text import quoted
from qdecide.experiments.io.circuit_files import as_circuit
from qdecide.experiments.reconstruction import arguments
from qdecide.experiments.reconstruction.arguments import CircuitLike
from qdecide.experiments.reconstruction.marginals import Group, Marginals, MarginalStudy, as_group
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan

MAX_GROUP_QUBITS = 6
MAX_GROUPS = 20_000


def marginal_tomography(
    circuit: CircuitLike,
    groups: Sequence[Sequence[int]] | str,
    shots: int = 1000,
    *,
    physical_qubits: Sequence[int] | None = None,
    postselect: Mapping[int, int] | None = None,
    calibration: bool | Calibration | None = None,
    calibration_repeats: int | None = None,
    method: str = "bayes",
    prior: str = DEFAULT_PRIOR,
    effective_draws: int | None = None,
    **options: Unpack[RunOptions],
) -> Marginals:
    """Measure the states of many groups of qubits at once, on a circuit as wide as the device.

    Nine settings do for all neighbouring pairs of a chip, and 21 for all pairs of 27 qubits.

    Args:
        circuit: A circuit, or its OpenQASM or QPY file.
        groups: Lists of up to 6 qubits each, which may overlap; or `"neighbours"` for the pairs
            that share a gate, or `"pairs"` for all pairs.
        shots: The shots of each setting.
        physical_qubits: The device's qubit for each qubit in any group, in their ascending order.
        postselect: As in `tomography`.
        calibration: As in `tomography`.
        calibration_repeats: As in `tomography`.
        method: As in `estimate_state`.
        prior: A name, as in `estimate_state`.
        effective_draws: As in `estimate_state`.
        **options: The backend, seed, folder, executor and progress, as `RunOptions` describes.

    Returns:
        A mapping from each group to its estimate.

    Raises:
        InputError: An argument is wrong, or the backend cannot run the circuit.

    Examples:
        >>> from qiskit import QuantumCircuit
        >>> chain = QuantumCircuit(12)
        >>> _ = chain.h(range(0, 12, 2)), chain.cx(range(0, 12, 2), range(1, 12, 2))
        >>> found = marginal_tomography(chain, [(0, 1), (1, 2), (10, 11)], seed=1)
        >>> found.total_shots, found[10, 11].concurrence().low > 0.9
        (9000, True)
    """
    study = marginal_study(
        circuit,
        groups,
        physical_qubits=physical_qubits,
        postselect=postselect,
        calibration=calibration,
        calibration_repeats=calibration_repeats,
        method=method,
        prior=prior,
        effective_draws=effective_draws,
    )
    found: Marginals = plan(study, shots, **options).run()
    return found


def marginal_study(
    circuit: CircuitLike,
    groups: Sequence[Sequence[int]] | str,
    *,
    physical_qubits: Sequence[int] | None = None,
    postselect: Mapping[int, int] | None = None,
    calibration: bool | Calibration | None = None,
    calibration_repeats: int | None = None,
    method: str = "bayes",
    prior: str = DEFAULT_PRIOR,
    effective_draws: int | None = None,
) -> MarginalStudy:
    """Describe a run of `marginal_tomography`, for `plan`. Its budget is the shots of a setting.

    Args:
        circuit: As in `marginal_tomography`.
        groups: As in `marginal_tomography`.
        physical_qubits: As in `marginal_tomography`.
        postselect: As in `tomography`.
        calibration: As in `tomography`.
        calibration_repeats: As in `tomography`.
        method: As in `estimate_state`.
        prior: A name, as in `estimate_state`.
        effective_draws: As in `estimate_state`.

    Returns:
        The study.

    Raises:
        InputError: An argument is wrong.
    """
    circuit = as_circuit(circuit)
    checked = _checked_groups(groups, circuit)
    measured, size = sorted({qubit for group in checked for qubit in group}), max(map(len, checked))
    fields = arguments.source_fields(circuit, measured, None, postselect, physical_qubits)
    if fields["is_sweep"]:
        raise InputError("marginal tomography takes one circuit, not a list")
    fields |= arguments.calibration_fields(calibration, calibration_repeats)
    fields |= arguments.method_fields(method, prior, effective_draws, size)
    place = {qubit: index for index, qubit in enumerate(measured)}
    labels = covering_settings([[place[qubit] for qubit in each] for each in checked], len(place))
    return MarginalStudy(**fields, groups=checked, labels=labels)


def _checked_groups(groups: Any, circuit: Any) -> list[Group]:
    if isinstance(groups, str):
        state = user_state(circuit)
        numbers = range(state.qubits)
        if (
            one_of("groups", groups, ("neighbours", "neighbors", "pairs"), besides="a list")
            == "pairs"
        ):
            groups = list(islice(combinations(numbers, 2), MAX_GROUPS + 1))
        else:
            gates = (each.qubits for each in state.circuit.data if each.name != "barrier")
            touched = ([state.circuit.find_bit(qubit).index for qubit in each] for each in gates)
            groups = sorted(
                {p for t in touched for p in combinations(sorted(t), 2) if p[1] in numbers}
            )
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
