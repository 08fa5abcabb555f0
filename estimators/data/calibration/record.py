"""A calibration as it is given and stored."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, StrictStr, ValidationError

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import qubit_indices, require_type, whole_number
from qdecide.estimators.data.calibration.detectors import Detector, ideal_effects
from qdecide.estimators.data.calibration.tables import ROUNDING, as_tables
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.measurements.sic import fourier_matrix
from qdecide.estimators.schema import FloatField, Record, first_fault
from qdecide.estimators.states import projectors

# A readout must tell its levels apart by at least this much more than a coin does.
LEAST_CONTRAST = 0.05

_Index = Annotated[int, BeforeValidator(lambda index: whole_number("a qubit", index, least=0))]
_PerQubit = Annotated[list[FloatField], Field(min_length=1)]


class Calibration(Record):
    """What a device measured on known states, or its known error rates.

    Give one of `counts`, `confusion` and `readout_errors`. Lists start at qubit 0. The shot noise
    of `counts` widens the intervals, and the other two are taken as exact.

    Attributes:
        counts: A table for each qubit, with a row for each prepared state and a column for each
            outcome. For a plain readout the states are 0 and 1, or 0, 1 and 2 on a qutrit. For a
            POVM they are the eigenstates +X, -X, +Y, -Y, +Z and -Z, or all their products if it
            acts on several qubits. One table over all bit strings is a joint confusion matrix. The
            counts may also come as `[all_0_counts, all_1_counts]`, or as a mapping from each
            prepared bit string to its counts, and are then kept as tables.
        confusion: Probabilities in any of the forms of `counts`, for a plain readout. A matrix
            whose columns sum to 1, and whose rows do not, is transposed.
        readout_errors: For each qubit, the probabilities of reading 0 as 1 and 1 as 0, or one
            number for both.
        gate_errors: For each qubit, the probability that X leaves 0 unchanged, the share of the
            Bloch vector that √X loses, and the over-rotation of √X in radians. A second row holds
            their standard errors. Without them the gates are taken as perfect.
        device: The name of the device on which it was taken.
        noise_digest: For a simulator, the hash that tells it from others of the same name.
        physical_qubits: The qubits on which it was taken, followed by a POVM's ancillas. A run on
            another device or on other qubits refuses it.

    Raises:
        InputError: The numbers have none of these forms.

    Examples:
        >>> taken = Calibration(counts=[{"00": 98, "01": 2}, {"11": 90, "01": 10}])
        >>> [table.tolist() for table in taken.counts]
        [[[98.0, 2.0], [0.0, 100.0]], [[100.0, 0.0], [10.0, 90.0]]]
    """

    counts: list[FloatField] | None = None
    confusion: list[FloatField] | None = None
    readout_errors: _PerQubit | None = None
    gate_errors: _PerQubit | None = None
    device: Annotated[StrictStr, Field(min_length=1)] | None = None
    noise_digest: Annotated[StrictStr, Field(pattern="^[0-9a-f]+$")] | None = None
    physical_qubits: Annotated[tuple[_Index, ...], Field(min_length=1)] | None = None

    def __init__(self, /, **fields: Any) -> None:
        for name in ("counts", "confusion"):
            if fields.get(name) is not None:
                fields[name] = as_tables(name, fields[name])
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(f"calibration: {first_fault(error)}") from None
        if [self.counts, self.confusion, self.readout_errors].count(None) != 2:
            raise InputError("a calibration needs either counts or confusion or readout_errors")
        if self.physical_qubits and len(set(self.physical_qubits)) < len(self.physical_qubits):
            raise InputError("the physical_qubits of a calibration must all differ")
        for qubit, table in enumerate(self.counts or ()):
            if np.abs(table - table.round()).max() > 1e-6:
                raise InputError(
                    f"calibration counts[{qubit}] must be a table of whole numbers: "
                    "give probabilities as confusion"
                )
            if not table.sum(axis=1).all():
                raise InputError(f"calibration counts[{qubit}] has a state with no shots")
        for qubit, table in enumerate(self.confusion or ()):
            if np.abs(table.sum(axis=1) - 1).max() > ROUNDING:
                raise InputError(f"each row of calibration confusion[{qubit}] must sum to 1")
        for qubit, errors in enumerate(self.readout_errors or ()):
            if errors.shape not in ((), (2,)) or (errors < 0).any() or (errors > 1).any():
                raise InputError(
                    f"readout_errors[{qubit}] must be one or two probabilities from 0 to 1"
                )
        for qubit, errors in enumerate(self.gate_errors or ()):
            if errors.shape != (2, 3) or np.abs(errors).max() > 0.5:
                raise InputError(
                    f"gate_errors[{qubit}] must be three numbers up to 0.5 in size, and a second "
                    "row with their standard errors"
                )

    @property
    def systems(self) -> int:
        """The number of systems that it covers, whether by a table each or by a joint matrix."""
        (rows, columns), count = self._tables()[0].shape, len(self._tables())
        is_joint = count == 1 and rows == columns != 6
        return round(np.log(rows) / np.log(3 if rows % 3 == 0 else 2)) if is_joint else count

    def detectors(self, povm: Povm | None, systems: int) -> list[Detector]:
        """Fit the real measurement of each system.

        Args:
            povm: The POVM on each system, or None where gates choose a basis before a readout.
            systems: The number of systems.

        Returns:
            The detectors, the most significant first. A joint confusion matrix gives only one.

        Raises:
            InputError: The calibration is of another size or kind, or shows a useless readout.
        """
        if povm is not None:
            require_type("povm", povm, Povm)
        tables, systems = self._tables(), whole_number("systems", systems, most=10**5)
        levels = len(tables[0])
        if povm is None and len(tables) == 1 and levels in (2**systems, 3**systems):
            ideal, shape = _bases(2 if levels % 2 == 0 else 3), (levels, levels)
        elif len(tables) != systems:
            raise InputError(f"the calibration has {len(tables)} entries, and {systems} are needed")
        elif povm is None:
            ideal = _bases(3 if levels == 3 else 2)
            shape = (ideal.shape[-1], ideal.shape[-1])
        elif povm.dim.bit_count() == 1 and self.counts is not None:
            ideal, shape = povm.effects, (6 ** (povm.dim.bit_length() - 1), len(povm))
        else:
            raise InputError("a POVM is calibrated as a whole: by counts, on whole qubits")
        for system, table in enumerate(tables):
            if table.shape != shape:
                raise InputError(
                    f"calibration counts[{system}] has the shape {table.shape}, "
                    f"and this measurement needs {shape}"
                )
        found = self._fitted(ideal)
        for system, detector in enumerate(found if povm is None else ()):
            if not _tells_levels_apart(detector.confusion):
                what = f"qubit {system}" if len(tables) == systems else "some qubit"
                raise InputError(f"by the calibration, {what} is read no better than at random")
        return found[::-1]

    def error_rates(self) -> FloatArray:
        """Give each qubit's own errors under a plain readout, with those of the gates taken out.

        Returns:
            A row for each qubit from qubit 0 on, with the probabilities of reading 0 as 1 and
            1 as 0.

        Raises:
            InputError: The calibration is of a POVM or of qutrits.
        """
        if len(tables := self._tables()) < self.systems:
            return np.vstack([self.subset([qubit]).error_rates() for qubit in range(self.systems)])
        if any(table.shape != (2, 2) for table in tables):
            raise InputError("only a plain readout of qubits has two rates of error")
        return np.array([1 - each.confusion.diagonal() for each in self._fitted(_bases(2))])

    def subset(self, qubits: Sequence[int]) -> Self:
        """Keep some of the qubits, in another order if need be.

        Args:
            qubits: The indices of those to keep. The first becomes qubit 0.

        Returns:
            Their calibration. A joint matrix is averaged over the states of the others.

        Raises:
            InputError: An index is out of range, or repeated.
        """
        tables, fields = self._tables(), self.model_dump(exclude_none=True)
        width, levels = self.systems, 3 if len(tables[0]) % 3 == 0 else 2
        is_joint = width > len(tables)
        kept = qubit_indices(qubits, width)
        for name in fields.keys() - {"device", "noise_digest"}:
            if is_joint and name in ("counts", "confusion"):
                order = [*kept[::-1], *(qubit for qubit in range(width) if qubit not in kept)]
                axes, size = width - 1 - np.array(order), levels ** len(kept)
                table = tables[0].reshape((levels,) * 2 * width).transpose(*axes, *axes + width)
                table = table.reshape((size, len(tables[0]) // size) * 2).sum(axis=(1, 3))
                fields[name] = [table if name == "counts" else table / table.sum(1, keepdims=True)]
            elif len(fields[name]) % width == 0:
                # Ancillas follow the qubits, system by system.
                each = len(fields[name]) // width - 1
                ancillas = [width + each * qubit + k for qubit in kept for k in range(each)]
                fields[name] = [fields[name][index] for index in kept + ancillas]
        return type(self)(**fields)

    def _tables(self) -> list[FloatArray]:
        if self.readout_errors is None:
            return self.counts or self.confusion or []
        errors = [np.broadcast_to(each, 2) for each in self.readout_errors]
        return [np.array([[1 - up, up], [down, 1 - down]]) for up, down in errors]

    def _fitted(self, ideal: ComplexArray) -> list[Detector]:
        """A detector for each table, from system 0 on."""
        tables, qubits, found = self._tables(), ideal.shape[-1].bit_length() - 1, []
        gates: Any = [None] * len(tables)
        if self.gate_errors is not None:
            is_of_qubits = ideal.ndim == 3 or len(tables[0]) == 2
            if len(self.gate_errors) != qubits * len(tables) or not is_of_qubits:
                raise InputError("gate_errors need an entry for each qubit, and no joint matrix")
            gates = np.reshape(self.gate_errors, (len(tables), qubits, 2, 3))
        for table, own in zip(tables, gates, strict=True):
            totals = table.sum(axis=1)
            shots = totals if self.counts is not None else np.full(len(table), np.inf)
            found.append(Detector(ideal, table / totals[:, None], shots, own))
        return found


def _bases(levels: int) -> ComplexArray:
    """Mutually unbiased bases of a qubit or a qutrit, which stand for whichever were measured."""
    if levels == 2:
        return ideal_effects(None).reshape(3, 2, 2, 2)
    phases = np.exp(2j * np.pi / 3 * np.outer(range(3), [0, 0, 1]))
    return projectors(np.array([*(fourier_matrix(3) * phases[:, None]), np.eye(3)]))


def _tells_levels_apart(confusion: FloatArray) -> bool:
    """For one qubit, the least eigenvalue is 1 less the two rates of error."""
    least = np.linalg.eigvals(confusion).real.min()
    return bool(least >= LEAST_CONTRAST ** np.log2(len(confusion)))
