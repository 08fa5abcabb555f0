"""What all runners share whose shots cost money: no shot is sent twice, and none is lost."""

import shlex
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from itertools import chain
from pathlib import Path

from qdecide.estimators.errors import InputError, QdecideError
from qdecide.experiments.backends.packing import Capacity, PackedJob, pack, whole_tasks
from qdecide.experiments.backends.paid_jobs import UNSENT, PaidJobs
from qdecide.experiments.backends.runner import Cost, Finished, Program, Runner, Work
from qdecide.experiments.backends.tasks import Block

_NAMED_FAILURES = 5


class ServiceError(QdecideError):
    """A service could not be reached, or refused a request.

    Attributes:
        status: The HTTP status of the answer, -1 where none came, and None for any other failure.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        """Whether the service was only busy or out of reach, so that waiting may help."""
        return self.status in (-1, 429) or (self.status or 0) >= 500


class PaidRunner(Runner):
    """Records every job in the run's folder before it is sent. A subclass talks to its service."""

    is_paid = True

    def __init__(self, program: Program) -> None:
        self._program = program

    def cost(self, blocks: Iterable[Block]) -> Cost:
        return self._cost(pack(whole_tasks(enumerate(blocks)), self._capacities()))

    def remaining_cost(
        self, work: Work[object], indices: Sequence[int], *, folder: Path, retry: bool = False
    ) -> Cost:
        jobs = PaidJobs(self._program, work, indices, folder)
        jobs.plan(self._capacities(), retry=retry)
        return self._cost(jobs.packed(*UNSENT))

    def run(
        self,
        work: Work[Finished],
        indices: Sequence[int],
        *,
        run_id: str,
        folder: Path | None,
        executor: Executor | None = None,
        retry: bool = False,
    ) -> Generator[tuple[int, Finished], None, None]:
        if folder is None:
            raise InputError("a run whose shots cost money needs a folder")
        again = f"qdecide resume {shlex.quote(str(folder))}"
        missing = dict.fromkeys(indices)
        try:
            # A failed job is paid for again only after one more look for its result.
            for exchange, resend in ((self._look_again, False), (self._exchange, retry)):
                jobs = PaidJobs(self._program, work, list(missing), folder)
                jobs.plan(self._capacities(), retry=resend)
                jobs.ledger.save()
                # An earlier call may have stopped between fetching a job and storing its blocks.
                for _ in chain([None], exchange(jobs, run_id)):
                    for index, block, shots in jobs.whole_blocks():
                        yield index, work.finish(index, block, shots)
                        del missing[index]
        except ServiceError as error:
            raise ServiceError(f"{error}; nothing is lost: go on with {again}") from None
        if failed := [(number, jobs.ledger.jobs[number]) for number in jobs.numbers("failed")]:
            names = [f"{job.id or f'job {number}'} ({job.reason})" for number, job in failed]
            shown = "; ".join(names[:_NAMED_FAILURES]) + "; ..." * (len(names) > _NAMED_FAILURES)
            raise QdecideError(
                f"{len(failed)} of {len(jobs.ledger.jobs)} jobs gave no result: {shown}. The "
                f"others are kept; send these again with {again} --retry"
            )

    @abstractmethod
    def _capacities(self) -> Mapping[str, Capacity]:
        """What one job may hold of each circuit."""

    @abstractmethod
    def _cost(self, jobs: Sequence[PackedJob]) -> Cost:
        """What these jobs take."""

    @abstractmethod
    def _look_again(self, jobs: PaidJobs, run_id: str) -> Iterator[None]:
        """Collect the results of failed jobs that can be found and read by now."""

    @abstractmethod
    def _exchange(self, jobs: PaidJobs, run_id: str) -> Iterator[None]:
        """Send the planned jobs, and yield whenever one more is done. None is left waiting."""
