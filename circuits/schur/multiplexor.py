"""Real rotations chosen by control qubits, right only on the control values that can occur.

A CZ from a control reverses the target's later rotations where that control is set. So a walk
through parities of the controls, with one rotation at each, adds up a Walsh series of angles at
one gate a step. The walk need not return: where it ends leaves a sign, which the caller tracks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from qiskit import QuantumCircuit

from qdecide.estimators.arrays import FloatArray


@dataclass(frozen=True)
class Multiplexor:
    """A walk whose Walsh terms can take any values on some patterns of the controls.

    Bit i of a pattern, or of a mask in `walk`, stands for control i.
    """

    walk: tuple[int, ...]

    def end_sign(self, pattern: int) -> int:
        """The sign that the gates leave on the target's 1, after rotating it."""
        return -1 if (pattern & self.walk[-1]).bit_count() % 2 else 1

    def append(
        self,
        circuit: QuantumCircuit,
        controls: Sequence[int],
        target: int,
        angles: Mapping[int, float],
    ) -> None:
        """Rotate the target by Ry(2 angles[pattern]), up to `end_sign`."""
        terms = np.linalg.solve(_walsh(list(angles), self.walk), list(angles.values()))
        for (before, mask), term in zip(pairwise((0, *self.walk)), terms.tolist(), strict=True):
            for index, control in enumerate(controls):
                if (before ^ mask) >> index & 1:
                    circuit.cz(control, target)
            if abs(term) > 1e-15:
                circuit.ry(2 * term, target)


@cache
def multiplexor(patterns: frozenset[int], controls: int) -> Multiplexor:
    """A short multiplexor for these patterns: one CZ for each but the first, or a few more."""
    perfect = _perfect_walk(sorted(patterns), controls) if len(patterns) <= 100 else None
    return Multiplexor(perfect or _walk_through(_sufficient_masks(patterns, controls), controls))


def _walsh(patterns: Sequence[int], masks: Sequence[int]) -> FloatArray:
    return np.where(np.bitwise_count(np.bitwise_and.outer(patterns, masks)) % 2, -1.0, 1.0)


def _perfect_walk(patterns: list[int], controls: int) -> tuple[int, ...] | None:
    """Search briefly for a walk in which each step adds a term independent of the earlier ones."""
    terms = _walsh(patterns, range(2**controls)).T
    stack: list[tuple[tuple[int, ...], NDArray[np.float64]]] = [((0,), terms.astype(float))]
    for _ in range(20 * len(patterns)):
        if not stack:
            break
        walk, residuals = stack.pop()
        if len(walk) == len(patterns):
            return walk
        taken = residuals[walk[-1]]
        residuals = residuals - np.outer(residuals @ taken, taken / (taken @ taken))
        steps = [walk[-1] ^ 1 << control for control in reversed(range(controls))]
        novelty = {step: round(residuals[step] @ residuals[step], 6) for step in steps}
        # The most novel step is tried first, which also keeps the linear system well conditioned.
        stack += [
            ((*walk, s), residuals)
            for s in sorted(steps, key=novelty.__getitem__)
            if novelty[s] > 0.01
        ]
    return None


def _sufficient_masks(patterns: frozenset[int], controls: int) -> set[int]:
    """As many masks as patterns, whose terms are independent on them.

    A series is g + (-1)^b h in a bit b. Then h is fixed only where both values of b occur, and g
    wherever one does; so clear each bit of each pattern, unless that gives one which is there.
    """
    masks = set(patterns)
    for bit in (1 << control for control in reversed(range(controls))):
        masks = {mask if mask & ~bit in masks else mask & ~bit for mask in masks}
    return masks


def _walk_through(masks: set[int], controls: int) -> tuple[int, ...]:
    """Visit every mask from 0 on, by Warnsdorff's rule: go where the fewest ways lead on."""
    flips = [1 << control for control in range(controls)]
    left, walk = masks - {0}, [0]
    while left:
        if near := [step for flip in flips if (step := walk[-1] ^ flip) in left]:
            step = min(near, key=lambda mask: sum([mask ^ flip in left for flip in flips]))
        else:
            step = min(left, key=lambda mask: ((mask ^ walk[-1]).bit_count(), -mask))
        left.remove(step)
        walk.append(step)
    return tuple(walk)
