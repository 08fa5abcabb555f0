"""A run on IBM's service, which may be stopped at any point and taken up again.

Every job carries tags, and is looked for by them before it is sent a second time.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from qiskit.providers import BackendV2

from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress
from qdecide.experiments.backends.device_time import MAX_JOB_SECONDS, DeviceTime
from qdecide.experiments.backends.ibm import pubs
from qdecide.experiments.backends.ibm.account import Account, run_tag
from qdecide.experiments.backends.ibm.collecting import attempt_tag, poll
from qdecide.experiments.backends.ledger import Ledger
from qdecide.experiments.backends.packing import Capacity, PackedJob
from qdecide.experiments.backends.paid_jobs import PaidJobs
from qdecide.experiments.backends.paid_runner import PaidRunner, ServiceError
from qdecide.experiments.backends.runner import Cost, Program

# Seconds between polls, at first and at most, and how many may fail in a row.
FIRST_WAIT, LONGEST_WAIT, _FAILED_POLLS = 0.2, 30.0, 12
# A job that was accepted just before a failure may take this many seconds to be listed.
LISTING_DELAY = 10.0
# The service takes five jobs a minute. After a refusal the wait doubles, this many times.
_JOBS_A_MINUTE, _BACK_OFFS = 5, 5
# The life of a batch on the Open plan, which is the shortest.
_BATCH_SECONDS = 600
# IBM does not say what loading a row takes, so a job's time limit allows plenty.
_SPARE_SECONDS, _SPARE_ROW_SECONDS = 60, 0.01


class IbmRunner(PaidRunner):
    """Sends a program's tasks to an IBM device in batches, with the client's Sampler.

    A retired device has no `backend`. Its results are still collected.
    """

    def __init__(
        self, name: str, backend: BackendV2 | None, account: Account, program: Program
    ) -> None:
        circuits = {n: pubs.with_all_bits_in_registers(c) for n, c in program.circuits.items()}
        super().__init__(replace(program, circuits=circuits))
        self._name, self._backend, self._account = name, backend, account
        self._time = DeviceTime(backend, program)
        self._remaining_seconds = cache(account.remaining_seconds)
        self._sent_at: deque[float] = deque(maxlen=_JOBS_A_MINUTE)

    def check(self, cost: Cost | None = None) -> None:
        if cost is None or not cost.jobs:
            return
        if self._backend is None:
            raise InputError(
                f"{self._name} is retired, or no longer open to your account, so no further "
                "job can be sent"
            )
        pubs.validate(self._backend, list(self._program.circuits.values()))
        if cost.remaining_seconds is not None:
            needed, left = cost.device_seconds or 0, cost.remaining_seconds
            if needed > left or left <= 0:
                raise InputError(
                    f"the jobs need about {math.ceil(needed):,} s of device time, and the account "
                    f"has {int(left):,} s left"
                )

    def _capacities(self) -> Mapping[str, Capacity]:
        with self._account.errors():
            return self._time.capacities

    def _cost(self, jobs: Sequence[PackedJob]) -> Cost:
        return replace(self._time.cost(jobs), remaining_seconds=self._remaining_seconds())

    def _exchange(self, jobs: PaidJobs, run_id: str) -> Iterator[None]:
        look = partial(poll, self._account, jobs, self._program.circuits, run_id)
        self._close_old_batch(jobs.ledger)
        refusal = None
        try:
            yield from self._send_all(jobs, look, run_id)
        except (InputError, ServiceError) as error:
            # What is already paid for is collected first.
            refusal = error
            if jobs.numbers("sent"):
                logging.getLogger("qdecide").warning(
                    "%s. Waiting for the jobs that were sent.", error
                )
        pause, failures = FIRST_WAIT, 0
        while jobs.numbers("sent"):
            time.sleep(pause)
            pause = min(1.5 * pause, LONGEST_WAIT)
            try:
                yield from look()
                failures = 0
            except ServiceError:
                if (failures := failures + 1) == _FAILED_POLLS:
                    raise
        if refusal is not None and jobs.numbers("planned", "sending"):
            raise refusal

    def _send_all(self, jobs: PaidJobs, look: Any, run_id: str) -> Iterator[None]:
        """Send every job that the service does not have, backing off where it is busy."""
        total, failures = len(jobs.numbers("planned", "sending")), 0
        while jobs.numbers("planned", "sending"):
            before = len(jobs.numbers("planned", "sending"))
            try:
                yield from look()
                if jobs.numbers("sending"):
                    time.sleep(LISTING_DELAY * 2**failures)
                    yield from look()
                if unsent := jobs.numbers("planned", "sending"):
                    self._remaining_seconds.cache_clear()
                    # The account's time does not yet allow for the jobs in the queue.
                    self.check(self._cost(jobs.packed("planned", "sending", "sent")))
                    with self._batch(jobs.ledger) as batch:
                        for done, number in enumerate(self._for_one_batch(jobs, unsent)):
                            report_progress("sending jobs", total - len(unsent) + done, total)
                            self._send(jobs, number, batch, run_id)
                failures = 0
            except ServiceError as error:
                failures = 1 if len(jobs.numbers("planned", "sending")) < before else failures + 1
                # Any other refusal is tried once more, in case its batch had ended.
                is_busy = error.status in (-1, 429) or (error.status or 0) >= 500
                if failures > (_BACK_OFFS if is_busy else 1):
                    raise
                if not jobs.numbers("sending"):
                    time.sleep(LISTING_DELAY * 2**failures)

    def _for_one_batch(self, jobs: PaidJobs, unsent: list[int]) -> list[int]:
        """The first jobs, as many as are sent and run in half a batch's life."""
        seconds = 0.0
        for count, number in enumerate(unsent):
            seconds += max(self._time.seconds(jobs.ledger.jobs[number].packed), 60 / _JOBS_A_MINUTE)
            if count and seconds > MAX_JOB_SECONDS:
                return unsent[:count]
        return unsent

    def _send(self, jobs: PaidJobs, number: int, batch: Any, run_id: str) -> None:
        from qiskit_ibm_runtime import Sampler

        job, tasks = jobs.ledger.jobs[number], jobs.tasks(number)
        content = pubs.make_pubs(tasks, self._program.circuits)
        pubs.validate_angles(self._backend, content)
        spare = _SPARE_SECONDS + _SPARE_ROW_SECONDS * job.packed.rows
        seconds = self._time.seconds(job.packed)
        options = {
            "environment": {"job_tags": [run_tag(run_id), attempt_tag(number, job)]},
            # Only a job of format 1 can be longer than a batch on the Open plan.
            "max_execution_time": int(max(2 * seconds, min(2 * seconds + spare, _BATCH_SECONDS))),
        }
        if self._program.twirl:
            circuits = [self._program.circuits[name] for name in {task.circuit for task in tasks}]
            options |= pubs.twirling_options(circuits, job.packed.shots)
        if len(self._sent_at) == _JOBS_A_MINUTE:
            time.sleep(max(0.0, self._sent_at[0] + 61 - time.monotonic()))
        jobs.ledger.update(number, state="sending")
        with self._account.errors():
            sent = Sampler(batch, options=options).run(content, shots=job.packed.shots)
        self._sent_at.append(time.monotonic())
        jobs.ledger.update(number, state="sent", id=sent.job_id())

    @contextmanager
    def _batch(self, ledger: Ledger) -> Iterator[Any]:
        """A new batch, which is closed whatever happens. Its queued jobs still run."""
        from qiskit_ibm_runtime import Batch

        self._close_old_batch(ledger)
        with self._account.errors():
            batch = Batch(self._backend)
        try:
            ledger.set_open_batch(batch.session_id)
            yield batch
        finally:
            with suppress(ServiceError):
                with self._account.errors():
                    batch.close()
                ledger.set_open_batch(None)

    def _close_old_batch(self, ledger: Ledger) -> None:
        """Close the batch that a killed process or a lost connection left open."""
        from qiskit_ibm_runtime import Batch

        if ledger.open_batch is not None:
            # One that cannot be closed has ended, or will at the end of its life.
            with suppress(ServiceError), self._account.errors():
                Batch.from_id(ledger.open_batch, self._account.service).close()
            ledger.set_open_batch(None)
