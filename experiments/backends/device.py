"""Backends by name or as objects, sorted by how they are sampled."""

import hashlib
import json
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from typing import Literal, TypeAlias

from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import Target

from qdecide.estimators.errors import InputError

# ideal: Aer without noise. fake: Aer under the noise that a device's calibration describes.
# ibm: IBM's service. other: whatever the backend's own `run` does.
DeviceKind: TypeAlias = Literal["ideal", "fake", "ibm", "other"]


@dataclass(frozen=True)
class Device:
    """A backend, which is None for the ideal simulator."""

    name: str
    kind: DeviceKind
    backend: BackendV2 | None = None

    @property
    def target(self) -> Target:
        """The backend's gates and their calibration; empty for the ideal simulator."""
        return Target() if self.backend is None else self.backend.target

    @property
    def is_calibrated(self) -> bool:
        """Whether the backend reports error rates, from which its noise can be predicted."""
        return self.kind in ("fake", "ibm") and bool(self.target.qubit_properties)

    @property
    def is_noisy(self) -> bool:
        """Whether its shots may differ from those of a perfect machine."""
        if self.kind != "other":
            return self.kind != "ideal"
        options = getattr(self.backend, "options", None)
        return not hasattr(options, "seed_simulator") or bool(getattr(options, "noise_model", None))

    @property
    def noise_digest(self) -> str | None:
        """Tells simulator objects of one name apart by their noise models; None for other kinds."""
        if self.kind != "other":
            return None
        model = getattr(getattr(self.backend, "options", None), "noise_model", None)
        describe = getattr(model, "to_dict", None)
        errors = describe(serializable=True)["errors"] if describe else []
        # Aer gives each error a random id.
        texts = sorted(json.dumps(error | {"id": None}, sort_keys=True) for error in errors)
        return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]


def find_device(backend: "str | BackendV2 | Device") -> Device:
    """Resolve `aer`, a fake device such as `fake_boston`, `ibm_...`, or any `BackendV2`."""
    if isinstance(backend, Device):
        return backend
    if isinstance(backend, BackendV2):
        return Device(backend.name, _kind_of(backend), backend)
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
    return _fake_device(name) if name.startswith("fake_") else ibm_device(name)


def ibm_device(name: str) -> Device:
    """A device of the user's saved IBM account."""
    _require_extra(name)
    from qdecide.experiments.backends.ibm.service import saved_account_backend

    return Device(name, "ibm", saved_account_backend(name))


def has_ibm_extra() -> bool:
    """Whether fake and real IBM devices are available."""
    return find_spec("qiskit_ibm_runtime") is not None


def _require_extra(name: str) -> None:
    if not has_ibm_extra():
        raise InputError(f"{name} needs the ibm extra: run pip install '.[ibm]' in the clone")


def _kind_of(backend: BackendV2) -> DeviceKind:
    if isinstance(backend, GenericBackendV2):
        return "fake" if backend.target.qubit_properties else "other"
    lineage = {base.__name__ for base in type(backend).__mro__}
    return "ibm" if "IBMBackend" in lineage else "fake" if "FakeBackendV2" in lineage else "other"


@cache
def _fake_device(name: str) -> Device:
    _require_extra(name)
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
