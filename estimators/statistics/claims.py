"""Claims about figures, and verdicts that allow for the number of comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from qdecide.estimators.statistics.measured import ROUNDING, Measured

# The chance that shot noise alone fails any true equality in a set of claims.
FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Claim:
    """That `found`, a computed or a measured figure, stands in `relation` to `expected`.

    A computed equality holds within `tolerance`, and a computed inequality by more than that.
    """

    text: str
    expected: float
    found: float | Measured
    relation: Literal["=", "<", ">"] = "="
    tolerance: float = ROUNDING


@dataclass(frozen=True)
class Verdict:
    """Whether a claim holds. A measured one has its distance and the limit, in standard errors."""

    claim: Claim
    holds: bool
    distance: float | None = None
    limit: float | None = None


def judge(claims: Sequence[Claim]) -> list[Verdict]:
    """Decide each claim, with Student's t and Bonferroni's correction for the measured ones."""
    from scipy.special import stdtrit

    comparisons = sum(isinstance(claim.found, Measured) for claim in claims)
    verdicts = []
    for claim in claims:
        if isinstance(claim.found, Measured):
            tail = FALSE_ALARM / (2 * comparisons)
            limit = -float(stdtrit(max(claim.found.draws - 1, 1), tail))
            distance = claim.found.distance(claim.expected)
            holds = claim.found.draws > 1 and _holds(claim.relation, distance, limit)
            verdicts.append(Verdict(claim, holds, distance, limit))
        else:
            difference = 0 if claim.found == claim.expected else claim.found - claim.expected
            verdicts.append(Verdict(claim, _holds(claim.relation, difference, claim.tolerance)))
    return verdicts


def _holds(relation: str, difference: float, limit: float) -> bool:
    if relation == "=":
        return bool(abs(difference) <= limit)
    return bool(difference > limit if relation == ">" else difference < -limit)
