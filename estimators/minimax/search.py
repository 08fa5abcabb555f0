"""The search for the peaks of a risk function over a family."""

import time
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.coordinates import to_coordinates
from qdecide.estimators.minimax.family import Family
from qdecide.estimators.minimax.model import StateFunction
from qdecide.estimators.minimax.stopping import ticking_chunks
from qdecide.estimators.minimax.symmetry import Symmetry, fingerprint_digits

# The step of finite differences, in units of the model's resolution.
PROBE = 1e-3
# Gains and curvatures below these are rounding.
LEAST_GAIN, LEAST_CURVATURE = 1e-11, 1e-6
STEP_LENGTHS = np.array([1, 0.4, 0.1])
# By then a climber is at a peak, or creeps along a flat ridge on which others are ahead of it.
SETTLING_STEPS = 8
SAMPLED_CELLS = 32


@dataclass(frozen=True)
class Peaks:
    """Distinct points with their risks, the highest first."""

    points: FloatArray
    risks: FloatArray


class PeakSearch:
    """Searches risk functions over a family, from a grid of the given `spacing`."""

    def __init__(self, family: Family, spacing: float, symmetry: Symmetry) -> None:
        self.family, self.spacing, self.symmetry = family, spacing, symmetry
        self.grid = family.grid(self.spacing, self.symmetry)
        self.digits = fingerprint_digits(family.dim**2)
        # What a full search is expected to take, which each quick search estimates anew.
        self.full_seconds = 0.0

    def values(self, risk: StateFunction, points: FloatArray) -> FloatArray:
        """The risk at points of shape (..., width)."""
        flat = points.reshape(-1, points.shape[-1])
        values = np.empty(len(flat))
        for part in ticking_chunks(len(flat), 4 * self.family.dim**2):
            values[part] = risk(self.family.states(flat[part]))
        return values.reshape(points.shape[:-1])

    def full(self, risk: StateFunction, starts: FloatArray, level: float = -np.inf) -> Peaks:
        """Every peak above `level`: climb from `starts` and from the whole grid, to the top."""
        return self.climb(risk, np.concatenate([starts, self.grid]), level, steps=60)

    def quick(self, risk: StateFunction, starts: FloatArray, level: float) -> Peaks:
        """Points near the highest peaks: a short climb from `starts` and the best of the grid."""
        began = time.monotonic()
        heights = self.values(risk, self.grid)
        self.full_seconds = (time.monotonic() - began) * self._passes
        order = np.argsort(-heights)
        high = self.grid[order[: max((heights > level).sum(), 1)]]
        apart = high[self._distinct(high, 1.5 * self.spacing)][: len(starts) + 20]
        return self.climb(risk, np.concatenate([starts, apart]), level, steps=2)

    def largest_rise(self, risk: StateFunction) -> float:
        """The most that the risk rises within one cell of the grid, judged from a sample."""
        points, rises = self.grid[:: len(self.grid) // SAMPLED_CELLS + 1], [0.0]
        for rows, freedom in self.by_freedom(points):
            radii = np.full(len(rows), self.spacing)
            rises.append(_uphill(*self.derivatives(risk, points[rows], freedom), radii)[1].max())
        return float(max(rises))

    def climb(self, risk: StateFunction, points: FloatArray, level: float, steps: int) -> Peaks:
        """Take Newton steps uphill from all points at once.

        A climber stops when its local model keeps it well under `level`, or it meets a higher one.
        Once all have settled, the level is the height of the best.
        """
        points, risks = points.copy(), self.values(risk, points)
        radii = np.full(len(points), 0.0 if self.family.is_finite else self.spacing)
        for taken in range(steps):
            bar, hope = (level, 3) if taken < SETTLING_STEPS else (max(level, risks.max()), 10)
            moving = np.flatnonzero(radii > 1e-6 * self.spacing)
            if not moving.size:
                break
            for group, freedom in self.by_freedom(points[moving]):
                rows = moving[group]
                step, gain = _uphill(*self.derivatives(risk, points[rows], freedom), radii[rows])
                tries = self.family.move(points[rows], STEP_LENGTHS[:, None] * step[:, None])
                heights = self.values(risk, tries)
                best = (np.arange(len(rows)), heights.argmax(axis=1))
                rose = heights[best] > risks[rows]
                points[rows[rose]], risks[rows[rose]] = tries[best][rose], heights[best][rose]
                growth = np.where(rose, 2 * STEP_LENGTHS[best[1]], 0.03)
                hopeful = (gain > LEAST_GAIN) & (risks[rows] + hope * gain > bar)
                radii[rows] = hopeful * np.minimum(radii[rows] * growth, self.spacing)
            kept = self._best_apart(points, risks)
            points, risks, radii = points[kept], risks[kept], radii[kept]
        order = np.argsort(-risks)
        return Peaks(points[order], risks[order])

    def derivatives(
        self, risk: StateFunction, points: FloatArray, freedom: int
    ) -> tuple[FloatArray, FloatArray]:
        """The gradient and the Hessian at points of one freedom, by finite differences."""
        probe, (first, second), stencil = PROBE * self.spacing, *_stencil(freedom)
        values = np.empty((len(points), len(stencil)))
        for part in ticking_chunks(len(points), len(stencil) * points.shape[1]):
            steps = np.broadcast_to(probe * stencil, (len(points[part]), *stencil.shape))
            values[part] = self.values(risk, self.family.move(points[part], steps))
        rises = values[:, 1:] - values[:, :1]
        ahead, behind = rises[:, :freedom], rises[:, freedom : 2 * freedom]
        hessian = (ahead + behind)[:, :, None] * np.eye(freedom)
        mixed = rises[:, 2 * freedom :] - ahead[:, first] - ahead[:, second]
        hessian[:, first, second] = hessian[:, second, first] = mixed
        return (ahead - behind) / (2 * probe), hessian / probe**2

    def by_freedom(self, points: FloatArray) -> list[tuple[IntArray, int]]:
        """The rows of the points that can move, grouped by their freedom."""
        freedom = self.family.freedom(points)
        return [(np.flatnonzero(freedom == each), each) for each in set(freedom.tolist()) - {0}]

    @cached_property
    def _passes(self) -> float:
        """About how many times a full search evaluates the risk for each point of the grid."""
        freedom = self.family.freedom(self.grid[:: len(self.grid) // 1000 + 1])
        return float(1 + 2 * np.mean(freedom * (freedom + 7)))

    def _cells(self, points: FloatArray, size: float) -> IntArray:
        """A name for the cell of this size in which each point's orbit lies."""
        places = self.symmetry.canonical(to_coordinates(self.family.states(points)))
        return np.asarray(np.rint(places / size).astype(np.int64) @ self.digits)

    def _distinct(self, points: FloatArray, size: float) -> IntArray:
        """The first point in each cell, in their order."""
        return np.sort(np.unique(self._cells(points, size), return_index=True)[1])

    def _best_apart(self, points: FloatArray, risks: FloatArray) -> IntArray:
        order = np.argsort(-risks)
        return order[self._distinct(points[order], 0.05 * self.spacing)]


def _uphill(
    gradient: FloatArray, hessian: FloatArray, radii: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """A step of at most the radius along each principal axis, and the gain that it promises."""
    curvatures, axes = np.linalg.eigh(hessian)
    slopes, reach = np.einsum("kij,ki->kj", axes, gradient), radii[:, None]
    newton = (slopes / np.maximum(-curvatures, LEAST_CURVATURE)).clip(-reach, reach)
    # Symmetry puts starts on saddles, where the slope alone would not move them.
    step = np.where(curvatures > 100 * LEAST_CURVATURE, np.copysign(reach, slopes), newton)
    gain = (step * (slopes + curvatures * step / 2)).sum(axis=1)
    return np.einsum("kij,kj->ki", axes, step), gain


@cache
def _stencil(freedom: int) -> tuple[IntArray, FloatArray]:
    """The pairs of axes, and the probes: the centre, each axis both ways, and each pair."""
    pairs = np.array(list(combinations(range(freedom), 2)), dtype=np.int64).reshape(-1, 2).T
    units = np.eye(freedom)
    return pairs, np.vstack([np.zeros(freedom), units, -units, units[pairs[0]] + units[pairs[1]]])
