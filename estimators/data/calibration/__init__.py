"""What a noisy device really measures, from its counts on known states."""

from qdecide.estimators.data.calibration.detectors import Detector, ideal_effects
from qdecide.estimators.data.calibration.record import Calibration
from qdecide.estimators.data.calibration.uncertainty import (
    Shifts,
    each_state_shift,
    is_uncertain,
    varied_detectors,
)

__all__ = [
    "Calibration",
    "Detector",
    "Shifts",
    "each_state_shift",
    "ideal_effects",
    "is_uncertain",
    "varied_detectors",
]
