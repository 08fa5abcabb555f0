"""Drawing independent shots of a compiled circuit, at many parameter values, on this machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.errors import InputError, QdecideError
from qdecide.experiments.sampling.device import Device
from qdecide.experiments.sampling.fusion import fused, on_a_line

MAX_STATEVECTOR_QUBITS = 26
MAX_DENSITY_QUBITS = 11
# Wider noisy circuits are simulated shot by shot: gates times amplitudes, for about 20 ms a shot.
MAX_NOISY_SHOT_WORK = 5_000_000
# Aer seeds shot j of experiment k with seed + 2113 k + j, so longer experiments overlap.
_AER_SEED_STRIDE = 2113


class Sampler(Protocol):
    """One compiled circuit on one local backend. It can be pickled, to go to a worker."""

    def sample(
        self, values: Mapping[str, FloatArray], shape: tuple[int, int], rng: np.random.Generator
    ) -> IntArray:
        """Outcomes of shape (rows, shots), for a column of `values` under each parameter's name."""


def local_sampler(
    device: Device, compiled: QuantumCircuit, *, method: str = "statevector", threads: int = 0
) -> Sampler:
    """The sampler for a device that is not IBM's service. `threads=0` uses every core."""
    from qiskit_aer import AerSimulator

    if device.kind == "other":
        if isinstance(device.backend, AerSimulator):
            return AerSampler(compiled, simulator=device.backend)
        return BackendSampler(compiled, device.backend)
    options: dict[str, Any] = {"max_parallel_threads": threads, "max_parallel_experiments": 0}
    limit = MAX_STATEVECTOR_QUBITS if method == "statevector" else compiled.num_qubits
    if device.backend is not None:
        from qdecide.experiments.sampling.noise import with_noise

        noisy = with_noise(compiled, device.backend.target)
        compiled, options["noise_model"] = noisy.circuit, noisy.model
        method = "density_matrix" if compiled.num_qubits <= MAX_DENSITY_QUBITS else "statevector"
        limit = max(MAX_DENSITY_QUBITS, (MAX_NOISY_SHOT_WORK // compiled.size()).bit_length() - 1)
    if compiled.num_qubits > limit:
        raise InputError(
            f"the circuit takes {compiled.num_qubits} qubits, "
            f"and at its length at most {limit} can be simulated on {device.name}"
        )
    if method == "matrix_product_state":
        # Aer's guess at the memory assumes the worst of every gate, and refuses circuits that fit.
        compiled, options["max_memory_mb"] = on_a_line(fused(compiled, 7)), -1
    elif device.backend is None and compiled.num_qubits >= 10:
        compiled, options["fusion_enable"] = fused(compiled, 5), False
    return AerSampler(compiled, options | {"method": method})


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
            result = simulator.run(circuit, shots=shots, seed_simulator=seed, **binding).result()
            if not result.success:
                raise QdecideError(f"Aer failed: {' '.join(result.status.split())}")
            return [experiment.data.counts for experiment in result.results]

        # Binding at run time is much faster, but can crash with control flow or shot branching.
        can_share_a_call = shots <= _AER_SEED_STRIDE and not self.circuit.has_control_flow_op()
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


def _shuffled_shots(histograms: list[dict[str, int]], rng: np.random.Generator) -> IntArray:
    """Counts as shots in a random order. Simulators may return them grouped by outcome."""
    pairs = [sorted((int(key, 16), n) for key, n in counts.items()) for counts in histograms]
    outcomes, repeats = np.array([pair for row in pairs for pair in row], dtype=np.int64).T
    return rng.permuted(np.repeat(outcomes, repeats).reshape(len(histograms), -1), axis=1)
