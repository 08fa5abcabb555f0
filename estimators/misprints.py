"""Formulas as the papers print them, for the report to compare with. Most are misprints."""

import math

from qdecide.estimators.loss import entropy
from qdecide.estimators.states import bloch_state


def printed_equation_5(systems: int, dim: int) -> float:
    """The clustering paper's Eq. (5), which should equal its Eq. (27)."""
    return float(
        sum(
            math.comb(systems, i)
            * (dim - 1)
            * (systems - 1 - 2 * i) ** 2
            / ((systems - 1 + dim - i) * (i + 1) ** 2)
            for i in range(systems // 2 + 1)
        )
        / 2 ** (systems - 1)
    )


def equation_g7(systems: int, *, printed: bool) -> float:
    """The clustering paper's Eq. (G7), with its printed minus or with the plus that it needs."""
    tail = 2.0 ** (2 - systems) * (systems**2 + 7 * systems + 18)
    return 6 * (32 * (systems - 2) + (-tail if printed else tail)) / math.perm(systems + 4, 4)


def printed_no_observation_risk(radius: float) -> float:
    """The estimation paper's g0(r), with h(r) where it needs h((1+r)/2)."""
    return float(math.log(2) - entropy(bloch_state([0, 0, 2 * radius - 1])))


# The values of Eq. (17) that the estimation paper prints, which are right, by Bloch radius.
PRINTED_QUBIT_RISKS = {0: math.log(3) - 3 / 2 * math.log(2), 1: math.log(3) - 2 / 3 * math.log(2)}
