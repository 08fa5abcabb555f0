"""Backends by name or as objects, sorted by how they are sampled."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any, Literal, TypeAlias

from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import Target

from qdecide.estimators.errors import InputError
from qdecide.estimators.schema import Record
from qdecide.experiments.backends.ibm.account import Account

# ideal: Aer without noise. fake: Aer under the noise that a device's calibration describes.
# ibm: IBM's service. other: whatever the backend's own `run` does.
DeviceKind: TypeAlias = Literal["ideal", "fake", "ibm", "other"]


class DeviceRecord(Record):
    """What a run's folder keeps of its device, so that the run goes on where it began.

    Attributes:
        name: The backend's name.
        kind: How the backend is sampled.
        noise_digest: A hash of a simulator's noise.
        instance: The instance of the IBM account that pays for the run.
    """

    name: str
    kind: DeviceKind
    noise_digest: str | None = None
    instance: str | None = None


@dataclass(frozen=True)
class Device:
    """A backend and what it can do. `find_device` makes one.

    Attributes:
        name: The backend's name.
        kind: How it is sampled. Code outside this package asks the properties instead.
        backend: Qiskit's object, which is None for the ideal simulator and for a retired device.
        account: The instance of the IBM account through which the device is reached.
    """

    name: str
    kind: DeviceKind
    backend: BackendV2 | None = None
    account: Account | None = None

    @cached_property
    def target(self) -> Target:
        """The backend's gates and their properties; empty for the ideal simulator."""
        return Target() if self.backend is None else self.backend.target

    @property
    def is_calibrated(self) -> bool:
        """Whether the backend reports error rates, from which its noise can be predicted."""
        return self.kind in ("fake", "ibm") and bool(self.target.qubit_properties)

    @property
    def is_builtin_simulator(self) -> bool:
        """Whether it is `aer` or a fake device, whose simulation qdecide sets up itself."""
        return self.kind in ("ideal", "fake")

    @property
    def is_simulator(self) -> bool:
        """Whether its shots come from a simulator on this machine, which takes a seed."""
        if self.kind != "other":
            return self.is_builtin_simulator
        # A real device may have the option too, and is then known by its cap on the shots.
        has_seed = hasattr(self._options, "seed_simulator") and not stated_shot_cap(self.backend)
        return has_seed or "AerBackend" in _lineage(self.backend)

    @property
    def is_aer(self) -> bool:
        """Whether it is a user's own `AerSimulator`."""
        return "AerSimulator" in _lineage(self.backend)

    @property
    def is_paid(self) -> bool:
        """Whether its shots may cost money, as is assumed of all but simulators."""
        return not self.is_simulator

    @property
    def is_noisy(self) -> bool:
        """Whether its shots may differ from those of a perfect machine."""
        if self.kind != "other":
            return self.kind != "ideal"
        is_generic = isinstance(self.backend, GenericBackendV2) and self.target.qubit_properties
        return self.is_paid or bool(is_generic or self.noise_model)

    @property
    def noise_model(self) -> Any:
        """The noise model of a user's own simulator, or None."""
        # A `GenericBackendV2` sets the option itself, from its properties, when it first runs.
        is_generic = isinstance(self.backend, GenericBackendV2)
        return None if is_generic else getattr(self._options, "noise_model", None)

    @property
    def _options(self) -> object:
        return getattr(self.backend, "options", None)

    def record(self) -> DeviceRecord:
        """Describe this device for a run's folder. For a large noise model that takes seconds."""
        instance = self.account.instance if self.account else None
        return DeviceRecord(
            name=self.name, kind=self.kind, noise_digest=self.noise_digest, instance=instance
        )

    @property
    def noise_digest(self) -> str | None:
        """A hash that tells simulators of one name apart by their noise."""
        if self.kind == "fake":
            return _digest(_device_properties(self.target))
        if self.kind != "other":
            return None
        describe = getattr(self.noise_model, "to_dict", None)
        errors = describe(serializable=True)["errors"] if describe else []
        # Aer gives each error a random id.
        return _digest(json.dumps(error | {"id": None}, sort_keys=True) for error in errors)


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("".join(sorted(texts)).encode()).hexdigest()[:16]


def _device_properties(target: Target) -> Iterator[str]:
    for number, qubit in enumerate(target.qubit_properties or ()):
        yield f"{number} {getattr(qubit, 't1', None)} {getattr(qubit, 't2', None)}"
    for name, places in target.items():
        for qubits, known in places.items():
            yield f"{name} {qubits} {known and known.error} {known and known.duration}"


def find_device(backend: "str | BackendV2 | Device") -> Device:
    """Find a device by its name, or wrap a backend.

    Args:
        backend: `"aer"`, a fake device such as `"fake_boston"`, a device of the saved IBM account
            such as `"ibm_kingston"`, or any `BackendV2`.

    Returns:
        The device.

    Raises:
        InputError: No device has this name, or it needs the `ibm` extra or a saved account.
        QdecideError: IBM's service could not be reached.

    Examples:
        >>> find_device("aer").is_noisy
        False
    """
    if isinstance(backend, Device):
        return backend
    if isinstance(backend, BackendV2):
        kind = _kind_of(backend)
        return Device(backend.name, kind, backend, Account.of(backend) if kind == "ibm" else None)
    if not isinstance(backend, str):
        raise InputError(f"backend must be a name or a BackendV2, not {type(backend).__name__}")
    name = backend.strip().lower()
    if name == "aer":
        return Device(name, "ideal")
    if not name.startswith(("fake_", "ibm_")):
        raise InputError(
            f"unknown backend {backend!r}: use aer, a fake device such as fake_boston, "
            "or an IBM device such as ibm_kingston"
        )
    _require_extra(name)
    if name.startswith("fake_"):
        return _fake_device(name)
    if (found := Account.saved(name).backend(name)) is None:
        raise InputError(f"unknown backend {name!r}: your IBM account has no such device")
    return find_device(found)


def reopen_device(
    record: DeviceRecord, backend: "str | BackendV2 | Device | None" = None
) -> Device:
    """Find the device on which a run began.

    Args:
        record: What the run's folder says of its device.
        backend: The backend, which is needed only where no name finds it.

    Returns:
        The device.

    Raises:
        InputError: The backend is needed and missing, or is not the one on which the run began.
    """
    name = record.name
    if backend is None and record.kind == "ibm":
        _require_extra(name)
        account = Account.saved(name, record.instance)
        # The run may have been compiled with fractional gates. A retired device keeps its results.
        found = account.backend(name, all_gates=True)
        return Device(name, "ibm", None, account) if found is None else find_device(found)
    if backend is None and record.kind != "ideal" and not name.startswith("fake_"):
        raise InputError(f"the run was on the backend object {name}: pass it to resume, in Python")
    device = find_device(name if backend is None else backend)
    if (device.name, device.kind) != (name, record.kind):
        raise InputError(f"the run was on {name}, so it cannot go on with {device.name}")
    if record.noise_digest not in (None, device.noise_digest):
        raise InputError(
            f"the run was on {name} under another noise model than this backend's: "
            "pass the backend that it began on to resume, in Python"
        )
    if device.account and record.instance not in (None, device.account.instance):
        raise InputError(f"the run began on the instance {record.instance}, and must stay on it")
    return device


def service_states(record: DeviceRecord, run_id: str) -> dict[str, str]:
    """Ask IBM's service for the state of each job of a run.

    Args:
        record: What the run's folder says of its device.
        run_id: The run's id.

    Returns:
        Each job's state under its id. It is empty for a run that is not on IBM's service.

    Raises:
        QdecideError: The service could not be reached.
    """
    if record.kind != "ibm" or (account := reopen_device(record).account) is None:
        return {}
    listed = account.jobs(run_id)
    with account.errors():
        return {job.job_id(): str(job.status()).lower() for job in listed}


def has_ibm_extra() -> bool:
    """Whether fake and real IBM devices are available."""
    return find_spec("qiskit_ibm_runtime") is not None


def stated_shot_cap(backend: BackendV2) -> int | None:
    """The most shots of a call, if the backend states it. Vendors differ in where they do."""
    configuration = backend.configuration() if hasattr(backend, "configuration") else None
    allowed = getattr(backend.options, "validator", {}).get("shots")
    caps = [getattr(place, "max_shots", None) for place in (backend, configuration)]
    caps.append(allowed[1] if isinstance(allowed, tuple) else None)
    return min((cap for cap in caps if isinstance(cap, int) and cap > 0), default=None)


def _lineage(backend: BackendV2) -> set[str]:
    """The names of a backend's classes, which tell its kind without importing their packages."""
    return {base.__name__ for base in type(backend).__mro__}


def _require_extra(name: str) -> None:
    if not has_ibm_extra():
        raise InputError(f"{name} needs the ibm extra: run pip install '.[ibm]' in the clone")


def _kind_of(backend: BackendV2) -> DeviceKind:
    if type(backend).run is GenericBackendV2.run:
        return "fake" if backend.target.qubit_properties else "other"
    lineage = _lineage(backend)
    return "ibm" if "IBMBackend" in lineage else "fake" if "FakeBackendV2" in lineage else "other"


@cache
def _fake_device(name: str) -> Device:
    from qiskit_ibm_runtime import fake_provider

    known = {
        fake.backend_name: fake
        for fake in vars(fake_provider).values()
        if isinstance(getattr(fake, "backend_name", None), str)
    }
    if name not in known:
        close = ", ".join(get_close_matches(name, known, cutoff=0))
        raise InputError(f"unknown backend {name!r}: the nearest fake devices are {close}")
    return Device(name, "fake", known[name]())
