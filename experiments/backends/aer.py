"""Calling Aer: with independent seeds, in few calls, and so that Ctrl-C is never held up.

Aer keeps Python from handling a signal until it returns. So work is cut into calls of about a
second, and a call that cannot be cut that short runs in a process of its own.
"""

import pickle
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field
from functools import reduce
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction, Operation
from qiskit.providers import BackendV2
from qiskit.result import Result

from qdecide.circuits.transforms.channels import GIVEN_STATE, isometry_gate, with_pure_states
from qdecide.circuits.transforms.structure import indices_of, substituted, with_instructions
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.errors import InputError, QdecideError
from qdecide.estimators.progress import report_progress
from qdecide.experiments.backends.samplers import Outcomes, Rows, Sampler, counted_shots

# Aer seeds shot j of experiment k with seed + 2113 k + j, so longer experiments overlap.
_SEED_STRIDE = 2113
_CALL_SECONDS = 0.8
# A process takes most of a second to start, so it is given only longer calls, and gets more work.
_LONGEST_CALL_SECONDS, _PROCESS_SECONDS = 1.6, 20.0
_CHILD = """
import pickle, sys
simulator, circuit, options = pickle.load(sys.stdin.buffer)
pickle.dump(simulator.run(circuit, **options).result(), sys.stdout.buffer)
"""
# A given state of up to this many qubits is made by one matrix, which every method of Aer takes.
_MAX_MATRIX_QUBITS = 6
# Inside Aer no thread can run, so a second process watches. Its input closes when the caller dies.
_WATCHER = """
import os, signal, sys
sys.stdin.read()
os.kill(int(sys.argv[1]), signal.SIGTERM)
"""
_WORK = "Simulating one wide circuit"


@dataclass(frozen=True)
class AerSampler(Sampler):
    """Samples on Aer.

    Attributes:
        row_seconds: The estimated time for each row of parameter values.
        shot_seconds: The estimated further time for each shot.
        is_simulated_once: Whether Aer draws a row's shots from one final state.
        options: The options of each call.
        simulator: A user's own simulator, to use in place of a new one. It runs exactly the shots
            that are asked for, in as few calls as can be, since each must read its noise model.
    """

    row_seconds: float
    shot_seconds: float
    is_simulated_once: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    simulator: BackendV2 | None = None

    def seconds(self, rows: Rows) -> float:
        """Estimate the time of `draw`."""
        return float(len(rows.shots) * self.row_seconds + rows.shots.sum() * self.shot_seconds)

    def draw(self, rows: Rows, rng: np.random.Generator, threads: int) -> Outcomes:
        from qiskit_aer import AerSimulator

        simulator = self.simulator or AerSimulator(
            max_parallel_threads=threads, max_parallel_experiments=0
        )
        pieces = self._pieces(rows)
        outcomes, total, done = self.blank(rows.shots.sum()), self.seconds(pieces), 0.0
        for which in self._calls(pieces.shots):
            own = pieces.take(which)
            drawn = self._call(simulator, own, rng).reshape(len(which), own.shots.max(), -1)
            outcomes[pieces.places(which)] = drawn[np.arange(drawn.shape[1]) < own.shots[:, None]]
            if total > 4 * _CALL_SECONDS:
                report_progress("Simulating", done := done + self.seconds(own), total)
        return outcomes

    @property
    def _budget(self) -> float:
        """The estimated time that one call may take."""
        if self.simulator is not None:
            return _PROCESS_SECONDS
        is_long = self.row_seconds + self.shot_seconds > _LONGEST_CALL_SECONDS
        return _PROCESS_SECONDS if is_long else _CALL_SECONDS

    def _pieces(self, rows: Rows) -> Rows:
        """The rows, with each that has too many shots for one call cut into several."""
        most = max(1, int(self._budget / self.shot_seconds))
        owners = np.repeat(np.arange(len(rows.shots)), -(-rows.shots // most))
        before = most * (np.arange(len(owners)) - np.searchsorted(owners, owners))
        pieces = rows.take(owners)
        return Rows(pieces.parameters, np.minimum(pieces.shots - before, most))

    def _calls(self, shots: IntArray) -> Iterator[IntArray]:
        """The rows of each call. They all get the shots of its longest."""
        # Rows whose shots differ by under a fifth can share a call, if spare shots cost little.
        kinds = np.ceil(4 * np.log2(shots)) if self.is_simulated_once else shots
        for kind in np.unique(kinds):
            alike = np.flatnonzero(kinds == kind)
            most = shots[alike].max()
            # Binding at run time can crash with control flow.
            can_bind = self.circuit.parameters and not self.circuit.has_control_flow_op()
            can_share = can_bind and (self.is_simulated_once or most <= _SEED_STRIDE)
            fitting = int(self._budget / (self.row_seconds + most * self.shot_seconds))
            size = max(1, fitting) if can_share else 1
            yield from np.split(alike, range(size, len(alike), size))

    def _call(self, simulator: BackendV2, rows: Rows, rng: np.random.Generator) -> Outcomes:
        circuit = rows.bind(self.circuit, 0) if len(rows.shots) == 1 else self.circuit
        result = aer_result(
            simulator,
            circuit,
            self.seconds(rows),
            rows.parameters,
            shots=int(rows.shots.max()),
            seed_simulator=int(rng.integers(2**62)),
            # Binding at run time is much faster, but can crash with shot branching.
            runtime_parameter_bind_enable=len(rows.shots) > 1
            and not simulator.options.shot_branching_enable,
            **self.options,
        )
        return counted_shots([each.data.counts for each in result.results], circuit.num_clbits, rng)


def aer_result(
    simulator: BackendV2,
    circuit: QuantumCircuit,
    seconds: float,
    values: Mapping[str, FloatArray],
    **options: Any,
) -> Result:
    """Run a circuit on Aer, which reports most failures only in its result.

    Args:
        simulator: An `AerSimulator`.
        circuit: A circuit of Aer's instructions.
        seconds: The estimated time of the call.
        values: A column under each parameter's name. Without parameters there is one row.
        **options: The options of `AerSimulator.run`.

    Returns:
        Aer's result, which is a success.

    Raises:
        InputError: If Aer refuses the circuit.
        QdecideError: If the simulation fails.
    """
    from qiskit_aer import AerError, AerSimulator

    if circuit.parameters:
        options["parameter_binds"] = [{p: values[p.name].tolist() for p in circuit.parameters}]
    work = None
    # Another process could not import a user's subclass, or a function in a user's noise model.
    if seconds > _LONGEST_CALL_SECONDS and type(simulator) is AerSimulator:
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            work = pickle.dumps((simulator, circuit, options))
    if work is not None:
        result = pickle.loads(run_in_process(_CHILD, work, seconds))
    else:
        try:
            result = simulator.run(circuit, **options).result()
        except AerError as error:
            raise InputError(f"Aer cannot run the circuit: {error.message}") from None
    if not result.success:
        raise QdecideError(f"Aer failed: {' '.join(result.status.split())}")
    return result


def noise_on(model: Any, qubits: set[int]) -> Any:
    """Cut a noise model down to some qubits. Aer takes seconds to read a device's, on every call.

    Args:
        model: Aer's `NoiseModel`.
        qubits: The indices of the qubits that a circuit uses.

    Returns:
        A model that acts on that circuit in the same way.
    """

    def own(errors: dict[tuple[int, ...], Any]) -> dict[tuple[int, ...], Any]:
        return {place: error for place, error in errors.items() if qubits.issuperset(place)}

    # Aer has no public way to list a model's errors, other than the slow one.
    cut = copy(model)
    cut._local_quantum_errors = {
        name: own(each) for name, each in cut._local_quantum_errors.items()
    }
    cut._local_readout_errors = own(cut._local_readout_errors)
    return cut


def with_aer_states(circuit: QuantumCircuit) -> QuantumCircuit:
    """Write given states as instructions that every method of Aer takes.

    Args:
        circuit: Any circuit.

    Returns:
        The circuit, with further qubits if one of the states is mixed.
    """

    def for_aer(instruction: CircuitInstruction) -> Operation | None:
        if instruction.name != GIVEN_STATE:
            return None
        width, vector = len(instruction.qubits), instruction.params[0]
        if width <= _MAX_MATRIX_QUBITS:
            return isometry_gate(vector)
        return Instruction("initialize", width, 0, vector.ravel().tolist(), label="exact")

    if GIVEN_STATE not in circuit.count_ops():
        return circuit
    return substituted(with_pure_states(circuit), for_aer)


def with_initial_statevector(circuit: QuantumCircuit) -> QuantumCircuit:
    """Start a circuit from the product of its given states, so that Aer simulates it only once.

    Args:
        circuit: A circuit from `dilated`, without idle qubits.

    Returns:
        A circuit for Aer's statevector method.
    """
    from qiskit_aer.library import SetStatevector

    states = circuit.get_instructions(GIVEN_STATE)
    if all(len(each.qubits) <= _MAX_MATRIX_QUBITS for each in states):
        return with_aer_states(circuit)
    given = indices_of(circuit, (qubit for each in states for qubit in each.qubits))
    order = [*given, *(index for index in range(circuit.num_qubits) if index not in given)]
    product = reduce(np.kron, [each.params[0].ravel() for each in reversed(states)])
    tensor = np.pad(product, (0, 2 ** len(order) - len(product))).reshape((2,) * len(order))
    start = SetStatevector(tensor.transpose(np.argsort(order[::-1])[::-1]).ravel())
    rest = (each for each in circuit.data if each.name != GIVEN_STATE)
    return with_instructions(circuit, [CircuitInstruction(start, circuit.qubits), *rest])


def run_in_process(code: str, given: bytes, seconds: float) -> bytes:
    """Run Python code in a new process, and report the progress by the clock.

    Args:
        code: The program.
        given: Its standard input.
        seconds: How long it is expected to take.

    Returns:
        Its standard output.

    Raises:
        QdecideError: If it fails or is killed.
    """
    with TemporaryFile() as source, TemporaryFile() as output, TemporaryFile() as errors:
        source.write(given)
        source.seek(0)
        with (
            _python(code, stdin=source, stdout=output, stderr=errors) as child,
            _python(_WATCHER, str(child.pid), stdin=subprocess.PIPE, stderr=subprocess.DEVNULL),
        ):
            start = time.monotonic()
            while child.poll() is None:
                # An estimate that has run out grows, and never claims that the work is done.
                passed = time.monotonic() - start
                report_progress(_WORK, passed, max(seconds, 1.2 * passed))
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.5)
        report_progress(_WORK, 1, 1)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            lines = errors.read().decode(errors="replace").strip().splitlines()
            cause = lines[-1] if lines else "it was killed, perhaps for lack of memory"
            raise QdecideError(f"the simulation failed: {cause}")
        return output.read()


@contextmanager
def _python(*arguments: str, **streams: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen([sys.executable, "-Pc", *arguments], **streams) as process:
        try:
            yield process
        finally:
            process.kill()
            process.wait()
