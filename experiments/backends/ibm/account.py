"""The user's account on IBM's service: signing in, the time that is left, and a run's jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from qiskit.providers import BackendV2
from qiskit.providers.exceptions import QiskitBackendNotFoundError

from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.runner import ServiceError


@dataclass(frozen=True)
class Account:
    """One instance of an account. An instance has its own devices, time and jobs.

    Attributes:
        service: The client's `QiskitRuntimeService`.
        instance: The instance's name on IBM Cloud. With None, the client chooses by the device.
    """

    service: Any
    instance: str | None

    @classmethod
    def of(cls, backend: BackendV2) -> "Account":
        """The instance that pays for an `IBMBackend`, which the client offers in no public way."""
        return cls(backend.service, backend._instance)

    @classmethod
    def saved(cls, device: str, instance: str | None = None) -> "Account":
        """Sign in with the account that the user saved with Qiskit, in order to use a device."""
        from qiskit_ibm_runtime import IBMInputValueError, QiskitRuntimeService
        from qiskit_ibm_runtime.accounts import AccountNotFoundError

        try:
            return cls(QiskitRuntimeService(instance=instance), instance)
        except AccountNotFoundError:
            raise InputError(
                f"{device} needs a saved IBM account: in Python, call "
                "qiskit_ibm_runtime.QiskitRuntimeService.save_account(token=..., instance=...)"
            ) from None
        except Exception as error:  # Its text may quote the token, or wrongly blame it.
            if instance and isinstance(error, IBMInputValueError):
                raise InputError(
                    f"the run began on the instance {instance}, which the saved account cannot use"
                ) from None
            raise ServiceError(
                f"could not sign in to IBM Quantum ({type(error).__name__}): "
                "check the connection, then the saved account"
            ) from None

    def backend(self, name: str, *, all_gates: bool = False) -> BackendV2 | None:
        """A device, or None if the account has none of this name.

        With `all_gates`, its target holds the fractional gates beside the usual ones.
        """
        with self.errors():
            try:
                found = self.service.backend(
                    name, use_fractional_gates=None if all_gates else False
                )
            except QiskitBackendNotFoundError:
                return None
            # The client would fetch these on their first use, where a failure gives a traceback.
            found.properties()
        return found

    def remaining_seconds(self) -> float | None:
        """The device time that the instance has left, or None if it has no limit."""
        with self.errors():
            if self.instance not in (None, self.service.active_instance()):
                # The client gives the usage of the instance that it last spoke to.
                self.service.jobs(instance=self.instance, limit=1)
            usage = self.service.usage()
        return 0.0 if usage.get("usage_limit_reached") else usage.get("usage_remaining_seconds")

    def jobs(self, run_id: str) -> list[Any]:
        """All the service's jobs that belong to a run. Without a limit of None it lists ten."""
        with self.errors():
            tags = [run_tag(run_id)]
            return list(self.service.jobs(job_tags=tags, instance=self.instance, limit=None))

    @contextmanager
    def sending_once(self) -> Iterator[None]:
        """Keep the client from repeating a request, which can make a second job to pay for."""
        from requests.adapters import HTTPAdapter

        # The client offers its session in no public way. A longer prefix takes precedence.
        session = self.service._get_api_client(self.instance)._session
        session.mount(prefix := f"{session.base_url}/jobs", HTTPAdapter(max_retries=0))
        try:
            yield
        finally:
            session.adapters.pop(prefix).close()

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turn whatever the client raises into a `ServiceError` of one line, without the token."""
        try:
            yield
        except Exception as error:
            reason = self.without_token(f"{type(error).__name__}: {error}")
            raise ServiceError(f"IBM's service failed ({reason})", _status(error)) from None

    def without_token(self, text: str) -> str:
        """A message from the service or its client, fit to be shown and stored."""
        token = (self.service.active_account() or {}).get("token")
        return " ".join((text.replace(token, "***") if token else text).split())[:300]


def run_tag(run_id: str) -> str:
    """The tag that all jobs of a run carry."""
    return f"qdecide-{run_id[:16]}"


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind an error, which the client wraps in errors that do not carry it."""
    while error is not None and not hasattr(error, "status_code"):
        error = error.__context__
    return getattr(error, "status_code", None)
