"""A job on the stand-in: decoding what the client sent, validating it, and running it on Aer."""

import math
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ibm_quantum_schemas.executor.version_2_0 import models
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

MAX_EXECUTIONS = 10_000_000


@dataclass
class Job:
    """`state` overrides what the clock says, and `result` what running the job would give."""

    request: dict
    instance: str
    created: float = -math.inf
    starts: float = 0.0
    ends: float = 0.0
    state: dict | None = None
    result: dict | str | None = None
    is_deleted: bool = False

    @property
    def tags(self):
        return self.request["tags"]

    @cached_property
    def program(self):
        return QUANTUM_PROGRAM_PARAMS_CONVERTERS["v2.0"].decoder(self._parameters)[0]

    @property
    def circuits(self):
        return [item.circuit for item in self.program.items]

    @property
    def shots(self):
        return self.program.shots * sum(math.prod(item.shape) for item in self.program.items)

    @cached_property
    def _parameters(self):
        return models.ParamsModel.model_validate(self.request["params"])

    def is_seen_by(self, instance):
        return self.instance == instance and not self.is_deleted

    def fault(self, configuration, properties):
        """Why the service would fail this job, judged from the device's raw description alone."""
        if self.program.shots > configuration["max_shots"] or self.shots > MAX_EXECUTIONS:
            return "too many shots"
        gates = {(gate["gate"], *gate["qubits"]) for gate in properties["gates"]}
        for item in self.program.items:
            circuits = [item.circuit]
            if "rzz" in item.circuit.count_ops() and item.circuit.parameters:
                rows = item.circuit_arguments.reshape(-1, item.circuit.num_parameters)
                circuits = map(item.circuit.assign_parameters, rows)
            for circuit in circuits:
                if fault := next(_faults(circuit, range(circuit.num_qubits), gates), None):
                    return fault
        return None

    def answer(self, readout, seed):
        """The result depends only on the seed and on the job's place in its run."""
        if self.result is not None:
            return self.result
        rng = np.random.default_rng([seed, zlib.crc32(self.tags[1].split("-try")[0].encode())])
        items = []
        for item in self.program.items:
            if hasattr(item, "samplex"):
                samplex = item.samplex.finalize()
                arrays = broadcast_sample(samplex, item.samplex_arguments, item.shape, rng)
                values = arrays.pop("parameter_values")
            else:
                arrays, values = {}, item.circuit_arguments
            for name, bits in _shots(item.circuit, values, self.program.shots, rng).items():
                arrays[name] = bits ^ (rng.random(bits.shape) < np.where(bits, *readout[::-1]))
            packed = {key: models.CompressedTensorModel.from_numpy(a) for key, a in arrays.items()}
            metadata = models.ItemMetadataModel()
            items.append(models.QuantumProgramResultItemModel(results=packed, metadata=metadata))
        return models.QuantumProgramResultModel(
            data=items,
            metadata=models.MetadataModel(chunk_timing=[]),
            passthrough_data=self._parameters.quantum_program.passthrough_data,
            semantic_role=self._parameters.quantum_program.semantic_role,
        ).model_dump_json()


def _faults(circuit, physical, gates, *, is_branch=False):
    for instruction in circuit.data:
        name = instruction.name
        qubits = [physical[circuit.find_bit(qubit).index] for qubit in instruction.qubits]
        if is_branch and name in ("if_else", "measure", "reset"):
            yield f"{name} inside a branch"
        elif name == "if_else":
            for block in instruction.operation.blocks:
                yield from _faults(block, qubits, gates, is_branch=True)
        elif name not in ("measure", "barrier", "delay") and (name, *qubits) not in gates:
            yield f"the device has no {name} on {qubits}"
        elif name == "rzz" and not 0 <= instruction.params[0] <= np.pi / 2 + 1e-10:
            yield "rzz outside its bounds"


def _shots(circuit, values, shots, rng):
    shape, binds = (), None
    if circuit.parameters:
        shape, columns = values.shape[:-1], values.reshape(-1, values.shape[-1]).T.tolist()
        binds = [dict(zip(circuit.parameters, columns, strict=True))]
    options = {"shots": shots, "seed_simulator": int(rng.integers(2**40))}
    result = AerSimulator().run(circuit, parameter_binds=binds, **options).result()
    rows = []
    for each in result.results:
        outcomes = [int(key, 16) for key in each.data.counts]
        bits = [[outcome >> bit & 1 for bit in range(circuit.num_clbits)] for outcome in outcomes]
        counts = list(each.data.counts.values())
        rows.append(rng.permutation(np.repeat(np.array(bits, dtype=bool), counts, axis=0)))
    bits = np.reshape(rows, (*shape, shots, -1))
    return {
        register.name: bits[..., [circuit.find_bit(bit).index for bit in register]]
        for register in circuit.cregs
    }
