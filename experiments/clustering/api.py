"""From a user's arguments to a study of clustering, or to trials without circuits."""

from typing import Unpack

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.measurement import checked_circuit_size
from qdecide.estimators.checks import whole_number
from qdecide.estimators.clustering.costs import COSTS, checked_cost
from qdecide.estimators.clustering.distribution import MAX_DISTRIBUTION_SYSTEMS, sample_costs
from qdecide.estimators.clustering.guessing import optimal_guessing
from qdecide.estimators.clustering.source import checked_size
from qdecide.estimators.clustering.success import checked_protocol, clustering_success
from qdecide.estimators.errors import InputError
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.estimators.statistics.seeds import Seed, generator, recorded_seed
from qdecide.experiments.clustering.baselines import BaselineStudy
from qdecide.experiments.clustering.experiment import ClusteringStudy
from qdecide.experiments.clustering.fields import MAX_PREPARED_DIM
from qdecide.experiments.clustering.result import ClusteringResult, with_resolution
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import MAX_BUDGET, Study, equal_parts
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan
from qdecide.experiments.runs.shared_draws import checked_shots

# The baselines decode each shot as one integer.
_MAX_CLBITS = 63


def measure_clustering(
    systems: int,
    dim: int = 2,
    *,
    protocol: str = "quantum",
    cost: str = "error",
    circuit: str = "auto",
    trials: int = 40_000,
    shots: int | None = None,
    **options: Unpack[RunOptions],
) -> ClusteringResult:
    """Measure a protocol's success, or its mean cost, on sampled circuits beside the exact value.

    `clustering_study` describes the first arguments, and `plan` the options.
    """
    study = clustering_study(
        systems, dim, protocol=protocol, cost=cost, circuit=circuit, shots=shots
    )
    return plan(study, trials, **options).run()


def clustering_study(
    systems: int,
    dim: int = 2,
    *,
    protocol: str = "quantum",
    cost: str = "error",
    circuit: str = "auto",
    shots: int | None = None,
) -> Study[ClusteringResult]:
    """The study behind `measure_clustering`, for `plan`.

    `circuit` is `"optimal"`, a short one such as `"short-5"`, or `"auto"`: the optimal one without
    noise, and else the best by the device's calibration. `shots` trials share each draw of the
    states; by default as few as keep the run short.
    """
    protocol, cost, circuit = checked_protocol(protocol), _named_cost(cost), str(circuit).lower()
    systems, dim = checked_size(systems, dim)
    whole_number("dim, for random states on circuits,", dim, most=MAX_PREPARED_DIM)
    shots = checked_shots(shots)
    if protocol == "quantum":
        checked_circuit_size(systems, dim)
        if cost != "error" and circuit not in ("auto", "optimal"):
            raise InputError("the short circuits are for the error cost alone")
        return ClusteringStudy(systems=systems, dim=dim, cost=cost, variant=circuit, shots=shots)
    if (cost, circuit) != ("error", "auto"):
        raise InputError(f"cost and circuit apply to the quantum protocol, not to {protocol}")
    most = _MAX_CLBITS // (qubits_for(dim) + (protocol == "unambiguous"))
    whole_number(f"systems, for {protocol} in dimension {dim},", systems, most=most)
    return BaselineStudy.model_validate(
        {"systems": systems, "dim": dim, "protocol": protocol, "shots": shots}
    )


def clustering_without_circuits(
    systems: int, dim: int = 2, *, cost: str = "error", trials: int = 40_000, seed: Seed = None
) -> ClusteringResult:
    """Trials of the optimal protocol from its exact distribution, for up to 10,000 systems."""
    systems, dim = checked_size(systems, dim, MAX_DISTRIBUTION_SYSTEMS)
    cost, trials = _named_cost(cost), whole_number("trials", trials, most=MAX_BUDGET)
    seed = recorded_seed(seed)
    rng, tallies = generator(seed), []
    for size in equal_parts(trials, 10**6):
        costs = sample_costs(systems, dim, cost, size, rng)
        tallies.append(Tally.of(1 - costs if cost == "error" else costs))
    found, provenance = with_resolution(pooled(tallies)), Provenance("no backend", seed)
    if cost != "error":
        exact = optimal_guessing(systems, dim, cost).expected_cost
    else:
        exact = clustering_success(systems, dim)
    return ClusteringResult(systems, dim, "quantum", cost, None, found, exact, provenance)


def _named_cost(cost: str) -> str:
    if not isinstance(name := checked_cost(cost), str):
        raise InputError(f"a sampled study of random states takes one of {', '.join(COSTS)}")
    return name
