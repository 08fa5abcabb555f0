"""A run on IBM's service, which may be stopped at any point and taken up again.

Every job carries tags, and is looked for by them before it is sent a second time.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from qiskit.providers import BackendV2

from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.device_time import BATCH_SECONDS, MAX_JOB_SECONDS, DeviceTime
from qdecide.experiments.backends.ibm import pubs
from qdecide.experiments.backends.ibm.account import Account, run_tag
from qdecide.experiments.backends.ibm.collecting import attempt_tag, poll
from qdecide.experiments.backends.ledger import Ledger
from qdecide.experiments.backends.packing import Capacity, PackedJob
from qdecide.experiments.backends.paid_jobs import UNSENT, PaidJobs
from qdecide.experiments.backends.paid_runner import PaidRunner, ServiceError
from qdecide.experiments.backends.runner import Cost, Program

# Seconds between polls, at first and at most, and how many may fail in a row.
_FIRST_WAIT, _LONGEST_WAIT, _FAILED_POLLS = 0.2, 30.0, 12
# A job that was accepted just before a failure may take this many seconds to be listed.
_LISTING_DELAY = 10.0
# The service takes five jobs a minute. After a refusal the wait doubles, this many times.
_JOBS_A_MINUTE, _BACK_OFFS = 5, 5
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

    def _look_again(self, jobs: PaidJobs, run_id: str) -> Iterator[None]:
        with suppress(ServiceError):
            yield from poll(self._account, jobs, self._program.circuits, run_id, "failed")

    def _exchange(self, jobs: PaidJobs, run_id: str) -> Iterator[None]:
        look = partial(poll, self._account, jobs, self._program.circuits, run_id)
        self._close_batch(jobs.ledger)
        refusal = None
        try:
            yield from self._send_all(jobs, look, run_id)
        except (InputError, ServiceError) as error:
            # What is already paid for is collected first.
            refusal = error
            if jobs.numbers("sent"):
                logging.getLogger("qdecide").warning("%s. Waiting for the other jobs.", error)
        pause, failures = _FIRST_WAIT, 0
        while jobs.numbers("sent"):
            time.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_WAIT)
            try:
                yield from look("sending", "sent")
                failures = 0
            except ServiceError:
                if (failures := failures + 1) == _FAILED_POLLS:
                    raise
        self._close_batch(jobs.ledger)
        if refusal is not None and jobs.numbers(*UNSENT):
            raise refusal

    def _send_all(
        self, jobs: PaidJobs, look: Callable[..., Iterator[None]], run_id: str
    ) -> Iterator[None]:
        """Send every job that the service does not have, backing off where it is busy."""
        failures = 0
        while unsent := jobs.numbers(*UNSENT):
            if failures or jobs.numbers("sending"):
                time.sleep(_LISTING_DELAY * 2**failures)
            try:
                yield from look("sending", "sent")
                if jobs.numbers(*UNSENT):
                    self._send_batch(jobs, run_id)
                failures = 0
            except ServiceError as error:
                failures = failures + 1 if jobs.numbers(*UNSENT) == unsent else 1
                # A plain refusal is tried once more, in case its batch had ended.
                if failures > (_BACK_OFFS if error.may_pass else 1):
                    raise

    def _send_batch(self, jobs: PaidJobs, run_id: str) -> None:
        """Send the next jobs in a new batch, which is closed whatever happens."""
        from qiskit_ibm_runtime import Batch

        # The account's remaining time does not yet allow for the jobs in the queue.
        self._remaining_seconds.cache_clear()
        self.check(self._cost(jobs.packed(*UNSENT, "sent")))
        self._close_batch(jobs.ledger)
        with self._account.errors():
            batch = Batch(self._backend)
        try:
            jobs.ledger.set_open_batch(batch.session_id)
            for number in self._for_one_batch(jobs, jobs.numbers(*UNSENT)):
                self._send(jobs, number, batch, run_id)
                jobs.report_sent(self._name)
        finally:
            # A closed batch still runs the jobs in its queue.
            with suppress(ServiceError):
                with self._account.errors():
                    batch.close()
                jobs.ledger.set_open_batch(None)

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

        job, circuits = jobs.ledger.jobs[number], self._program.circuits
        content = pubs.make_pubs(jobs.tasks(number), circuits)
        pubs.validate_angles(self._backend, content)
        spare = _SPARE_SECONDS + _SPARE_ROW_SECONDS * job.packed.rows
        seconds = self._time.seconds(job.packed)
        options = {
            "environment": {"job_tags": [run_tag(run_id), attempt_tag(number, job)]},
            # Only a job of format 1 can be longer than a batch on the Open plan.
            "max_execution_time": int(max(2 * seconds, min(2 * seconds + spare, BATCH_SECONDS))),
        }
        if self._program.twirl:
            options |= pubs.twirling_options(list(circuits.values()), job.packed.shots)
        if len(self._sent_at) == _JOBS_A_MINUTE:
            time.sleep(max(0.0, self._sent_at[0] + 61 - time.monotonic()))
        jobs.ledger.update(number, state="sending")
        with self._account.errors():
            sent = Sampler(batch, options=options).run(content, shots=job.packed.shots)
        self._sent_at.append(time.monotonic())
        jobs.ledger.update(number, state="sent", id=sent.job_id())

    def _close_batch(self, ledger: Ledger) -> None:
        """Close any batch that a killed process or a lost connection left open."""
        from qiskit_ibm_runtime import Batch

        if ledger.open_batch is None:
            return
        try:
            with self._account.errors():
                Batch.from_id(ledger.open_batch, self._account.service).close()
        except ServiceError as error:
            if error.may_pass:
                return
        ledger.set_open_batch(None)
