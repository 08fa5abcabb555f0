"""The error of a measured risk against the number of shots."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit.primitives import BitArray

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.shot_noise import (
    expected_error,
    power_law_exponent,
    root_mean_square,
)
from qdecide.estimators.minimax import minimax_estimator
from qdecide.estimators.states import bloch_state
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block
from qdecide.experiments.papers.evidence import BARS, Chapter, Point, claims_of, points_table
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.report.content import Plot, Section, cell_text
from qdecide.experiments.report.style import exact_curve, measured_points
from qdecide.experiments.risk.experiment import RiskExperiment, RiskStudy
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each divides a block of shots, so that no repetition straddles two.
_SHOTS = np.array([10, 40, 200, 1000, 5000])
_REPETITIONS = 800
_BLOCH = (0.3, -0.5, 0.6)


class _RepeatedRisk(RiskStudy):
    """Cuts its trials into runs of `length`, and gives the error of each run's mean."""

    length: int

    def resolve(self, device: Device, budget: int) -> "_Repetitions":
        return _Repetitions(study=self)


class _Repetitions(RiskExperiment):
    study: _RepeatedRisk

    def score(self, block: Block, shots: Sequence[BitArray]) -> Any:
        return self.losses(shots)[0].reshape(-1, self.study.length).mean(axis=1)

    def conclude(self, scores: Sequence[Any], provenance: Provenance) -> Any:
        return root_mean_square(np.concatenate(scores) - self.study.analytic)


def shot_noise(options: RunOptions) -> list[Section]:
    """Repeat one experiment many times at each of several sizes."""
    state, estimator = bloch_state(_BLOCH), minimax_estimator("sic", 1)
    errors: list[Any] = []
    for shots in _SHOTS.tolist():
        study = _RepeatedRisk(description="", state=state, estimator=estimator, length=shots)
        errors.append(plan(study, shots * _REPETITIONS, **options).run())
    exact = expected_error(estimator, state, _SHOTS.astype(float))
    twice = expected_error(estimator, state, _SHOTS / 2)
    points = [
        Point(
            f"Error of the risk from {shots:,} shots",
            error,
            float(value),
            Alternative("every shot counted twice", float(other)),
            "dilation of sic",
        )
        for shots, error, value, other in zip(_SHOTS, errors, exact, twice, strict=True)
    ]
    slope = power_law_exponent(_SHOTS.astype(float), errors)
    bias = Alternative("a bias that does not average out", 0)
    falls = Claim("The exponent with which the error falls", -0.5, slope, alternative=bias)
    section = Chapter.CIRCUITS.section(
        "Shot noise",
        [
            f"The risk under the SIC circuit at the Bloch vector {_BLOCH} is measured "
            f"{_REPETITIONS} times at each size. The error falls with the exponent "
            f"{cell_text(slope)}, and is as large as independent shots make it.",
            Plot(
                "shot-noise",
                f"Root mean square distance from Eq. (17) of the estimation paper. {BARS}",
                partial(_draw, errors, exact),
                (6.0, 3.8),
            ),
            points_table("shot-noise", points),
        ],
        [falls, *claims_of(points)],
    )
    return [section]


def _draw(errors: list[Measured], exact: FloatArray, figure: "Figure") -> None:
    axes = figure.subplots()
    exact_curve(axes, _SHOTS, exact, 0, "exact: standard deviation / √shots", color="black")
    measured_points(axes, _SHOTS, errors, 0, "sampled")
    axes.set(xscale="log", yscale="log", xlabel="shots", ylabel="error of the risk (nats)")
    axes.legend()
