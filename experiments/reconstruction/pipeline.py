"""Tomography through a user's own sampler: plain circuits go out, and their results come back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, QuantumRegister
from qiskit.primitives import BitArray, PrimitiveResult
from qiskit.providers import BackendV2
from qiskit.result import Result

from qdecide.circuits.bits import bits_value
from qdecide.circuits.reconstruction.readout import Readout
from qdecide.circuits.transforms.structure import extend, with_values
from qdecide.estimators.checks import flag, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.priors import DEFAULT_PRIOR
from qdecide.estimators.statistics.seeds import Seed, recorded_seed
from qdecide.estimators.text import quoted
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.reconstruction import arguments
from qdecide.experiments.reconstruction.api import tomography_study
from qdecide.experiments.reconstruction.arguments import CircuitLike
from qdecide.experiments.reconstruction.experiment import TomographyExperiment
from qdecide.experiments.reconstruction.request import Source
from qdecide.experiments.reconstruction.schedule import Row, rows_of, tally
from qdecide.experiments.runs.experiment import MAX_BUDGET, History


class TomographyCircuits(list[QuantumCircuit]):
    """A list of bound circuits, each named by its label, which can estimate from their results.

    `tomography_circuits` makes it, and makes the same again from the same arguments.
    """

    def __init__(self, experiment: TomographyExperiment, provenance: Provenance) -> None:
        choices = experiment.drawn(History(1, seed=provenance.seed))
        self._experiment, self._provenance = experiment, provenance
        self._block = block = experiment.block(1, choices, np.random.default_rng(0))
        study, described = experiment.study, block.metadata
        names = [study.readout.measurement(each).label or "povm" for each in described["settings"]]
        if study.is_sweep:
            names = [f"{name} {p}" for name, p in zip(names, described["points"], strict=True)]
        self.labels: list[str] = names + [f"calibration {probe}" for probe in described["probes"]]
        rows = [(task, row) for task in block.tasks for row in range(task.rows)]
        for label, (task, row) in zip(self.labels, rows, strict=True):
            values = {name: float(column[row]) for name, column in task.parameters.items()}
            circuit = with_values(provenance.circuits[task.circuit], values).copy(label)
            circuit.metadata = {"setting": label}
            self.append(circuit)
        self._made = tuple(self)

    def estimate(
        self,
        results: Any,
        *,
        method: str = "bayes",
        prior: str = DEFAULT_PRIOR,
        effective_draws: int | None = None,
    ) -> Any:
        """Estimate the state from the results of these circuits, with any shots for each.

        Args:
            results: A sampler's `PrimitiveResult`, a backend's `Result`, or each circuit's counts
                as a list in order or under the labels.
            method: As in `estimate_state`.
            prior: A name, as in `estimate_state`.
            effective_draws: As in `estimate_state`.

        Returns:
            A `TomographyResult`, or a `TomographySweep` if several states were measured.

        Raises:
            InputError: The results are not those of these circuits, or an option is wrong.
        """
        study = self._experiment.study
        fields = arguments.method_fields(
            {"method": method, "prior": prior, "effective_draws": effective_draws}, study.qubits
        )
        experiment = self._experiment.model_copy(update={"study": study.model_copy(update=fields)})
        rows = (_row(*pair) for pair in zip(self._in_order(results), self._made, strict=True))
        return experiment.conclude([tally(self._block, rows, study)], self._provenance)

    def _in_order(self, results: Any) -> list[Any]:
        """Each label's result. Where results name their circuits, the names decide."""
        names: list[Any] = []
        if isinstance(results, Result):
            names = [(each.header or {}).get("name") for each in results.results]
            found = [results.get_counts(index) for index in range(len(names))]
        elif isinstance(results, PrimitiveResult):
            names = [each.metadata.get("circuit_metadata", {}).get("setting") for each in results]
            found = [each.join_data() for each in results]
        elif isinstance(results, Mapping):
            names, found = list(results), list(results.values())
        elif isinstance(results, list | tuple):
            found = list(results)
        else:
            raise InputError(f"results must be Qiskit's result or counts, not {quoted(results)}")
        if len(found) != len(self.labels):
            raise InputError(
                f"{len(self.labels):,} circuits need as many results, not {len(found):,}"
            )
        if set(names) == set(self.labels):
            return [found[names.index(label)] for label in self.labels]
        if isinstance(results, Mapping) or set(names) & set(self.labels):
            raise InputError(f"there is no result for {quoted(min(set(self.labels) - set(names)))}")
        return found


def _row(result: Any, circuit: QuantumCircuit) -> Row:
    width = circuit.num_clbits
    if isinstance(result, BitArray) and (result.size, result.num_bits) == (1, width):
        return next(rows_of(result))
    if isinstance(result, Mapping):
        times = [whole_number("a count", count, 0, MAX_BUDGET) for count in result.values()]
        values = [bits_value(key, width) for key, n in zip(result, times, strict=True) if n]
        if values:
            bits, _ = next(rows_of(BitArray.from_samples(values, width)))
            return bits, np.array([count for count in times if count], dtype=float)
    raise InputError(f"the result of {circuit.name!r} must be shots or counts of {width} bits")


def tomography_circuits(
    circuit: CircuitLike | Sequence[CircuitLike],
    qubits: Sequence[int] | None = None,
    measurement: str | Povm = "pauli",
    *,
    settings: int | Sequence[str] | None = None,
    postselect: Mapping[int, int] | None = None,
    calibration: bool = False,
    backend: str | BackendV2 | None = None,
    physical_qubits: Sequence[int] | None = None,
    seed: Seed = None,
) -> TomographyCircuits:
    """Hand out the circuits of tomography, to run in your own way.

    Args:
        circuit: As in `tomography`.
        qubits: As in `tomography`.
        measurement: As in `tomography`.
        settings: Pauli labels, or how many to draw at random. By default all.
        postselect: As in `tomography`.
        calibration: Whether to add the circuits that calibrate the measurement. They hold only if
            all circuits meet the same physical qubits, so give a `backend` or fix the layout.
        backend: The backend to compile them for. Nothing is sent to it. Without one, they act on
            the circuit's own qubits, and any ancillas follow those.
        physical_qubits: As in `tomography`. They need a backend.
        seed: Decides a random subset of settings, and the estimate's sampler.

    Returns:
        The circuits, as a list whose `estimate` takes their results.

    Raises:
        InputError: An argument is wrong, or the backend cannot run the circuit.

    Examples:
        >>> from qiskit.primitives import StatevectorSampler
        >>> plus = QuantumCircuit(1)
        >>> _ = plus.h(0)
        >>> circuits = tomography_circuits(plus)
        >>> circuits.labels
        ['X', 'Y', 'Z']
        >>> results = StatevectorSampler().run(circuits, shots=1000).result()
        >>> circuits.estimate(results).fidelity().mean > 0.98
        True
    """
    if isinstance(settings, Mapping):
        raise InputError("settings must be labels here, since your own sampler sets the shots")
    if backend is None and physical_qubits is not None:
        raise InputError("physical_qubits need the backend that has them")
    study = tomography_study(
        circuit,
        qubits,
        measurement,
        settings=settings,
        postselect=postselect,
        physical_qubits=physical_qubits,
    )
    ratios, seed = (1, 1) if flag("calibration", calibration) else None, recorded_seed(seed)
    device = None if backend is None else find_device(backend)
    experiment = TomographyExperiment(
        study=study,
        ratios=ratios,
        is_lean=True,
        pins=study.physical_qubits,
        noise_digest=device.noise_digest if device and ratios else None,
    )
    if device is not None:
        provenance = Provenance(device.name, seed, None, experiment.compile(device))
    else:
        if len({source.origin[: study.qubits] for source in study.sources}) > 1:
            raise InputError("the circuits of a sweep are transpiled to different qubits")
        width = max(max(source.origin) for source in study.sources) + 1
        wholes = [_on_own_qubits(study.readout, source, width) for source in study.sources]
        circuits = experiment.with_variants(wholes, QuantumCircuit.copy)
        provenance = Provenance("your own backend", seed, None, circuits)
    return TomographyCircuits(experiment, provenance)


def _on_own_qubits(readout: Readout, source: Source, width: int) -> QuantumCircuit:
    """The readout's circuit with each qubit at its index in the user's, and ancillas after all."""
    whole, ancillas = readout.circuit(source.preparation), readout.bits - readout.qubits
    circuit = QuantumCircuit(QuantumRegister(width + ancillas, "q"), *whole.cregs)
    own, others = source.origin[: readout.qubits], source.origin[readout.qubits :]
    extend(circuit, whole, [*own, *range(width, width + ancillas), *others], whole.clbits)
    return circuit
