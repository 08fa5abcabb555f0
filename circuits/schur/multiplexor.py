"""Real rotations chosen by control qubits, right only on the control values that can occur.

A CZ from a control reverses the target's later rotations where that control is set. So a walk
through parities of the controls, with one rotation at each, adds up a Walsh series of angles at
one gate a step. The walk need not return: where it ends leaves a sign, which the caller tracks.

A pattern is a value of the controls. Bit i of a pattern, or of a mask, stands for control i.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Qubit

from qdecide.estimators.arrays import FloatArray


@dataclass(frozen=True)
class Multiplexor:
    """A walk whose Walsh terms can take any values on some patterns of the controls.

    Attributes:
        walk: The masks that are visited, from 0 on.
    """

    walk: tuple[int, ...]

    def end_sign(self, pattern: int) -> int:
        """Give the sign that the gates leave on the target's 1, after rotating it.

        Args:
            pattern: The value of the controls.

        Returns:
            1 or -1.
        """
        return -1 if (pattern & self.walk[-1]).bit_count() % 2 else 1

    def append(
        self,
        circuit: QuantumCircuit,
        controls: Sequence[Qubit],
        target: Qubit,
        angles: Mapping[int, float],
    ) -> None:
        """Rotate the target by Ry(2 angle), up to `end_sign`.

        Args:
            circuit: The circuit to extend.
            controls: The control qubits.
            target: The qubit to rotate.
            angles: The angle for each of the patterns that the walk was made for.
        """
        terms = np.linalg.solve(_walsh(list(angles), self.walk), list(angles.values()))
        for (before, mask), term in zip(pairwise((0, *self.walk)), terms.tolist(), strict=True):
            flips = before ^ mask
            while flips:
                circuit.cz(controls[(index := flips.bit_length() - 1)], target)
                flips ^= 1 << index
            if abs(term) > 1e-15:
                circuit.ry(2 * term, target)


@cache
def multiplexor(patterns: frozenset[int], controls: int) -> Multiplexor:
    """Find a short multiplexor: one CZ for each pattern but the first, or a few more.

    Args:
        patterns: The values of the controls that can occur.
        controls: The number of controls.

    Returns:
        A walk that serves any angles on those patterns.
    """
    perfect = _perfect_walk(sorted(patterns), controls) if len(patterns) <= 100 else None
    return Multiplexor(perfect or _walk_through(_sufficient_masks(patterns, controls), controls))


def rotate(
    circuit: QuantumCircuit,
    controls: Sequence[Qubit],
    target: Qubit,
    angles: Mapping[int, float],
    *,
    from_zero: bool = False,
) -> dict[int, int]:
    """Rotate a qubit by Ry(2 angle), leaving out the controls that the angles do not need.

    Args:
        circuit: The circuit to extend.
        controls: The control qubits.
        target: The qubit to rotate.
        angles: The angle for each pattern that can occur.
        from_zero: Whether the target is in 0. The rotation is then exact.

    Returns:
        The `Multiplexor.end_sign` of each pattern, which only matters without `from_zero`.
    """
    kept, shortened = list(controls), {pattern: pattern for pattern in angles}
    for index in reversed(range(len(controls))):
        trial = {
            p: short >> index + 1 << index | short % 2**index for p, short in shortened.items()
        }
        merged = {trial[pattern]: angle for pattern, angle in angles.items()}
        if all(abs(merged[trial[pattern]] - angle) < 1e-13 for pattern, angle in angles.items()):
            shortened = trial
            del kept[index]
    gates = multiplexor(frozenset(shortened.values()), len(kept))
    signs = {pattern: gates.end_sign(short) for pattern, short in shortened.items()}
    turns = {shortened[p]: angle * (signs[p] if from_zero else 1) for p, angle in angles.items()}
    gates.append(circuit, kept, target, turns)
    return signs


def prepare_amplitudes(
    circuit: QuantumCircuit,
    controls: Sequence[Qubit],
    targets: Sequence[Qubit],
    amplitudes: Mapping[int, Sequence[float]],
) -> None:
    """Take some qubits from 0 to a real state that the controls choose, with its exact sign.

    Args:
        circuit: The circuit to extend.
        controls: The control qubits.
        targets: One or more qubits in 0, from the lowest bit.
        amplitudes: For each pattern that can occur, the leading amplitudes of the state. With
            `[1]` or `[-1]` a target stays in 0, and the controls only gain that sign.
    """
    known = list(controls)
    for target in targets:
        halves = {
            pattern | bit << len(known): state[bit::2]
            for pattern, state in amplitudes.items()
            for bit in (0, 1)
        }
        # The earlier qubits share out the norm, and the last one sets the signs.
        sizes = {
            pattern: sum(half) if target == targets[-1] else math.hypot(*half)
            for pattern, half in halves.items()
        }
        angles = {p: math.atan2(sizes[p | 1 << len(known)], sizes[p]) for p in amplitudes}
        rotate(circuit, known, target, angles, from_zero=True)
        amplitudes = {pattern: half for pattern, half in halves.items() if sizes[pattern]}
        known.append(target)


def _walsh(patterns: Sequence[int], masks: Sequence[int]) -> FloatArray:
    return np.where(np.bitwise_count(np.bitwise_and.outer(patterns, masks)) % 2, -1.0, 1.0)


def _perfect_walk(patterns: list[int], controls: int) -> tuple[int, ...] | None:
    """Search briefly for a walk in which each step adds a term independent of the earlier ones."""
    terms = _walsh(patterns, range(2**controls)).T
    stack: list[tuple[tuple[int, ...], FloatArray]] = [((0,), terms)]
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
