"""Experiments in which several trials share each random draw of the unknowns."""

import math
from typing import Annotated, ClassVar, TypedDict

import numpy as np
from pydantic import Field, PositiveInt

from qdecide.estimators.checks import whole_number
from qdecide.experiments.runs.experiment import MAX_SHOTS, Experiment, Result, Score, equal_parts

Shots = Annotated[int, Field(gt=0, le=MAX_SHOTS)]

_LEAST_DRAWS, _ENOUGH_DRAWS = 30, 500
_SHOT_SECONDS = 5e-6
_BLOCK_SHOTS = 250_000


class SharedDrawExperiment(Experiment[Score, Result]):
    """An experiment in which `shots` trials share each draw, and a block has `block_draws` draws.

    A new draw costs a simulation, or a row of parameters on a device, and a further shot much
    less. Standard errors are taken across draws, so they allow for a device's twirling frames.
    """

    optimise: ClassVar[bool] = True
    twirl: ClassVar[bool] = True

    shots: Shots
    block_draws: PositiveInt

    def block_sizes(self, budget: int) -> list[int]:
        draws, rest = divmod(budget, self.shots)
        whole = equal_parts(draws * self.shots, self.block_draws * self.shots)
        return whole + [rest] * (rest > 0)

    def block_shape(self, size: int) -> tuple[int, int]:
        """The draws in a block of `size` trials, and the shots of each."""
        shots = min(size, self.shots)
        return size // shots, shots


class Sharing(TypedDict):
    """The fields of a `SharedDrawExperiment`."""

    shots: int
    block_draws: int


def sharing(
    budget: int, draw_seconds: float, shots: int | None = None, run_seconds: float = 10
) -> Sharing:
    """Choose as few shots for each draw as keep a run short, unless `shots` gives them."""
    # Few draws make a poor standard error, so slow ones get more time.
    draws = max(
        run_seconds / draw_seconds,
        min(_ENOUGH_DRAWS, 4 * run_seconds / draw_seconds),
        _LEAST_DRAWS,
    )
    # Past the shots that take as long as their draw, further draws buy more precision.
    worthwhile = int(np.clip(draw_seconds / _SHOT_SECONDS, 100, 2000))
    shots = shots or min(math.ceil(budget / draws), worthwhile)
    most = min(1 / draw_seconds, _BLOCK_SHOTS / shots, 1000)
    return {"shots": shots, "block_draws": max(1, int(most))}


def checked_shots(shots: int | None) -> int | None:
    """The shots that a caller wants each draw to have, if any number was given."""
    return None if shots is None else whole_number("shots", shots, most=MAX_SHOTS)
