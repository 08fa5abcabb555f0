"""What all runners share whose shots cost money: no shot is sent twice, and none is lost."""

import shlex
from abc import abstractmethod
from contextlib import suppress
from itertools import groupby

import numpy as np
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.providers import BackendV2

from qdecide.circuits.transforms.structure import with_values
from qdecide.estimators.errors import QdecideError
from qdecide.estimators.progress import report_progress
from qdecide.experiments.backends.ledger import UNSENT, Job, Ledger
from qdecide.experiments.backends.runner import Cost, Runner, ServiceError, Work
from qdecide.experiments.backends.scheduling import aligned_delays

_NAMED_FAILURES = 5


class PaidRunner(Runner):
    """Records every job in the run's folder before it is sent. A subclass talks to its service."""

    _backend: BackendV2

    def remaining_cost(self, work: Work) -> Cost:
        ledger = Ledger(work, self._program.circuits, self._pack)
        return self._cost([job.packed for job in ledger.jobs(*UNSENT, *["failed"] * work.retry)])

    def run(self, work: Work) -> None:
        ledger = Ledger(work, self._program.circuits, self._pack)
        ledger.save()
        again = f"qdecide resume {shlex.quote(str(work.folder))}"
        # An earlier call may have stopped between fetching a job and storing its blocks.
        ledger.deliver()
        # A failed job is paid for again only after one more look for its result.
        with suppress(ServiceError):
            self._collect(ledger, "failed")
        for job in ledger.jobs("failed") if work.retry else ():
            ledger.update(
                job, attempt=job.attempt + 1, state="planned", id=None, reason="", duplicates=()
            )
        try:
            self._exchange(ledger)
        except ServiceError as error:
            raise ServiceError(f"{error}; nothing is lost: go on with {again}") from None
        ledger.deliver()
        if failed := ledger.jobs("failed"):
            names = [f"{job.id or f'job {job.number}'} ({job.reason})" for job in failed]
            shown = "; ".join(names[:_NAMED_FAILURES]) + "; ..." * (len(names) > _NAMED_FAILURES)
            raise QdecideError(
                f"{len(failed)} of {len(ledger.record.jobs)} jobs gave no result: {shown}. The "
                f"others are kept; send these again with {again} --retry"
            )

    @abstractmethod
    def _exchange(self, ledger: Ledger) -> None:
        """Send the planned jobs, and wait until each job is done or has failed."""

    @abstractmethod
    def _collect(self, ledger: Ledger, *states: str) -> None:
        """Look once for the result of each job in these states."""

    def _pubs(self, ledger: Ledger, job: Job) -> list[SamplerPub]:
        """The circuits of a job with their rows. A row is repeated until it has its shots."""
        (shots, pieces), pubs = job.packed, []
        for name, group in groupby(pieces, key=lambda piece: piece.circuit):
            circuit = self._program.circuits[name]
            rows = np.vstack([np.repeat(ledger.values(p), p.shots // shots, axis=0) for p in group])
            if not self._travels_whole(name):
                pubs.append((circuit, rows))
                continue
            names = [parameter.name for parameter in circuit.parameters]
            for row in rows:
                bound = (
                    with_values(circuit, dict(zip(names, row, strict=True))) if names else circuit
                )
                # A retired device has no target, and its pubs serve only to read their results.
                if names and self._backend is not None:
                    bound = aligned_delays(bound, self._backend.target)
                pubs.append((bound, row[:0]))
        return [SamplerPub.coerce(pub, shots) for pub in pubs]

    def _mark_sent(self, ledger: Ledger, job: Job, name: str) -> None:
        ledger.update(job, state="sent", id=name)
        total, unsent = len(ledger.record.jobs), len(ledger.jobs(*UNSENT))
        report_progress(f"Sending jobs to {self._backend.name}", total - unsent, total)
