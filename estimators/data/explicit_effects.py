"""Counts with a list of effects, which need not form a POVM, as in optical experiments."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.checks import complex_array, positive_matrices
from qdecide.estimators.data.effects import ProductEffects, span
from qdecide.estimators.data.likelihood import (
    Likelihood,
    count_array,
    possible,
)
from qdecide.estimators.data.limits import (
    check_effects,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.states import projectors


def listed_likelihood(counts: Any, effects: Any) -> Likelihood:
    """The likelihood of a flat list of counts, or of one such list for each setting."""
    if not isinstance(counts, Iterable) or isinstance(counts, Mapping):
        raise InputError("with effects, counts must be a list in their order")
    counts = list(counts)
    if not any(map(np.iterable, counts[:1])):
        table = count_array("counts", counts)
        stack = _effect_stack(effects, len(table), len(table))
        cuts = _povm_ends(stack)
        tables, stacks = np.split(table, cuts), np.split(stack, cuts)
    else:
        tables = [count_array(f"counts[{i}]", each) for i, each in enumerate(counts)]
        groups = list(effects) if np.iterable(effects) else []
        if len(groups) != len(tables):
            raise InputError(f"{len(tables)} lists of counts need as many lists of effects")
        listed = sum(map(len, tables))
        stacks = [_effect_stack(g, len(t), listed) for g, t in zip(groups, tables, strict=True)]
    if len({stack.shape[-1] for stack in stacks}) > 1:
        raise InputError("the settings' effects must all have one dimension")
    used = [i for i, table in enumerate(tables) if table.any()] or [0]
    tables, stacks = [tables[i] for i in used], [stacks[i] for i in used]
    if not all(stack.any() for stack in stacks):
        raise InputError("the effects of a setting are all zero")
    stacks = [stack * (stack.shape[-1] / np.einsum("kii->", stack).real) for stack in stacks]
    sums = np.array([stack.sum(axis=0) for stack in stacks])
    is_complete = np.allclose(sums, np.eye(sums.shape[-1]), rtol=0, atol=1e-12)
    matrices = np.concatenate(stacks)
    settings = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    measured = span(matrices) if is_complete else _identified(stacks)
    return possible(
        Likelihood(
            ProductEffects([matrices]),
            np.concatenate(tables),
            settings,
            measured,
            None if is_complete else sums,
        )
    )


def _identified(stacks: Sequence[ComplexArray]) -> int:
    """One for the trace, and the number of parameters that ratios within the settings fix."""
    dim = stacks[0].shape[-1]
    generic = np.random.default_rng(0).standard_normal((dim, 2 * dim)).view(complex)
    slopes = []
    for stack in stacks:
        chances = np.einsum("kij,ji->k", stack, generic @ generic.conj().T).real
        slopes.append(stack - (chances / chances.sum())[:, None, None] * stack.sum(axis=0))
    return 1 + span(np.concatenate(slopes))


def _effect_stack(effects: Any, count: int, listed: int) -> ComplexArray:
    """Checked effects, from a POVM, matrices or kets, up to a common factor."""
    array = effects.effects if isinstance(effects, Povm) else complex_array("effects", effects)
    if array.ndim not in (2, 3) or len(array) != count:
        raise InputError(
            f"{count} counts need as many effects, each a matrix or a ket, "
            f"not an array of shape {array.shape}"
        )
    check_effects(listed, array.shape[-1])
    array = array / (np.abs(array).max(initial=0) or 1)
    return positive_matrices("effects", projectors(array) if array.ndim == 2 else array)


def _povm_ends(stack: ComplexArray) -> list[int]:
    """Where to cut a list that is whole POVMs one after another, whose shots may then differ."""
    cuts, total = [], np.zeros_like(stack[0])
    for index, effect in enumerate(stack, start=1):
        total += effect
        level = total[0, 0].real
        # Published kets are rounded to a few digits.
        if np.abs(total - level * np.eye(len(total))).max() < 1e-4 * level:
            cuts.append(index)
            total[...] = 0
    return [] if total.any() else cuts[:-1]
