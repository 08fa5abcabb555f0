"""How large a reconstruction may be. A dataset itself may have any width."""

from qdecide.estimators.errors import InputError

MAX_QUBITS = 8
# One POVM on each qubit, such as the SIC, has only 4^n outcomes where the Paulis have 6^n.
MAX_PRODUCT_POVM_QUBITS = 10
MAX_PROCESS_QUBITS = 3
MAX_DIM = 2**MAX_QUBITS
# Outcomes of all settings together. Those of eight qubits fit, with or without identity letters.
MAX_OUTCOMES = 2**24
# The most entries in a list of effects (128 MB): all 7776 Pauli effects of five qubits fit.
MAX_EFFECT_ENTRIES = 2**23
# Beyond this, a log-likelihood's rounding error nears one nat.
MAX_COUNTS = 10**13


def check_qubits(qubits: int, most: int = MAX_QUBITS) -> None:
    """Refuse a state or a process that is too large to reconstruct.

    Args:
        qubits: Its size.
        most: The limit for its kind of data.

    Raises:
        InputError: If it is larger.
    """
    if qubits > most:
        raise InputError(
            f"tomography of this kind takes at most {most} qubits, not {qubits}: choose some with "
            "qubits= or --qubits, or measure marginals with marginal_tomography"
        )


def check_total(total: float) -> None:
    """Refuse data without any counts, or with more than double precision can weigh.

    Args:
        total: The counts in all.

    Raises:
        InputError: If that is zero or above the limit.
    """
    if total == 0:
        raise InputError("there are no counts")
    if total > MAX_COUNTS:
        raise InputError(f"the counts add up to more than the limit of {MAX_COUNTS:.0e}")


def check_effects(count: int, dim: int) -> None:
    """Refuse a list of effects that is too large to hold as matrices.

    Args:
        count: The number of effects.
        dim: Their dimension.

    Raises:
        InputError: If they have too many entries.
    """
    if count * dim**2 > MAX_EFFECT_ENTRIES:
        raise InputError(
            f"at most {MAX_EFFECT_ENTRIES // dim**2:,} effects can be listed in dimension {dim}, "
            f"not {count:,}: give Pauli counts, product kets, or one POVM for each qubit"
        )
