"""What the valid calls of several subjects share."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from qiskit import QuantumCircuit

from qdecide import estimators

SAVED = Path(__file__).parents[1] / "runs" / "format-1"
SIC, MIXED, QUBIT = estimators.sic_povm(), np.eye(2) / 2, QuantumCircuit(1)
DESIGN, PRIOR = estimators.measurement_design("sic", 1), estimators.sphere_prior()
FINITE = {"prior": PRIOR, "effective_draws": 20}


class Stopped(Exception):
    """Raised by a callback, to end long work once its arguments have been checked."""


def stop(*_):
    raise Stopped


def call(*arguments, **keywords):
    return arguments, keywords


def new_axes(**options):
    return Figure().add_subplot(**options)
