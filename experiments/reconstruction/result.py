"""A state estimated from a run, with the counts and the calibration that it rests on."""

from dataclasses import dataclass
from functools import cached_property

from qiskit import QuantumCircuit

from qdecide.estimators.arrays import ComplexArray, IntArray
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.labels import LabelledCounts
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.result import Interval, StateEstimate
from qdecide.experiments.backends.ideal import ideal_state
from qdecide.experiments.provenance import Provenance


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TomographyResult(StateEstimate):
    """A `StateEstimate` of the first qubits of `preparation`.

    `counts`, `measurement` and `calibration` are the arguments with which `estimate_state`
    estimates it again, under another prior or method.
    """

    counts: LabelledCounts | IntArray
    measurement: Povm | None
    calibration: Calibration | None
    preparation: QuantumCircuit
    provenance: Provenance
    dropped: int = 0

    @cached_property
    def ideal(self) -> ComplexArray | None:
        """The state without noise; None if a measurement, a reset or over 20 qubits bear on it."""
        return ideal_state(self.preparation, len(self.state))

    def figures(self) -> dict[str, Interval]:
        if self.ideal is None:
            return super().figures()
        return {"fidelity with the ideal circuit": self.fidelity(self.ideal)} | super().figures()
