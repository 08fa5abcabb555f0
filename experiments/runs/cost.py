"""How blocks are packed into jobs, and what they cost on a device."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from qiskit import QuantumCircuit

from qdecide.circuits.transforms.structure import two_qubit_gates
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.device import Device
from qdecide.experiments.runs.study import Block

# The service takes 10 million executions a job. Twirling can round a row's shots up by half.
MAX_JOB_EXECUTIONS = 5_000_000
# Bounds the size of a request, whose parameter values travel with it.
MAX_JOB_VALUES = 500_000
# IBM's rule of thumb for its usage: about 2 s a job, and a wait between shots.
_JOB_SECONDS = 2.0
_DEFAULT_REP_DELAY = 250e-6


@dataclass(frozen=True)
class Cost:
    """What a run takes. `device_seconds` is an estimate, and None where there is no device."""

    jobs: int
    shots: int
    two_qubit_gates: tuple[int, ...]
    device_seconds: float | None


def pack_jobs(blocks: Iterable[tuple[int, Block]]) -> list[list[int]]:
    """Group numbered blocks into jobs. All rows of a job must have the same number of shots."""
    jobs: list[list[int]] = []
    filling: dict[int, tuple[list[int], int, int]] = {}
    for index, block in blocks:
        needs = block.executions, sum(rows.size for rows in block.values)
        job, executions, values = filling.get(block.shots, ([], 0, 0))
        if executions + needs[0] > MAX_JOB_EXECUTIONS or values + needs[1] > MAX_JOB_VALUES:
            job, executions, values = [], 0, 0
        if not job:
            jobs.append(job)
        job.append(index)
        filling[block.shots] = job, executions + needs[0], values + needs[1]
    return jobs


def run_cost(device: Device, compiled: Sequence[QuantumCircuit], blocks: Iterable[Block]) -> Cost:
    """Count the jobs and shots of some blocks, and estimate their time on the device."""
    shots = [0] * len(compiled)

    def counted() -> Iterable[Block]:
        for block in blocks:
            if device.kind == "ibm":
                _check_fits(block, device)
            for circuit, rows in enumerate(block.values):
                shots[circuit] += len(rows) * block.shots
            yield block

    jobs = len(pack_jobs(enumerate(counted())))
    seconds = None
    if device.is_calibrated:
        seconds = jobs * _JOB_SECONDS + sum(
            count * _shot_seconds(device, circuit)
            for count, circuit in zip(shots, compiled, strict=True)
        )
    return Cost(jobs, sum(shots), tuple(map(two_qubit_gates, compiled)), seconds)


def _check_fits(block: Block, device: Device) -> None:
    """The client checks neither limit, and the service would refuse the job only in its queue."""
    most = getattr(device.backend, "max_shots", None) or block.shots
    if block.shots > most or block.executions > MAX_JOB_EXECUTIONS:
        raise InputError(
            f"a block of {block.shots:,} shots a circuit, {block.executions:,} in all, is past the "
            f"limits of {device.name}: {most:,} and {MAX_JOB_EXECUTIONS:,}"
        )


def _shot_seconds(device: Device, circuit: QuantumCircuit) -> float:
    wait = getattr(device.backend, "default_rep_delay", None) or _DEFAULT_REP_DELAY
    if circuit.has_control_flow_op():
        return wait
    return float(wait + circuit.estimate_duration(device.target))
