"""A run on IBM's service, which may be stopped at any point and taken up again.

Every job carries tags and is looked for by them before anything is sent, so none is sent twice. A
block's bits are stored once, so none is counted twice.
"""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qdecide.estimators.errors import QdecideError
from qdecide.experiments.backends.ibm.ledger import Job, job_tags, read_jobs, run_tag, write_jobs
from qdecide.experiments.backends.ibm.service import (
    ServiceError,
    circuit_pubs,
    pub_outcomes,
    sampler_options,
    service_errors,
    without_token,
)
from qdecide.experiments.runs.blocks import BlockStore
from qdecide.experiments.runs.cost import pack_jobs
from qdecide.experiments.runs.folder import RunFolder

# Seconds between polls, at first and at most.
FIRST_WAIT, LONGEST_WAIT = 0.2, 30.0
# A job that was accepted just before a crash may take a moment to be listed.
LISTING_DELAY = 10.0
_FAILED_POLLS = 6
# Of several jobs for the same blocks, the one furthest along is kept.
_PREFERENCE = ("DONE", "RUNNING", "QUEUED", "INITIALIZING", "ERROR", "CANCELLED")


class RemoteRun:
    """Sends and collects the jobs of a locked folder whose blocks are all drawn."""

    def __init__(
        self,
        folder: RunFolder,
        store: BlockStore,
        backend: BackendV2,
        compiled: list[QuantumCircuit],
        progress: Callable[[int, int], None],
    ) -> None:
        self.folder, self.store, self.backend = folder, store, backend
        self.compiled, self.progress = compiled, progress
        self.manifest, self.jobs = folder.manifest(), read_jobs(folder)

    def finish(self, *, retry: bool) -> None:
        """Bring in every block. Failed jobs are sent again only with `retry`."""
        again = f"qdecide resume {shlex.quote(str(self.folder.path))}"
        self._plan(retry)
        try:
            self._send()
            self._wait()
        except ServiceError as error:
            raise ServiceError(f"{error}; nothing is lost: go on with {again}") from None
        if failed := [job for job in self.jobs if job.state == "failed"]:
            names = "; ".join(f"{job.id} ({job.reason})" for job in failed)
            raise QdecideError(
                f"{len(failed)} of {len(self.jobs)} jobs gave no result: {names}. The others are "
                f"kept; send these again with {again} --retry"
            )

    def _plan(self, retry: bool) -> None:
        for number, job in enumerate(self.jobs):
            if retry and job.state == "failed":
                self.jobs[number] = Job(blocks=job.blocks, attempt=job.attempt + 1)
        taken = {index for job in self.jobs for index in job.blocks}
        fresh = (index for index in range(len(self.manifest.block_sizes)) if index not in taken)
        packed = pack_jobs((index, self.store.read_block(index)) for index in fresh)
        self.jobs += [Job(blocks=blocks) for blocks in packed]
        write_jobs(self.folder, self.jobs)

    def _send(self) -> None:
        from qiskit_ibm_runtime import Batch, Sampler

        self._poll()
        if any(job.state == "sending" for job in self.jobs):
            time.sleep(LISTING_DELAY)
            self._poll()
        unsent = [n for n, job in enumerate(self.jobs) if job.state in ("planned", "sending")]
        if not unsent:
            return
        with service_errors(self.backend):
            batch = Batch(self.backend)
        for number in unsent:
            job = self.jobs[number]
            shots, pubs = self._pubs(job)
            options = sampler_options(self.compiled, job_tags(self.manifest.id, number, job))
            self._record(number, state="sending")
            with service_errors(self.backend):
                sent = Sampler(batch, options=options).run(
                    [p for own in pubs for p in own], shots=shots
                )
            self._record(number, state="sent", id=sent.job_id())
        with service_errors(self.backend):
            batch.close()

    def _wait(self) -> None:
        pause, failures = FIRST_WAIT, 0
        while any(job.state == "sent" for job in self.jobs):
            time.sleep(pause)
            pause = min(1.5 * pause, LONGEST_WAIT)
            try:
                self._poll()
                failures = 0
            except ServiceError:
                if (failures := failures + 1) == _FAILED_POLLS:
                    raise

    def _poll(self) -> None:
        """Find each open job by its tags, cancel its queued duplicates, and store its result."""
        listed = listed_jobs(self.backend, self.manifest.id)
        for number, job in enumerate(self.jobs):
            if job.state in ("done", "failed"):
                continue
            tag = job_tags(self.manifest.id, number, job)[1]
            found = {each.job_id(): each for each in listed if tag in (each.tags or ())}
            with service_errors(self.backend):
                if job.id is not None and job.id not in found:
                    found[job.id] = self.backend.service.job(job.id)
                states = {name: each.status() for name, each in found.items()}
            if found:
                kept = min(found, key=lambda name: (_rank(states[name]), name != job.id))
                self._record(
                    number, state="sent", id=kept, duplicates=tuple(sorted(found.keys() - {kept}))
                )
                for name in self.jobs[number].duplicates:
                    if states[name] in ("QUEUED", "INITIALIZING"):
                        self._cancel(found[name])
                self._collect(number, found[kept], states[kept])
        done = sum(len(job.blocks) for job in self.jobs if job.state == "done")
        self.progress(done, len(self.manifest.block_sizes))

    def _cancel(self, remote: Any) -> None:
        from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError

        # It may have started or ended since its state was read.
        with service_errors(self.backend), suppress(RuntimeInvalidStateError):
            remote.cancel()

    def _collect(self, number: int, remote: Any, state: str) -> None:
        if state == "DONE":
            with service_errors(self.backend):
                results = iter(list(remote.result()))
            self._keep(self.jobs[number], results)
            self._record(number, state="done")
        elif state in ("ERROR", "CANCELLED"):
            with service_errors(self.backend):
                message = "cancelled" if state == "CANCELLED" else remote.error_message()
            self._record(number, state="failed", reason=without_token(str(message), self.backend))

    def _pubs(self, job: Job) -> tuple[int, list[list[Any]]]:
        """A job's shots, and each circuit's pubs for all its blocks together."""
        blocks = [self.store.read_block(index) for index in job.blocks]
        return blocks[0].shots, [
            circuit_pubs(circuit, names, np.vstack([block.values[i] for block in blocks]))
            for i, (circuit, names) in enumerate(
                zip(self.compiled, self.manifest.parameters, strict=True)
            )
        ]

    def _keep(self, job: Job, results: Iterator[Any]) -> None:
        shots, pubs = self._pubs(job)
        none = np.zeros((0, shots), dtype=np.int64)
        outcomes = [
            np.vstack([none, *(pub_outcomes(circuit, next(results), shots) for _ in own)])
            for circuit, own in zip(self.compiled, pubs, strict=True)
        ]
        starts = np.zeros(len(outcomes), dtype=int)
        for index in job.blocks:
            ends = starts + [len(rows) for rows in self.store.read_block(index).values]
            if not self.store.has("bits", index):
                spans = zip(outcomes, starts, ends, strict=True)
                self.store.write_bits(index, [rows[start:end] for rows, start, end in spans])
            starts = ends

    def _record(self, number: int, **changes: Any) -> None:
        changed = self.jobs[number].model_copy(update=changes)
        if changed != self.jobs[number]:
            self.jobs[number] = changed
            write_jobs(self.folder, self.jobs)


def listed_jobs(backend: BackendV2, run_id: str) -> list[Any]:
    """All the service's jobs that belong to a run. Without a limit of None it lists ten."""
    with service_errors(backend):
        return list(backend.service.jobs(job_tags=[run_tag(run_id)], limit=None))


def _rank(state: str) -> int:
    return _PREFERENCE.index(state) if state in _PREFERENCE else _PREFERENCE.index("QUEUED")
