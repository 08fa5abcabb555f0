"""The study that measures a user's state, calibrates the measurement and estimates."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cached_property, partial
from itertools import product
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from qiskit import QuantumCircuit

from qdecide.circuits.povm.naimark import povm_circuit
from qdecide.circuits.reconstruction.readout import Readout, known_state_circuit
from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.labels import CountTable, LabelledCounts
from qdecide.estimators.data.limits import MAX_QUBITS
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.reconstruction.estimate import EstimateWarning, estimate_state
from qdecide.estimators.reconstruction.posterior.chains import ConvergenceError
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.schema import ComplexField
from qdecide.experiments.backends.device import Device
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.reconstruction.placement import as_written, calibration_for, layout_for
from qdecide.experiments.reconstruction.report import estimate_section, estimate_summary
from qdecide.experiments.reconstruction.result import TomographyResult
from qdecide.experiments.report.content import Section, Table
from qdecide.experiments.runs.study import MAX_SHOTS, Block, Provenance, Study, equal_parts

MAX_REPEATS = 1000
_BLOCK_EXECUTIONS = 2_000_000


class Tallies(NamedTuple):
    """Counts by setting and outcome; and by system, known state and outcome."""

    counts: IntArray
    calibration: IntArray


class TomographyStudy(Study[Tallies, TomographyResult]):
    """Measure the first `qubits` qubits of `preparation`, by `effects` or else by Pauli settings.

    `origin`, `laid_out` and `dropped` are those of `UserState`. `calibrate` is None until the
    device decides it. Each known state is measured `repeats` times as often as each setting.
    """

    kind: ClassVar[str] = "tomography"
    unit: ClassVar[str] = "shots"

    preparation: CircuitField
    qubits: Annotated[int, Field(gt=0, le=MAX_QUBITS)]
    origin: tuple[NonNegativeInt, ...]
    laid_out: bool
    dropped: NonNegativeInt
    effects: ComplexField | None
    calibrate: bool | None
    repeats: Annotated[int, Field(gt=0, le=MAX_REPEATS)]
    calibration: Calibration | None
    method: str
    prior: str
    effective_draws: PositiveInt | None = None

    @cached_property
    def povm(self) -> Povm | None:
        """The POVM on each system."""
        return None if self.effects is None else Povm(self.effects)

    @cached_property
    def readout(self) -> Readout:
        """The measurement as a circuit."""
        return Readout(self.qubits, None if self.povm is None else povm_circuit(self.povm))

    def adapted(self, device: Device, budget: int) -> Self:
        study = self
        if self.calibrate is None:
            study = self.replaced(calibrate=device.is_noisy and self.calibration is None)
        if self.method == "minimax":
            if study.calibrate or study.calibration:
                raise InputError("the minimax estimator takes no calibration: turn it off")
            from qdecide.estimators.minimax.problem import family_for

            # Too many copies are refused before any are measured.
            copies = budget * len(self.readout.settings())
            family_for(measurement_design(self.povm or "pauli", copies), None)
        return study

    def circuits(self) -> list[QuantumCircuit]:
        sources = [self.preparation] + [known_state_circuit(self.qubits)] * bool(self.calibrate)
        return [self.readout.circuit(source) for source in sources]

    def compiled(self, device: Device) -> list[QuantumCircuit]:
        layout = layout_for(device, self.readout, self.origin, laid_out=self.laid_out)
        main = as_written(device, self.readout, self.preparation, layout)
        return [main, calibration_for(device, main, self.qubits)] if self.calibrate else [main]

    def block_sizes(self, budget: int) -> list[int]:
        rows = self._block(1).executions
        return equal_parts(budget, min(MAX_SHOTS, max(1, _BLOCK_EXECUTIONS // rows)))

    def draw(self, size: int, rng: np.random.Generator) -> Block:
        return self._block(size)

    def score(self, block: Block, bits: Sequence[IntArray]) -> Tallies:
        readout = self.readout
        shape = (readout.outcomes,) * readout.systems
        joint = np.ravel_multi_index(tuple(readout.decode(bits[0])[::-1]), shape)
        counts = _histograms(joint, readout.outcomes**readout.systems)
        if not self.calibrate:
            return Tallies(counts, np.zeros(0, dtype=np.int64))
        known = bits[1].reshape(len(readout.known_states()), -1)
        tables = [_histograms(each, readout.outcomes) for each in readout.decode(known)]
        return Tallies(counts, np.array(tables))

    def conclude(self, scores: Sequence[Tallies], provenance: Provenance) -> TomographyResult:
        table, known = (np.sum(parts, axis=0) for parts in zip(*scores, strict=True))
        calibration = Calibration(counts=list(known)) if self.calibrate else self.calibration
        counts = self._labelled(table) or table[0]
        measurement = None if isinstance(counts, dict) else self.povm
        estimate = self._estimate(
            partial(estimate_state, counts, measurement=measurement, calibration=calibration),
            provenance.seed,
        )
        shared = {field.name: getattr(estimate, field.name) for field in fields(estimate)}
        shared |= {"seed": provenance.seed, "remarks": (*estimate.remarks, *self._remarks())}
        return TomographyResult(
            **shared,
            counts=counts,
            measurement=measurement,
            calibration=calibration,
            preparation=self.preparation,
            provenance=provenance,
        )

    def expectation(self) -> str:
        return f"the state of {self.qubits} qubit{'s' * (self.qubits > 1)}"

    def summary(self, result: TomographyResult) -> dict[str, Any]:
        calibration = result.calibration
        return estimate_summary(result, target=result.ideal) | {
            "backend": result.provenance.backend,
            "dropped_measurements": self.dropped,
            "counts": result.counts,
            "calibration": calibration and calibration.model_dump(mode="json", exclude_none=True),
        }

    def section(self, result: TomographyResult) -> Section:
        shown = estimate_section(result, target=result.ideal)
        parts = [*shown.parts, f"Measured on {result.provenance.backend}, seed {result.seed}."]
        if isinstance(result.counts, dict) and result.calibration is None:
            rows = [(s, *pair) for s, counts in result.counts.items() for pair in counts.items()]
            parts.append(Table("counts", "Counts", ("setting", "outcome", "count"), rows, False))
        return Section(shown.title, parts)

    def _estimate(self, fit: Callable[..., StateEstimate], seed: int) -> StateEstimate:
        try:
            draws = self.effective_draws
            return fit(method=self.method, prior=self.prior, effective_draws=draws, seed=seed)
        except ConvergenceError:
            # Raising would lose counts that may have cost device time.
            remark = (
                "The sampler did not converge, so this is a point fit without intervals. "
                "Estimate its counts again with a larger max_steps."
            )
            warnings.warn(remark, EstimateWarning, stacklevel=2)
            return replace(fit(method="hedged"), remarks=(remark,))

    def _block(self, shots: int) -> Block:
        known = np.repeat(self.readout.known_states(), self.repeats, axis=0)
        return Block((self.readout.settings(), *[known] * bool(self.calibrate)), shots)

    def _labelled(self, table: IntArray) -> LabelledCounts | None:
        """The counts under their settings' labels, if the measurement has any."""
        if self.effects is None:
            settings = ["".join(letters) for letters in product("XYZ", repeat=self.qubits)]
        elif np.array_equal(self.effects, sic_povm(2).effects):
            settings = ["S" * self.qubits]
        else:
            return None
        labelled = CountTable()
        for setting, row in zip(settings, table.tolist(), strict=True):
            labelled.add(setting, enumerate(row))
        return labelled.labelled()

    def _remarks(self) -> list[str]:
        remarks = []
        if self.dropped:
            verb = "s were" if self.dropped > 1 else " was"
            remarks.append(
                f"{self.dropped} final measurement{verb} dropped: this is the state before."
            )
        if idle := sorted({*range(self.qubits)} - {*active_qubits(self.preparation)}):
            remarks.append(f"No gate acts on the result's qubit {' or '.join(map(str, idle))}.")
        if self.calibrate:
            what = "Readout" if self.effects is None else "The whole POVM, gates included,"
            remarks.append(f"{what} was calibrated in the same run.")
        elif self.calibration is not None:
            remarks.append("The measurement's errors were taken from the given calibration.")
        return remarks


def _histograms(outcomes: IntArray, size: int) -> IntArray:
    return np.array([np.bincount(row, minlength=size) for row in outcomes])
