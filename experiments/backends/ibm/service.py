"""IBM's service: the saved account, and turning blocks into one Sampler job and back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.providers.exceptions import QiskitBackendNotFoundError

from qdecide.circuits.transforms.structure import measures_last
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.errors import InputError, QdecideError

_TWIRLABLE = {"rz", "sx", "x", "id", "cz", "cx", "ecr", "measure", "barrier"}


class ServiceError(QdecideError):
    """The service could not be reached, or refused a request."""


def saved_account_backend(name: str) -> BackendV2:
    """A device of the account that the user saved with Qiskit."""
    from qiskit_ibm_runtime import QiskitRuntimeService
    from qiskit_ibm_runtime.accounts import AccountNotFoundError

    try:
        return QiskitRuntimeService().backend(name)
    except AccountNotFoundError:
        raise InputError(
            f"{name} needs a saved IBM account: in Python, call "
            "qiskit_ibm_runtime.QiskitRuntimeService.save_account(token=..., instance=...)"
        ) from None
    except QiskitBackendNotFoundError:
        raise InputError(f"unknown backend {name!r}: your IBM account has no such device") from None
    except Exception as error:  # Its text may quote the token, and blames it for a lost connection.
        raise ServiceError(
            f"could not sign in to IBM Quantum ({type(error).__name__}): "
            "check the connection, then the saved account"
        ) from None


@contextmanager
def service_errors(backend: BackendV2) -> Iterator[None]:
    """Turn whatever the client raises into one line without the account's token."""
    try:
        yield
    except Exception as error:
        reason = without_token(f"{type(error).__name__}: {error}", backend)
        raise ServiceError(f"IBM's service failed ({reason})") from None


def without_token(text: str, backend: BackendV2) -> str:
    """A message from the service or its client, fit to be shown and stored."""
    token = (backend.service.active_account() or {}).get("token")
    return " ".join((text.replace(token, "***") if token else text).split())[:300]


def sampler_options(circuits: Sequence[QuantumCircuit], tags: list[str]) -> dict[str, Any]:
    """Twirling and dynamical decoupling, where they help and the client allows them.

    Twirling makes errors the stochastic, symmetric ones that calibration data describes. A circuit
    with delays, resets or feed-forward is left exactly as it is.
    """
    is_plain = all(
        circuit.count_ops().keys() <= _TWIRLABLE and measures_last(circuit) for circuit in circuits
    )
    gates = max(circuit.num_nonlocal_gates() for circuit in circuits)
    return {
        "environment": {"job_tags": tags},
        "twirling": {"enable_gates": is_plain and gates > 0, "enable_measure": is_plain},
        "dynamical_decoupling": {"enable": is_plain and gates > 1, "sequence_type": "XpXm"},
    }


def circuit_pubs(circuit: QuantumCircuit, names: list[str], rows: FloatArray) -> list[Any]:
    """The pubs that run a circuit at these rows, whose columns have these names."""
    if not circuit.parameters:
        return [circuit] * len(rows)
    columns = [names.index(parameter.name) for parameter in circuit.parameters]
    return [(circuit, rows[:, columns])] * bool(len(rows))


def pub_outcomes(circuit: QuantumCircuit, result: Any, shots: int) -> IntArray:
    """A pub's result as (rows, shots). Twirling can return a few shots more than were asked."""
    outcomes = np.zeros((1, 1), dtype=np.int64)
    for register in circuit.cregs:
        bits = result.data[register.name].to_bool_array(order="little")[..., :shots, :]
        places = np.array([1 << circuit.find_bit(bit).index for bit in register])
        outcomes = outcomes | (bits @ places).reshape(-1, shots)
    return outcomes
