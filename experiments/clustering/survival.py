"""The study of what the clustering measurement leaves of the two states."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Unpack

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.clustering.measurement import ClusteringCircuit, checked_circuit_size
from qdecide.circuits.clustering.survival import (
    EstimatingCircuit,
    estimating_circuit,
    survival_circuit,
)
from qdecide.circuits.preparation import product_state_angles
from qdecide.estimators.checks import flag
from qdecide.estimators.clustering.strata import draw_source
from qdecide.estimators.clustering.survivors import (
    fidelities_with,
    larger_states,
    survival_tallies,
    survivor_fidelity,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.clustering.limits import Systems, check_simulable, draw_seconds, method_for
from qdecide.experiments.clustering.result import SurvivalResult
from qdecide.experiments.clustering.variants import with_source
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import Choices, Study, vector_parameters
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan
from qdecide.experiments.runs.shared_draws import (
    SharedDrawExperiment,
    Shots,
    checked_shots,
    sharing,
)


def measure_survival(
    systems: int,
    *,
    estimate: bool = False,
    trials: int = 20_000,
    shots: int | None = None,
    **options: Unpack[RunOptions],
) -> SurvivalResult:
    """Cluster random qubits, and measure what that leaves of the larger cluster's state.

    Args:
        systems: The number of qubits.
        estimate: Whether the circuit estimates that state from all the surviving qubits. Otherwise
            it tests one of them against the state, after the guess is made.
        trials: The number of guesses.
        shots: The trials that share each draw of the states. By default they keep the run short.
        **options: The backend, seed, folder, executor and progress, as `RunOptions` describes.

    Returns:
        The mean fidelity with that state, beside the exact one.

    Raises:
        InputError: If an argument is wrong, or no trial had unequal clusters and a right guess.

    Examples:
        >>> measure_survival(3, trials=500, shots=5, seed=1).when_right.mean
        1.0
    """
    study = survival_study(systems, estimate=estimate, shots=shots)
    return plan(study, trials, **options).run()


def survival_study(
    systems: int, *, estimate: bool = False, shots: int | None = None
) -> Study[SurvivalResult]:
    """Make the study behind `measure_survival`, for `plan`.

    Args:
        systems: The number of qubits.
        estimate: Whether the circuit estimates the state, in place of testing one qubit.
        shots: The trials that share each draw of the states.

    Returns:
        The study.

    Raises:
        InputError: If an argument is wrong.
    """
    systems, _ = checked_circuit_size(systems, 2)
    return SurvivalStudy(
        systems=systems, estimate=flag("estimate", estimate), shots=checked_shots(shots)
    )


class SurvivalStudy(Study[SurvivalResult]):
    """A request to measure what survives. `survival_study` makes it, and describes its fields."""

    systems: Systems
    shots: Shots | None = None
    estimate: bool = False

    @cached_property
    def measurement(self) -> ClusteringCircuit:
        """The circuit, without the preparation."""
        return (estimating_circuit if self.estimate else survival_circuit)(self.systems)

    def analytic(self, *, when_right: bool = False) -> float:
        """Compute the exact mean fidelity, over all guesses or over the right ones."""
        return survivor_fidelity(self.systems, estimate=self.estimate, when_right=when_right)

    def resolve(self, device: Device, budget: int) -> "SurvivalExperiment":
        check_simulable(self.systems, 2, device)
        seconds = draw_seconds(self.measurement, device)
        return SurvivalExperiment(study=self, **sharing(budget, seconds, self.shots))

    def expectation(self) -> str:
        return f"fidelity {self.analytic():.4f} without noise"


class SurvivalExperiment(SharedDrawExperiment[list[list[Tally]], SurvivalResult]):
    """Each draw is two random states and a random clustering."""

    kind: ClassVar[str] = "cluster-survival"

    study: SurvivalStudy

    def simulation_method(self) -> str:
        return method_for(self.study.measurement)

    def circuits(self) -> dict[str, QuantumCircuit]:
        return {"survival": with_source(self.study.measurement.circuit, self.study.systems, 2)}

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        draws, shots = self.block_shape(size)
        drawn, states = draw_source(self.study.systems, 2, draws, rng)
        vectors = {"state": product_state_angles(states)}
        if not self.study.estimate:
            vectors["test"] = -product_state_angles(larger_states(**drawn)[:, None])
        return Block([Task("survival", shots, vector_parameters(**vectors))], drawn)

    def score(self, block: Block, shots: Sequence[BitArray]) -> list[list[Tally]]:
        measurement, outcomes = self.study.measurement, to_integers(shots[0])
        if isinstance(measurement, EstimatingCircuit):
            larger = larger_states(block.metadata["pairs"], block.metadata["labels"])
            fidelities = fidelities_with(measurement.directions(outcomes), larger)
        else:
            fidelities = 1.0 - (outcomes >> shots[0].num_bits - 1)
        return survival_tallies(fidelities, measurement.guesses(outcomes), block.metadata["labels"])

    def conclude(
        self, scores: Sequence[list[list[Tally]]], provenance: Provenance
    ) -> SurvivalResult:
        overall, right = ([t for block in scores for t in block[figure]] for figure in (0, 1))
        if not right:
            raise InputError("no trial had unequal clusters and a right guess: ask for more trials")
        return SurvivalResult(
            pooled(overall),
            self.study.analytic(),
            pooled(right),
            provenance,
            self.study.systems,
            self.study.analytic(when_right=True),
            self.study.estimate,
        )
