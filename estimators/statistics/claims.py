"""Claims about figures, and verdicts that allow for the number of comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from qdecide.estimators.statistics.measured import ROUNDING, Measured

# The probability that shot noise alone fails any true equality in a set of claims.
FALSE_ALARM = 1e-3


class Alternative(NamedTuple):
    """What could be true in place of a claim, and the figure that would then be measured."""

    name: str
    value: float


@dataclass(frozen=True)
class Claim:
    """A statement about a computed or a measured figure.

    Attributes:
        text: The statement in words.
        expected: The value that the figure is compared with.
        found: The figure.
        relation: How `found` stands to `expected`.
        tolerance: How far apart a computed equality may be, and a computed inequality must be.
        alternative: What a measured figure must rule out. Without one, a measurement that is too
            coarse to tell anything would agree with every value.
    """

    text: str
    expected: float
    found: float | Measured
    relation: Literal["=", "<", ">"] = "="
    tolerance: float = ROUNDING
    alternative: Alternative | None = None


@dataclass(frozen=True)
class Verdict:
    """Whether a claim holds. The distances are in standard errors, and only for measured figures.

    Attributes:
        claim: The claim.
        holds: Whether the figure bears it out, and rules out its alternative.
        distance: How far the figure lies above the expected value.
        limit: The distance that shot noise does not explain.
        separation: How far the figure lies from the alternative's value.
    """

    claim: Claim
    holds: bool
    distance: float | None = None
    limit: float | None = None
    separation: float | None = None


def judge(claims: Sequence[Claim]) -> list[Verdict]:
    """Decide each claim, with Student's t and Bonferroni's correction for the measured ones."""
    from scipy.special import stdtrit

    comparisons = sum(isinstance(claim.found, Measured) for claim in claims)
    verdicts = []
    for claim in claims:
        found, other = claim.found, claim.alternative
        if isinstance(found, Measured):
            limit = -float(stdtrit(max(found.draws - 1, 1), FALSE_ALARM / (2 * comparisons)))
            distance = found.distance(claim.expected)
            separation = None if other is None else abs(found.distance(other.value))
            holds = found.draws > 1 and _holds(claim.relation, distance, limit)
            holds &= separation is None or separation > limit
            verdicts.append(Verdict(claim, holds, distance, limit, separation))
        else:
            difference = 0 if found == claim.expected else found - claim.expected
            verdicts.append(Verdict(claim, _holds(claim.relation, difference, claim.tolerance)))
    return verdicts


def _holds(relation: str, difference: float, limit: float) -> bool:
    if relation == "=":
        return bool(abs(difference) <= limit)
    return bool(difference > limit if relation == ">" else difference < -limit)
