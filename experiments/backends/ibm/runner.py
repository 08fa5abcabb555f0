"""A run on IBM's service, which may be stopped at any point and taken up again.

Every job carries tags, and is looked for by them before it is sent a second time.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from qiskit.providers import BackendV2

from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.ibm import pubs
from qdecide.experiments.backends.ibm.account import Account, run_tag
from qdecide.experiments.backends.ledger import UNSENT, Job, Ledger
from qdecide.experiments.backends.packing import PackedJob
from qdecide.experiments.backends.paid_runner import PaidRunner
from qdecide.experiments.backends.runner import (
    BATCH_SECONDS,
    MAX_JOB_SECONDS,
    Cost,
    Program,
    ServiceError,
)

# Seconds between polls, at first and at most, and how many may fail in a row.
_FIRST_WAIT, _LONGEST_WAIT, _FAILED_POLLS = 0.2, 30.0, 12
# A job that was accepted just before a failure may take this many seconds to be listed.
_LISTING_DELAY = 10.0
# The service takes five jobs a minute. After a refusal the wait doubles, this many times.
_JOBS_A_MINUTE, _BACK_OFFS = 5, 5
# IBM does not say what loading a row takes, so a job's time limit allows plenty.
_SPARE_SECONDS, _SPARE_ROW_SECONDS = 60, 0.01
# Of several jobs for the same shots, the one furthest along is kept.
_RANKS = {"DONE": 0, "RUNNING": 1, "QUEUED": 2, "INITIALIZING": 3, "ERROR": 4, "CANCELLED": 5}
_ENDED = ("DONE", "ERROR", "CANCELLED")


class IbmRunner(PaidRunner):
    """Sends a program's tasks to an IBM device in batches, with the client's Sampler.

    A retired device has no `backend`. Its results are still collected.
    """

    def __init__(
        self, name: str, backend: BackendV2 | None, account: Account, program: Program
    ) -> None:
        circuits = {n: pubs.with_all_bits_in_registers(c) for n, c in program.circuits.items()}
        super().__init__(replace(program, circuits=circuits), backend)
        self._name, self._backend, self._account = name, backend, account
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
                    + ": cap the run with a smaller budget"
                    * cost.is_forecast
                )

    def _cost(self, jobs: Sequence[PackedJob]) -> Cost:
        return replace(super()._cost(jobs), remaining_seconds=self._remaining_seconds())

    def _exchange(self, ledger: Ledger) -> None:
        refusal = None
        try:
            self._send_all(ledger)
        except (InputError, ServiceError) as error:
            # What is already paid for is collected first.
            refusal = error
            if ledger.jobs("sent"):
                logging.getLogger("qdecide").warning("%s. Waiting for the other jobs.", error)
        self._close_batch(ledger)
        pause, failures = _FIRST_WAIT, 0
        while ledger.jobs("sent"):
            time.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_WAIT)
            try:
                self._collect(ledger, "sending", "sent")
                failures = 0
            except ServiceError:
                if (failures := failures + 1) == _FAILED_POLLS:
                    raise
        self._close_batch(ledger)
        if refusal is not None and ledger.jobs(*UNSENT):
            raise refusal

    def _send_all(self, ledger: Ledger) -> None:
        """Send every job that the service does not have, backing off where it is busy."""
        failures = 0
        while unsent := len(ledger.jobs(*UNSENT)):
            if failures or ledger.jobs("sending"):
                time.sleep(_LISTING_DELAY * 2**failures)
            try:
                self._collect(ledger, "sending", "sent")
                if ledger.jobs(*UNSENT):
                    self._send_batch(ledger)
                failures = 0
            except ServiceError as error:
                failures = failures + 1 if len(ledger.jobs(*UNSENT)) == unsent else 1
                # A plain refusal is tried once more, in case its batch had ended.
                if failures > (_BACK_OFFS if error.may_pass else 1):
                    raise

    def _send_batch(self, ledger: Ledger) -> None:
        """Send as many jobs as are sent and run in half a batch's life, and close their batch."""
        from qiskit_ibm_runtime import Batch

        # The account's remaining time does not yet allow for the jobs in the queue.
        self._remaining_seconds.cache_clear()
        self.check(self._cost([job.packed for job in ledger.jobs(*UNSENT, "sent")]))
        self._close_batch(ledger)
        with self._account.errors():
            batch, seconds = Batch(self._backend), 0.0
        try:
            ledger.set_open_batch(batch.session_id)
            for count, job in enumerate(ledger.jobs(*UNSENT)):
                seconds += max(self._seconds(job.packed), 60 / _JOBS_A_MINUTE)
                if count and seconds > MAX_JOB_SECONDS:
                    break
                self._send(ledger, job, batch)
        finally:
            self._close_batch(ledger, batch)

    def _send(self, ledger: Ledger, job: Job, batch: Any) -> None:
        from qiskit_ibm_runtime import Sampler

        content, shots = self._pubs(ledger, job), job.packed.shots
        pubs.validate_angles(self._backend, content)
        spare = _SPARE_SECONDS + _SPARE_ROW_SECONDS * job.packed.rows
        seconds = self._seconds(job.packed)
        options = {
            "environment": {"job_tags": [run_tag(ledger.work.run_id), job.tag]},
            # Only a job of format 1 can be longer than a batch on the Open plan.
            "max_execution_time": int(max(2 * seconds, min(2 * seconds + spare, BATCH_SECONDS))),
        }
        if self._program.twirl:
            options |= pubs.twirling_options(list(self._program.circuits.values()), shots)
        if len(self._sent_at) == _JOBS_A_MINUTE:
            time.sleep(max(0.0, self._sent_at[0] + 61 - time.monotonic()))
        ledger.update(job, state="sending")
        with self._account.errors(), self._account.sending_once():
            sent = Sampler(batch, options=options).run(content, shots=shots)
        self._sent_at.append(time.monotonic())
        self._mark_sent(ledger, job, sent.job_id())

    def _close_batch(self, ledger: Ledger, batch: Any = None) -> None:
        """Close the open batch, also one that a killed process left. Its queued jobs still run."""
        from qiskit_ibm_runtime import Batch

        if (name := ledger.record.open_batch) is None:
            return
        try:
            with self._account.errors():
                (batch or Batch.from_id(name, self._account.service)).close()
        except ServiceError as error:
            if error.may_pass:
                return
        ledger.set_open_batch(None)

    def _collect(self, ledger: Ledger, *states: str) -> None:
        """A job that cannot be looked at raises its error only after the others' turn."""
        if not (jobs := ledger.jobs(*states)):
            return
        listed, failure = self._account.jobs(ledger.work.run_id), None
        for job in jobs:
            try:
                if (remote := self._identify(ledger, job, listed)) is not None:
                    self._fetch(ledger, job, remote)
            except ServiceError as error:
                if error.status == 404:
                    ledger.update(job, state="failed", reason="the service no longer has it")
                else:
                    failure = error
        if failure is not None:
            raise failure

    def _identify(self, ledger: Ledger, job: Job, listed: list[Any]) -> Any:
        """Record which of the service's jobs this is, and return it if it has ended."""
        from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError, RuntimeJobNotFound

        found = {each.job_id(): each for each in listed if job.tag in (each.tags or ())}
        with self._account.errors():
            if job.id is not None and job.id not in found:
                # It is too new to be listed, or deleted, in which case a duplicate may serve.
                try:
                    found[job.id] = self._account.service.job(job.id)
                except RuntimeJobNotFound:
                    if not found:
                        raise
            states = {name: each.status() for name, each in found.items()}
        if not found:
            return None
        kept = min(found, key=lambda name: (_RANKS.get(states[name], 2), name != job.id))
        duplicates = tuple(sorted(found.keys() - {kept}))
        ledger.update(job, state="sent", id=kept, reason="", duplicates=duplicates)
        for name in duplicates:
            if states[name] not in _ENDED:
                # It may have ended since its state was read.
                with self._account.errors(), suppress(RuntimeInvalidStateError):
                    found[name].cancel()
        return found[kept] if states[kept] in _ENDED else None

    def _fetch(self, ledger: Ledger, job: Job, remote: Any) -> None:
        """Store the shots of a job that has ended, or else why it has none."""
        content, shots = self._pubs(ledger, job), []
        try:
            with self._account.errors():
                if remote.status() == "DONE":
                    pairs = zip(content, remote.result() or (), strict=True)
                    shots = [pubs.pub_shots(*pair) for pair in pairs]
                else:
                    reason = str(remote.error_message() or "cancelled")
        except ServiceError as error:
            if error.status is not None:
                raise
            reason = f"its result cannot be read: {error}"
        if shots:
            ledger.keep(job, shots)
        else:
            ledger.update(job, state="failed", reason=self._account.without_token(reason))
