"""The likelihood of `estimate_state`'s arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from qdecide.estimators.data.calibration import Detector
from qdecide.estimators.data.forms import as_dataset, product_systems
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.measurements.povm import Povm

__all__ = ["Observations", "observations", "product_systems"]


@dataclass(frozen=True)
class Observations:
    """A likelihood, and the calibrated detectors that it rests on."""

    likelihood: Likelihood
    detectors: Sequence[Detector] = ()
    design: str | Povm | None = None


def observations(
    counts: Any, measurement: Any, effects: Any, calibration: Any, qubit0: Any
) -> Observations:
    """Read the arguments of `estimate_state` that describe the data."""
    data = as_dataset(
        counts, measurement=measurement, effects=effects, calibration=calibration, qubit0=qubit0
    )
    likelihood, first = Likelihood.of(data), data.records[0].measurement
    design = None if effects is not None else "pauli" if len(data.records) > 1 else first.parts[0]
    return Observations(likelihood, likelihood.detectors, design)
