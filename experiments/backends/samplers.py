"""Drawing independent shots of a compiled circuit, at many parameter values, on this machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Protocol

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.result import Result

from qdecide.circuits.transforms.structure import measures_last
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.errors import InputError, QdecideError

# Aer seeds shot j of experiment k with seed + 2113 k + j, so longer experiments overlap.
_AER_SEED_STRIDE = 2113


class Sampler(Protocol):
    """One compiled circuit on one local backend. It can be pickled, to go to a worker."""

    def sample(
        self, values: Mapping[str, FloatArray], shape: tuple[int, int], rng: np.random.Generator
    ) -> IntArray:
        """Outcomes of shape (rows, shots), for a column of `values` under each parameter's name."""


@dataclass(frozen=True)
class AerSampler:
    """Samples on Aer, with its own seed for each call."""

    circuit: QuantumCircuit
    options: dict[str, Any] = field(default_factory=dict)
    simulator: BackendV2 | None = None

    def sample(
        self, values: Mapping[str, FloatArray], shape: tuple[int, int], rng: np.random.Generator
    ) -> IntArray:
        """Outcomes of shape (rows, shots), for a column of `values` under each parameter's name."""
        from qiskit_aer import AerSimulator

        rows, shots = shape
        simulator = self.simulator or AerSimulator(**self.options)
        columns = {each: values[each.name].tolist() for each in self.circuit.parameters}

        def run(circuit: QuantumCircuit, **binding: Any) -> list[dict[str, int]]:
            seed = int(rng.integers(2**62))
            result = aer_result(simulator, circuit, shots=shots, seed_simulator=seed, **binding)
            return [experiment.data.counts for experiment in result.results]

        # Binding at run time is much faster, but can crash with control flow or shot branching.
        is_apart = shots <= _AER_SEED_STRIDE or self._is_simulated_once()
        can_share_a_call = is_apart and not self.circuit.has_control_flow_op()
        if columns and rows > 1 and can_share_a_call:
            is_late = not simulator.options.shot_branching_enable
            histograms = run(
                self.circuit, parameter_binds=[columns], runtime_parameter_bind_enable=is_late
            )
        else:
            histograms = []
            for row in range(rows):
                bound = self.circuit.assign_parameters({p: v[row] for p, v in columns.items()})
                histograms += run(bound, runtime_parameter_bind_enable=False)
        return _shuffled_shots(histograms, rng)

    def _is_simulated_once(self) -> bool:
        """Whether Aer draws all shots from one final state, and so takes no seed for each."""
        method = self.options.get("method")
        is_pure = "noise_model" not in self.options and "reset" not in self.circuit.count_ops()
        is_exact = method == "density_matrix" or (method == "statevector" and is_pure)
        return is_exact and measures_last(self.circuit)


@dataclass(frozen=True)
class BackendSampler:
    """Samples through the `run` method of any other backend."""

    circuit: QuantumCircuit
    backend: BackendV2

    def sample(
        self, values: Mapping[str, FloatArray], shape: tuple[int, int], rng: np.random.Generator
    ) -> IntArray:
        """Outcomes of shape (rows, shots), for a column of `values` under each parameter's name."""
        rows, shots = shape
        seeded = hasattr(self.backend.options, "seed_simulator")
        # A simulator may start every circuit of a call from the same seed.
        step = 1 if seeded else self.backend.max_circuits or rows
        histograms = []
        for start in range(0, rows, step):
            circuits = [
                self.circuit.assign_parameters(
                    {each: values[each.name][row] for each in self.circuit.parameters}
                )
                for row in range(start, min(rows, start + step))
            ]
            seed = {"seed_simulator": int(rng.integers(2**31))} if seeded else {}
            result = self.backend.run(circuits, shots=shots, **seed).result()
            histograms += [result.get_counts(i).hex_outcomes() for i in range(len(circuits))]
        return _shuffled_shots(histograms, rng)


@dataclass(frozen=True)
class ProductSampler:
    """Samples the independent parts of a circuit, each of which sets bits of its own."""

    parts: list[Sampler]

    def sample(
        self, values: Mapping[str, FloatArray], shape: tuple[int, int], rng: np.random.Generator
    ) -> IntArray:
        """Outcomes of shape (rows, shots), for a column of `values` under each parameter's name."""
        return reduce(np.bitwise_or, (part.sample(values, shape, rng) for part in self.parts))


def aer_result(simulator: BackendV2, circuits: Any, **options: Any) -> Result:
    """Run one or more circuits on Aer, which reports most failures only in its result."""
    from qiskit_aer import AerError

    try:
        result = simulator.run(circuits, **options).result()
    except AerError as error:
        raise InputError(f"Aer cannot run the circuit: {error.message}") from None
    if not result.success:
        raise QdecideError(f"Aer failed: {' '.join(result.status.split())}")
    return result


def _shuffled_shots(histograms: list[dict[str, int]], rng: np.random.Generator) -> IntArray:
    """Counts as shots in a random order. Simulators may return them grouped by outcome."""
    pairs = [sorted((int(key, 16), n) for key, n in counts.items()) for counts in histograms]
    outcomes, repeats = np.array([pair for row in pairs for pair in row], dtype=np.int64).T
    return rng.permuted(np.repeat(outcomes, repeats).reshape(len(histograms), -1), axis=1)
