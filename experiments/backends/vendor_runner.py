"""Running on any other vendor's device, through the `run` method of its `BackendV2`."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from qiskit.primitives import BitArray
from qiskit.providers import BackendV2, JobStatus
from qiskit.result import Counts

from qdecide.circuits.transforms.structure import two_qubit_gates
from qdecide.experiments.backends.device import stated_shot_cap
from qdecide.experiments.backends.packing import Capacity, PackedJob
from qdecide.experiments.backends.paid_jobs import PaidJobs
from qdecide.experiments.backends.paid_runner import PaidRunner, ServiceError
from qdecide.experiments.backends.runner import Cost, Program

# For a backend that states no limits. 2,000 shots is the lowest cap known to us, which is AQT's.
DEFAULT_MAX_SHOTS, DEFAULT_MAX_CIRCUITS = 2000, 300
# Vendors charge for each circuit, so a further job is better than a further circuit.
_ROW_COST = 10.0
# Seconds to wait after each lost connection, for a job that can never be found again.
_PAUSES = (1, 5, 30)


class VendorRunner(PaidRunner):
    """Sends each row as a circuit of its own.

    `BackendV2` has no way to find a job again, but many vendors add `retrieve_job`. With it, all
    jobs are sent at once. Without it they go one by one, so that a crash loses at most one.
    """

    def __init__(self, backend: BackendV2, program: Program) -> None:
        super().__init__(program)
        self._backend, self._retrieve = backend, getattr(backend, "retrieve_job", None)

    def check(self, cost: Cost | None = None) -> None:
        """Accept everything: the circuits fit the target, and no account can be asked."""

    def _capacities(self) -> Mapping[str, Capacity]:
        rows = self._backend.max_circuits or DEFAULT_MAX_CIRCUITS
        shots = stated_shot_cap(self._backend) or DEFAULT_MAX_SHOTS
        return dict.fromkeys(self._program.circuits, Capacity(rows, shots, rows * shots, _ROW_COST))

    def _cost(self, jobs: Sequence[PackedJob]) -> Cost:
        return Cost(
            jobs=len(jobs),
            shots=sum(job.total_shots for job in jobs),
            two_qubit_gates=tuple(map(two_qubit_gates, self._program.circuits.values())),
            device_seconds=None,
            circuits=sum(job.rows for job in jobs),
        )

    def _look_again(self, jobs: PaidJobs, run_id: str) -> Iterator[None]:
        for number in jobs.numbers("failed"):
            if self._retrieve is not None and jobs.ledger.jobs[number].id is not None:
                self._collect(jobs, number, None)
                yield

    def _exchange(self, jobs: PaidJobs, run_id: str) -> Iterator[None]:
        for number in jobs.numbers("sending", *["sent"] * (self._retrieve is None)):
            reason = "the run stopped while it was out, and the backend cannot find it again"
            jobs.ledger.update(number, state="failed", reason=reason)
        sent = {}
        for number in jobs.numbers("planned"):
            if (remote := self._send(jobs, number)) is None:
                break
            jobs.report_sent(self._backend.name)
            if self._retrieve is None:
                self._collect(jobs, number, remote)
                if jobs.ledger.jobs[number].state == "failed":
                    # The next result would probably be lost too, and paid for all the same.
                    return
                yield
            else:
                sent[number] = remote
        for number in jobs.numbers("sent"):
            self._collect(jobs, number, sent.get(number))
            yield
        if waiting := jobs.numbers("sent"):
            raise ServiceError(
                f"{self._backend.name} failed ({jobs.ledger.jobs[waiting[0]].reason})"
            )

    def _send(self, jobs: PaidJobs, number: int) -> Any:
        """The backend's job, or None if it was refused, as the next would probably be."""
        tasks = jobs.tasks(number)
        circuits = [
            self._program.circuits[task.circuit].assign_parameters(
                {name: column[row] for name, column in task.parameters.items()}
            )
            for task in tasks
            for row in range(task.rows)
        ]
        jobs.ledger.update(number, state="sending")
        try:
            remote = self._backend.run(circuits, shots=tasks[0].shots)
        except Exception as error:  # Each vendor has its own errors.
            jobs.ledger.update(number, state="failed", reason=_one_line(error))
            return None
        jobs.ledger.update(number, state="sent", id=str(remote.job_id()))
        return remote

    def _collect(self, jobs: PaidJobs, number: int, remote: Any) -> None:
        job, result = jobs.ledger.jobs[number], None
        rng = np.random.default_rng([number, *jobs.work.stream(job.blocks[0]).bytes(8)])
        try:
            remote = remote or self._retrieve(job.id)  # type: ignore[misc]
            result = remote.result() if self._retrieve else _patient_result(remote)
            shots, row = [], 0
            for task in jobs.tasks(number):
                counts = [
                    Counts(result.get_counts(row + offset)).int_outcomes()
                    for offset in range(task.rows)
                ]
                width = self._program.circuits[task.circuit].num_clbits
                shots.append(_as_shots(counts, task.shots, width, rng))
                row += task.rows
        except Exception as error:  # Each vendor has its own errors.
            is_open = self._retrieve and result is None and _may_yet_finish(remote, error)
            jobs.ledger.update(
                number, state="sent" if is_open else "failed", reason=_one_line(error)
            )
        else:
            jobs.keep(number, shots)


def _patient_result(remote: Any) -> Any:
    for pause in _PAUSES:
        with suppress(OSError):
            return remote.result()
        time.sleep(pause)
    return remote.result()


def _as_shots(
    histograms: Sequence[Mapping[int, float]], shots: int, width: int, rng: np.random.Generator
) -> BitArray:
    """Counts as exactly `shots` shots in a random order. Some vendors round their counts."""
    exact = []
    for histogram in histograms:
        counts = np.array(list(histogram.values()), dtype=float)
        # Rounding moves each count by less than one, and may drop the rarest outcomes.
        if not counts.any() or abs(counts.sum() - shots) > max(len(counts), 0.01 * shots):
            raise ValueError(f"{counts.sum():.0f} shots came back, and {shots} were asked")
        # Systematic rounding keeps the total, and gives each count its share on average.
        edges = np.cumsum(counts) * shots / counts.sum()
        whole = np.diff(np.floor(np.round(edges, 6) + rng.random()), prepend=0).astype(int)
        exact.append(dict(zip(histogram, whole.tolist(), strict=True)))
    grouped = BitArray.from_counts(exact, width).array
    return BitArray(np.array([rng.permutation(row) for row in grouped]), width)


def _may_yet_finish(remote: Any, error: Exception) -> bool:
    if remote is None:
        return isinstance(error, OSError)
    try:
        return remote.status() not in (JobStatus.ERROR, JobStatus.CANCELLED)
    except Exception:  # The connection may be lost, so the job is not given up.
        return True


def _one_line(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]
