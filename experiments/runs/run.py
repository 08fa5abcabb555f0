"""A run in memory: its manifest, its experiment and its compiled circuits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator
from qiskit import QuantumCircuit

from qdecide.estimators.schema import Record
from qdecide.experiments.backends.device import DeviceRecord
from qdecide.experiments.backends.tasks import Block
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import MAX_BUDGET, Experiment, Result, Round


class Manifest(Record):
    """The record of a run that `run.json` holds.

    Attributes:
        format: The format of the folder.
        id: A random name, which also tags the run's jobs.
        kind: The kind of the experiment.
        device: What is needed to find the backend again.
        seed: The seed that decides the whole run.
        budget: The trials or shots that the run may use in all.
        rounds: The rounds that have been chosen so far.
        stopped: Whether the experiment ended before it had used its budget.
        approved_shots: Where shots cost money, the most that may be sent without asking again.
        layouts: The physical qubits that each circuit uses.
        versions: The versions of the packages that began the run.
    """

    format: Literal[2] = 2
    id: str
    kind: str
    device: DeviceRecord
    seed: NonNegativeInt
    budget: Annotated[int, Field(gt=0, le=MAX_BUDGET)]
    rounds: list[Round]
    stopped: bool = False
    approved_shots: NonNegativeInt | None = None
    layouts: dict[str, list[int]]
    versions: dict[str, str]

    @model_validator(mode="after")
    def _is_within_its_budget(self) -> Self:
        if not 0 < sum(self.block_sizes) <= self.budget:
            raise ValueError("its rounds do not fit its budget")
        return self

    @property
    def backend(self) -> str:
        """The name of the backend."""
        return self.device.name

    @property
    def block_sizes(self) -> list[int]:
        """The part of the budget that each block of those rounds uses."""
        return [size for each in self.rounds for size in each.sizes]


@dataclass(frozen=True)
class Run(Generic[Result]):
    """All that a folder holds, apart from its blocks and their shots."""

    manifest: Manifest
    experiment: Experiment[Any, Result]
    circuits: Mapping[str, QuantumCircuit]

    @cached_property
    def outlines(self) -> list[Block]:
        """A block with the right rows and shots for each block of the run."""
        return [block for each in self.manifest.rounds for block in outlines(self.experiment, each)]

    @property
    def planned_shots(self) -> int:
        """The shots of the rounds that have been chosen so far."""
        return sum(task.total_shots for block in self.outlines for task in block.tasks)

    @property
    def is_approved(self) -> bool:
        """Whether those shots may be sent without asking again."""
        approved = self.manifest.approved_shots
        return approved is None or self.planned_shots <= approved

    def changed(self, **fields: Any) -> "Run[Result]":
        """This run with some fields of its manifest replaced."""
        return replace(self, manifest=self.manifest.model_copy(update=fields))

    def conclude(self, scores: Mapping[int, Any], folder: Path | None) -> Result:
        """Combine the scores of the finished blocks, which are given by their numbers."""
        provenance = Provenance(self.manifest.backend, self.manifest.seed, folder, self.circuits)
        return self.experiment.conclude([scores[index] for index in sorted(scores)], provenance)


def drawn_block(experiment: Experiment[Any, Any], manifest: Manifest, index: int) -> Block:
    """Make the block with this number, from its own random stream."""
    rng = np.random.default_rng(np.random.SeedSequence(manifest.seed, spawn_key=(index, 0)))
    for each in manifest.rounds:
        if index < len(each.sizes):
            return experiment.block(each.sizes[index], each.choices, rng)
        index -= len(each.sizes)
    raise IndexError("the run has no such block")


def outlines(experiment: Experiment[Any, Any], chosen: Round) -> list[Block]:
    """A block with the right rows and shots for each one of a round. Only one a size is drawn."""
    made = {
        size: experiment.block(size, chosen.choices, np.random.default_rng(0))
        for size in set(chosen.sizes)
    }
    return [made[size] for size in chosen.sizes]
