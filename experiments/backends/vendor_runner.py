"""Running on any other vendor's device, through the `run` method of its `BackendV2`."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.primitives import BitArray
from qiskit.providers import BackendV2, JobStatus
from qiskit.result import Counts

from qdecide.experiments.backends.device import stated_shot_cap
from qdecide.experiments.backends.ledger import Job, Ledger
from qdecide.experiments.backends.packing import Capacity, PackedJob
from qdecide.experiments.backends.paid_runner import PaidRunner
from qdecide.experiments.backends.runner import Cost, Program, ServiceError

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
        super().__init__(program, None)
        self._backend = backend
        self._retrieve: Any = getattr(backend, "retrieve_job", None)

    def check(self, cost: Cost | None = None) -> None:
        """Accept everything: the circuits fit the target, and no account can be asked."""

    def _capacity(self, name: str, delay: float) -> Capacity:
        rows = self._backend.max_circuits or DEFAULT_MAX_CIRCUITS
        shots = stated_shot_cap(self._backend) or DEFAULT_MAX_SHOTS
        return Capacity(rows, shots, rows * shots, _ROW_COST)

    def _cost(self, jobs: Sequence[PackedJob]) -> Cost:
        return replace(super()._cost(jobs), circuits=sum(job.rows for job in jobs))

    def _exchange(self, ledger: Ledger) -> None:
        for job in ledger.jobs("sending", *["sent"] * (self._retrieve is None)):
            reason = "the run stopped while it was out, and the backend cannot find it again"
            ledger.update(job, state="failed", reason=reason)
        in_hand = {}
        for job in ledger.jobs("planned"):
            in_hand[job.number] = self._send(ledger, job)
            if job.state == "failed":
                # The next would probably be refused, or be lost and paid for all the same.
                break
        for job in ledger.jobs("sent"):
            self._fetch(ledger, job, in_hand.get(job.number))
        if waiting := ledger.jobs("sent"):
            raise ServiceError(f"{self._backend.name} failed ({waiting[0].reason})")

    def _collect(self, ledger: Ledger, *states: str) -> None:
        for job in ledger.jobs(*states):
            if self._retrieve is not None and job.id is not None:
                self._fetch(ledger, job)

    def _send(self, ledger: Ledger, job: Job) -> Any:
        circuits = [
            circuit
            for pub in self._pubs(ledger, job)
            for circuit in pub.parameter_values.bind_all(pub.circuit).flat
        ]
        ledger.update(job, state="sending")
        try:
            remote = self._backend.run(circuits, shots=job.packed.shots)
        except Exception as error:  # Each vendor has its own errors.
            ledger.update(job, state="failed", reason=_one_line(error))
            return None
        self._mark_sent(ledger, job, str(remote.job_id()))
        if self._retrieve is None:
            self._fetch(ledger, job, remote)
        return remote

    def _fetch(self, ledger: Ledger, job: Job, remote: Any = None) -> None:
        rng, result = np.random.default_rng([ledger.work.seed, job.number]), None
        try:
            remote = remote or self._retrieve(job.id)
            result = remote.result() if self._retrieve else _patient_result(remote)
            counts = (Counts(result.get_counts(row)) for row in range(job.packed.rows))
            shots = [
                _as_shots(next(counts).int_outcomes(), pub.shots, pub.circuit.num_clbits, rng)
                for pub in self._pubs(ledger, job)
                for _ in range(pub.size)
            ]
        except Exception as error:  # Each vendor has its own errors.
            is_open = self._retrieve and result is None and _may_yet_finish(remote, error)
            ledger.update(job, state="sent" if is_open else "failed", reason=_one_line(error))
        else:
            ledger.keep(job, shots)


def _patient_result(remote: Any) -> Any:
    for pause in _PAUSES:
        with suppress(OSError):
            return remote.result()
        time.sleep(pause)
    return remote.result()


def _as_shots(
    histogram: Mapping[int, float], shots: int, width: int, rng: np.random.Generator
) -> BitArray:
    """Counts as exactly `shots` shots in a random order. Some vendors round their counts."""
    counts = np.array(list(histogram.values()), dtype=float)
    # Rounding moves each count by less than one, and may drop the rarest outcomes.
    if not counts.any() or abs(counts.sum() - shots) > max(len(counts), 0.01 * shots):
        raise ValueError(f"{counts.sum():.0f} shots came back, and {shots} were asked")
    # Systematic rounding keeps the total, and gives each count its share on average.
    edges = np.cumsum(counts) * shots / counts.sum()
    whole = np.diff(np.floor(np.round(edges, 6) + rng.random()), prepend=0).astype(int)
    outcomes = BitArray.from_samples(histogram, width).array
    return BitArray(rng.permutation(np.repeat(outcomes, whole, axis=0)), width)


def _may_yet_finish(remote: Any, error: Exception) -> bool:
    if remote is None:
        return isinstance(error, OSError)
    try:
        return remote.status() not in (JobStatus.ERROR, JobStatus.CANCELLED)
    except Exception:  # The connection may be lost, so the job is not given up.
        return True


def _one_line(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]
