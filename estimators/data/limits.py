"""How large a reconstruction may be."""

from qdecide.estimators.errors import InputError

MAX_QUBITS = 6
MAX_DIM = 2**MAX_QUBITS
MAX_OUTCOMES = 2**18
# The most entries in a list of effects (128 MB): all 7776 Pauli effects of five qubits fit.
MAX_EFFECT_ENTRIES = 2**23
# Beyond this, a log-likelihood's rounding error nears one nat.
MAX_COUNTS = 10**13


def check_qubits(qubits: int) -> None:
    """Refuse a state that is too large to reconstruct."""
    if qubits > MAX_QUBITS:
        raise InputError(f"tomography takes at most {MAX_QUBITS} qubits, not {qubits}")


def check_total(total: float) -> None:
    """Refuse data without any counts, or with more than double precision can weigh."""
    if total == 0:
        raise InputError("there are no counts")
    if total > MAX_COUNTS:
        raise InputError(f"the counts add up to more than the limit of {MAX_COUNTS:.0e}")


def check_effects(count: int, dim: int) -> None:
    """Refuse a list of effects that is too large to hold."""
    if not 2 <= dim <= MAX_DIM:
        raise InputError(
            f"the dimension must be from 2 to {MAX_DIM} ({MAX_QUBITS} qubits), not {dim}"
        )
    if count * dim**2 > MAX_EFFECT_ENTRIES:
        raise InputError(
            f"at most {MAX_EFFECT_ENTRIES // dim**2:,} effects can be listed in dimension {dim}, "
            f"not {count:,}: give Pauli counts, or one POVM for each qubit"
        )
