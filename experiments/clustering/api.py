"""From a user's arguments to a study of clustering, or to trials without circuits."""

from typing import Unpack

from qdecide.circuits.clustering.measurement import checked_circuit_size
from qdecide.circuits.schur.transform import MAX_QUBITS
from qdecide.estimators.checks import one_of, whole_number
from qdecide.estimators.clustering.costs import COSTS, checked_cost
from qdecide.estimators.clustering.distribution import MAX_DISTRIBUTION_SYSTEMS, sample_costs
from qdecide.estimators.clustering.guessing import optimal_guessing
from qdecide.estimators.clustering.source import checked_size
from qdecide.estimators.clustering.strata import with_resolution
from qdecide.estimators.clustering.success import (
    checked_protocol,
    checked_source,
    clustering_success,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.estimators.statistics.seeds import Seed, generator, recorded_seed
from qdecide.experiments.clustering.experiment import BaselineStudy, ClusteringStudy
from qdecide.experiments.clustering.limits import MAX_PREPARED_DIM
from qdecide.experiments.clustering.result import ClusteringResult
from qdecide.experiments.clustering.variants import AUTO, OPTIMAL, variant_names
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import MAX_BUDGET, Study, equal_parts
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan
from qdecide.experiments.runs.shared_draws import checked_shots


def measure_clustering(
    systems: int,
    dim: int = 2,
    *,
    protocol: str = "quantum",
    cost: str = "error",
    circuit: str = "auto",
    kinds: int = 2,
    radius: float = 1,
    trials: int = 40_000,
    shots: int | None = None,
    **options: Unpack[RunOptions],
) -> ClusteringResult:
    """Sample a protocol's circuits on random systems, and set the result beside the exact one.

    Args:
        systems: The number of systems.
        dim: The dimension of each, at most 256.
        protocol: A protocol of `clustering_success`.
        cost: `"error"` for the success, or else `"hamming"`, `"trace"` or `"infidelity"`.
        circuit: The quantum circuit, as `clustering_study` describes it.
        kinds: The number of unknown states.
        radius: The Bloch radius of two mixed states of a qubit.
        trials: The number of guesses.
        shots: The trials that share each draw of the states. By default they keep the run short.
        **options: The backend, seed, folder, executor and progress, as `RunOptions` describes.

    Returns:
        The success or the mean cost, with its standard error and its exact value.

    Raises:
        InputError: If an argument is wrong, or the backend cannot run the circuit.

    Examples:
        >>> result = measure_clustering(3, trials=2000, shots=10, seed=1)
        >>> round(result.analytic, 4), abs(result.distance) < 4
        (0.4167, True)
    """
    study = clustering_study(
        systems,
        dim,
        protocol=protocol,
        cost=cost,
        circuit=circuit,
        kinds=kinds,
        radius=radius,
        shots=shots,
    )
    return plan(study, trials, **options).run()


def clustering_study(
    systems: int,
    dim: int = 2,
    *,
    protocol: str = "quantum",
    cost: str = "error",
    circuit: str = "auto",
    kinds: int = 2,
    radius: float = 1,
    shots: int | None = None,
) -> Study[ClusteringResult]:
    """Make the study behind `measure_clustering`, for `plan`.

    Args:
        systems: The number of systems.
        dim: The dimension of each, at most 256.
        protocol: A protocol of `clustering_success`. The next four arguments are for `"quantum"`.
        cost: `"error"`, `"hamming"`, `"trace"` or `"infidelity"`.
        circuit: `"optimal"`; a short circuit such as `"short-5"`; blocks such as `"blocks-3+2"`, or
            `"blocks"` for the best ones; or `"auto"`, which is the optimal circuit without noise,
            and else the best by the errors that the device reports.
        kinds: The number of unknown states.
        radius: The Bloch radius of two mixed states of a qubit.
        shots: The trials that share each draw of the states. By default they keep the run short.

    Returns:
        The study.

    Raises:
        InputError: If an argument is wrong, or does not go with the others.

    Examples:
        >>> clustering_study(6, dim=16).expectation()
        'optimum 0.3348, classical 0.0508'
    """
    protocol, cost, shots = checked_protocol(protocol), _named_cost(cost), checked_shots(shots)
    systems, dim = checked_size(systems, dim)
    whole_number("systems, on circuits,", systems, most=MAX_QUBITS)
    whole_number("dim, for random states on circuits,", dim, most=MAX_PREPARED_DIM)
    circuit = one_of("circuit", circuit, variant_names(systems, dim))
    kinds, radius = checked_source(dim, kinds, radius)
    if protocol != "quantum":
        if (cost, circuit, kinds, radius) != ("error", AUTO, 2, 1):
            raise InputError(
                f"cost, circuit, kinds and radius apply to the quantum protocol, not to {protocol}"
            )
        return BaselineStudy.model_validate(
            {"systems": systems, "dim": dim, "protocol": protocol, "shots": shots}
        )
    if cost != "error" and (kinds, radius) != (2, 1):
        raise InputError(f"the {cost} cost is for two pure states, without kinds or radius")
    if circuit not in (AUTO, OPTIMAL) and (cost, kinds, radius) != ("error", 2, 1):
        raise InputError(f"the circuit {circuit} is for the error cost and two pure states alone")
    checked_circuit_size(systems, dim, kinds)
    return ClusteringStudy(
        systems=systems,
        dim=dim,
        cost=cost,
        variant=circuit,
        shots=shots,
        kinds=kinds,
        radius=radius,
    )


def clustering_without_circuits(
    systems: int, dim: int = 2, *, cost: str = "error", trials: int = 40_000, seed: Seed = None
) -> ClusteringResult:
    """Draw trials of the optimal protocol from its exact distribution. No circuit is run.

    Args:
        systems: The number of systems: at most 10,000, or 64 under another cost than the error.
        dim: The dimension of each.
        cost: `"error"` for the success, or else `"hamming"`, `"trace"` or `"infidelity"`.
        trials: The number of guesses.
        seed: An integer or a generator that decides the draws.

    Returns:
        The success or the mean cost, with its standard error and its exact value.

    Raises:
        InputError: If an argument is wrong.

    Examples:
        >>> clustering_without_circuits(100, trials=1000).circuit is None
        True
    """
    systems, dim = checked_size(systems, dim, MAX_DISTRIBUTION_SYSTEMS)
    cost, trials = _named_cost(cost), whole_number("trials", trials, most=MAX_BUDGET)
    seed = recorded_seed(seed)
    rng, tallies = generator(seed), []
    for done, size in enumerate(parts := equal_parts(trials, 10**6), 1):
        costs = sample_costs(systems, dim, cost, size, rng)
        tallies.append(Tally.of(1 - costs if cost == "error" else costs))
        report_progress("Drawing trials", done, len(parts))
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
