"""Refusing the mistakes of a user's experiment before they cost a shot, or spoil a folder."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
from qiskit import QuantumCircuit

from qdecide.estimators.checks import real_array, require_type, whole_number
from qdecide.estimators.errors import InputError, QdecideError
from qdecide.experiments.backends.tasks import Block, Task
from qdecide.experiments.kinds import MODULES
from qdecide.experiments.runs.experiment import Experiment, Round


def check_experiment(experiment: Experiment[Any, Any]) -> None:
    """Refuse what is no experiment, and circuits that give no shots."""
    require_type("the result of resolve", experiment, Experiment)
    if experiment.kind in MODULES:
        return
    if not isinstance(circuits := experiment.circuits(), Mapping):
        raise InputError("circuits must return a dict, with a name for each circuit")
    for name, circuit in circuits.items():
        require_type("the name of a circuit", name, str)
        require_type(f"the circuit {name!r}", circuit, QuantumCircuit)
        if not circuit.num_clbits:
            raise InputError(f"the circuit {name!r} measures nothing")


def check_storable(experiment: Experiment[Any, Any]) -> None:
    """Refuse an experiment that would not come back from its folder as it is."""
    if experiment.kind in MODULES:
        return
    schema, study = type(experiment), type(experiment.study)
    declared: Any = schema.model_fields["study"].annotation
    if study not in (declared, *get_args(declared)):
        raise InputError(f"to keep a folder, {schema.__name__} needs `study: {study.__name__}`")
    try:
        schema.model_validate_json(experiment.model_dump_json())
    except ValueError as error:
        raise InputError(
            f"the fields of {schema.__name__} cannot be stored as JSON ({error}): declare an array "
            "as FloatField or ComplexField, and a circuit as CircuitField"
        ) from None


def check_round(
    experiment: Experiment[Any, Any],
    circuits: Mapping[str, QuantumCircuit],
    chosen: Round,
    remaining: int,
) -> None:
    """Refuse a round that passes the budget, or whose blocks cannot be run or stored."""
    require_type("a round", chosen, Round)
    if sum(chosen.sizes) > remaining:
        raise QdecideError(
            f"the experiment chose a round of {sum(chosen.sizes):,} {experiment.study.unit}, "
            f"but only {remaining:,} are left"
        )
    for size in () if experiment.kind in MODULES else set(chosen.sizes):
        blocks = (experiment.block(size, chosen.choices, np.random.default_rng(n)) for n in (0, 1))
        try:
            one, other = (_shape(block, circuits) for block in blocks)
        except InputError as error:
            raise InputError(f"in a block of {size:,} {experiment.study.unit}, {error}") from None
        if one != other:
            raise InputError("the circuits, rows and shots of a block may not depend on its rng")


def _shape(block: Block, circuits: Mapping[str, QuantumCircuit]) -> list[tuple[str, int, int]]:
    """The circuit, rows and shots of each task of a valid block."""
    require_type("the result", block, Block)
    if not isinstance(block.tasks, list | tuple) or not block.tasks:
        raise InputError("the tasks must be a list of at least one Task")
    for name, value in block.metadata.items():
        if np.asarray(value).dtype.hasobject:
            raise InputError(f"the metadata {name!r} must be an array of numbers or text")
    for task in block.tasks:
        require_type("a task", task, Task)
        whole_number("the shots of a task", task.shots)
        if task.circuit not in circuits:
            raise InputError(f"a task names the circuit {task.circuit!r}, which does not exist")
        for name, column in task.parameters.items():
            require_type("the name of a parameter", name, str)
            if (values := real_array(f"the parameter {name!r}", column)).ndim != 1 or not len(
                values
            ):
                raise InputError(f"the parameter {name!r} needs a list with a value for each row")
            if len(values) != task.rows:
                raise InputError(f"the parameters of a task for {task.circuit!r} differ in length")
        needed = {parameter.name for parameter in circuits[task.circuit].parameters}
        if missing := needed - task.parameters.keys():
            raise InputError(f"a task for {task.circuit!r} lacks the parameter {min(missing)!r}")
    return [(task.circuit, task.rows, task.shots) for task in block.tasks]
