"""The study of what the clustering measurement leaves of the two states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, Unpack

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.clustering.measurement import ClusteringCircuit, checked_circuit_size
from qdecide.circuits.clustering.survival import survival_circuit
from qdecide.circuits.preparation import parameter_rows, product_state_angles
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.clustering.distribution import survivor_fidelity
from qdecide.estimators.clustering.source import draw_source, is_same_clustering, system_states
from qdecide.estimators.errors import InputError
from qdecide.estimators.statistics.measured import Measured, Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.clustering.fields import Systems
from qdecide.experiments.clustering.simulation_cost import check_simulable, draw_seconds, method_for
from qdecide.experiments.clustering.variants import with_source
from qdecide.experiments.report.comparison import comparison_keys, comparison_table, run_line
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan
from qdecide.experiments.runs.study import Block, Provenance, SharedDrawStudy, checked_shots


@dataclass(frozen=True)
class SurvivalResult:
    """The fidelity of a qubit that the measurement leaves, with the larger cluster's state.

    `measured` and `analytic` are over all trials with unequal clusters. `when_right` is over those
    with a right guess, where theory gives 1.
    """

    measured: Measured
    analytic: float
    when_right: Measured
    provenance: Provenance


def measure_survival(
    systems: int, *, trials: int = 20_000, shots: int | None = None, **options: Unpack[RunOptions]
) -> SurvivalResult:
    """Cluster qubits, then test a qubit from the register set aside against the larger cluster."""
    study = SurvivalStudy(systems=checked_circuit_size(systems, 2)[0], shots=checked_shots(shots))
    return plan(study, trials, **options).run()


class SurvivalStudy(SharedDrawStudy[list[list[Tally]], SurvivalResult]):
    """The true state sets only the final test, which comes after the guess is made."""

    kind: ClassVar[str] = "cluster-survival"

    systems: Systems

    @cached_property
    def measurement(self) -> ClusteringCircuit:
        """The circuit, without the preparation."""
        return survival_circuit(self.systems)

    def adapted(self, device: Device, budget: int) -> Self:
        check_simulable(self.systems, 2, device)
        return self.sharing(budget, draw_seconds(self.measurement, device))

    def simulation_method(self) -> str:
        return method_for(self.measurement)

    def circuits(self) -> list[QuantumCircuit]:
        return [with_source(self.measurement.circuit, self.systems, 2)]

    def draw(self, size: int, rng: np.random.Generator) -> Block:
        draws, shots = self.block_shape(size)
        pairs, labels = draw_source(self.systems, 2, draws, rng)
        larger = (2 * labels.sum(axis=1, keepdims=True) > self.systems).astype(np.int64)
        rows = parameter_rows(
            state=product_state_angles(system_states(pairs, labels)),
            test=-product_state_angles(system_states(pairs, larger)),
        )
        return Block((rows,), shots, {"pairs": pairs, "labels": labels})

    def score(self, block: Block, bits: Sequence[IntArray]) -> list[list[Tally]]:
        labels = block.truths["labels"]
        passed = bits[0] >> self.measurement.circuit.num_clbits - 1 == 0
        unequal = np.broadcast_to(
            2 * labels.sum(axis=1, keepdims=True) != self.systems, passed.shape
        )
        right = is_same_clustering(self.measurement.guesses(bits[0]), labels[:, None])
        tallies = []
        for counted in (unequal, unequal & right):
            trials, passes = counted.sum(axis=1), (counted & passed).sum(axis=1)
            used = trials > 0
            tallies.append(
                [Tally.of(passes[used] / trials[used], trials[used])] if used.any() else []
            )
        return tallies

    def conclude(
        self, scores: Sequence[list[list[Tally]]], provenance: Provenance
    ) -> SurvivalResult:
        overall, right = ([t for block in scores for t in block[figure]] for figure in (0, 1))
        if not right:
            raise InputError("no trial had unequal clusters and a right guess: ask for more trials")
        return SurvivalResult(
            pooled(overall), survivor_fidelity(self.systems), pooled(right), provenance
        )

    def summary(self, result: SurvivalResult) -> dict[str, Any]:
        keys = comparison_keys(result.measured, result.analytic, result.provenance)
        return keys | {
            "when_right": result.when_right.mean,
            "when_right_stderr": result.when_right.stderr,
        }

    def section(self, result: SurvivalResult) -> Section:
        rows = [
            ("any guess", result.measured, result.analytic),
            ("right guess", result.when_right, 1.0),
        ]
        caption = (
            f"Fidelity of a surviving qubit with the larger cluster's state, N = {self.systems}"
        )
        table = comparison_table("survival", caption, rows)
        return Section("What survives", [table, run_line(result.measured, result.provenance)])
