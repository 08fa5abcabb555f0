"""Finding a run's jobs on IBM's service by their tags, and bringing in their shots."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from qiskit import QuantumCircuit

from qdecide.experiments.backends.ibm.account import Account
from qdecide.experiments.backends.ibm.pubs import pub_shots
from qdecide.experiments.backends.paid_jobs import PaidJobs
from qdecide.experiments.backends.paid_runner import ServiceError
from qdecide.experiments.backends.runner import Job

# Of several jobs for the same shots, the one furthest along is kept.
_RANKS = {"DONE": 0, "RUNNING": 1, "QUEUED": 2, "INITIALIZING": 3, "ERROR": 4, "CANCELLED": 5}


def attempt_tag(number: int, job: Job) -> str:
    """The tag that, beside its run's, finds one attempt at a job again."""
    return f"job-{number}-try-{job.attempt}"


def poll(
    account: Account,
    jobs: PaidJobs,
    circuits: Mapping[str, QuantumCircuit],
    run_id: str,
    *states: str,
) -> Iterator[None]:
    """Look once at every job in these states, and yield after each whose shots were stored.

    Raises:
        ServiceError: A job could not be looked at. The others have been.
    """
    if not (numbers := jobs.numbers(*states)):
        return
    listed, failure = account.jobs(run_id), None
    for number in numbers:
        try:
            remote = _identify(account, jobs, number, listed)
            if remote is not None and _collect(account, jobs, number, remote, circuits):
                yield
        except ServiceError as error:
            if error.status == 404:
                jobs.ledger.update(number, state="failed", reason="the service no longer has it")
            else:
                failure = error
    if failure is not None:
        raise failure


def _identify(account: Account, jobs: PaidJobs, number: int, listed: list[Any]) -> Any:
    """Record which of the service's jobs this is, and return it if it has ended."""
    from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError, RuntimeJobNotFound

    job = jobs.ledger.jobs[number]
    found = {
        each.job_id(): each for each in listed if attempt_tag(number, job) in (each.tags or ())
    }
    with account.errors():
        if job.id is not None and job.id not in found:
            # It is either too new to be listed or deleted, in which case a duplicate may serve.
            try:
                found[job.id] = account.service.job(job.id)
            except RuntimeJobNotFound:
                if not found:
                    raise
        states = {name: each.status() for name, each in found.items()}
    if not found:
        return None
    kept = min(found, key=lambda name: (_RANKS.get(states[name], 2), name != job.id))
    duplicates = tuple(sorted(found.keys() - {kept}))
    jobs.ledger.update(number, state="sent", id=kept, reason="", duplicates=duplicates)
    for name in duplicates:
        if states[name] in ("INITIALIZING", "QUEUED", "RUNNING"):
            # It may have ended since its state was read.
            with account.errors(), suppress(RuntimeInvalidStateError):
                found[name].cancel()
    return found[kept] if states[kept] in ("DONE", "ERROR", "CANCELLED") else None


def _collect(
    account: Account,
    jobs: PaidJobs,
    number: int,
    remote: Any,
    circuits: Mapping[str, QuantumCircuit],
) -> bool:
    """Store the shots of a job that has ended, or else why it has none. Return which it was."""
    tasks = jobs.tasks(number)
    try:
        with account.errors():
            if remote.status() == "DONE":
                pairs = zip(tasks, remote.result() or (), strict=True)
                shots = [pub_shots(circuits[task.circuit], task, each) for task, each in pairs]
            else:
                shots, reason = [], str(remote.error_message() or "cancelled")
    except ServiceError as error:
        if error.status is not None:
            raise
        shots, reason = [], f"its result cannot be read: {error}"
    if shots:
        jobs.keep(number, shots)
    else:
        jobs.ledger.update(number, state="failed", reason=account.without_token(reason))
    return bool(shots)
