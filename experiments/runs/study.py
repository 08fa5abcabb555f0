"""What an experiment must say of itself, so that any backend can run it and a folder resume it."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from qiskit import QuantumCircuit

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import whole_number
from qdecide.estimators.schema import Record
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import Device
from qdecide.experiments.report.content import Section

Score = TypeVar("Score")
Result = TypeVar("Result")

# The most shots of one circuit at one set of parameters: what every IBM device accepts.
MAX_SHOTS = 100_000
NO_PARAMETERS: FloatArray = np.zeros((1, 0))
_LEAST_DRAWS, _ENOUGH_DRAWS = 30, 500
_SHOT_SECONDS = 5e-6
_BLOCK_SHOTS = 250_000


@dataclass(frozen=True)
class Block:
    """A piece of a run, which is sampled, stored and scored as one.

    `values[i]` has a row for each setting of circuit i's parameters, in the order of its
    `parameters`: `NO_PARAMETERS` runs a plain circuit once, and no rows skip it. Every row gets
    `shots` shots, at most `MAX_SHOTS`. `truths` holds what was drawn, for scoring alone.
    """

    values: tuple[FloatArray, ...]
    shots: int
    truths: dict[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def executions(self) -> int:
        """The shots of all its rows."""
        return self.shots * sum(len(rows) for rows in self.values)


@dataclass(frozen=True)
class Provenance:
    """Where a result came from: enough to repeat it."""

    backend: str
    seed: int
    folder: Path | None = None


class Study(Record, Generic[Score, Result]):
    """An experiment. Its fields are what was asked, and are all that its analysis may use.

    A run's budget (trials, or shots) is cut into blocks. Each has its own random stream, so the
    result is the same for any number of workers, and more blocks extend a run.
    """

    # Its key in `runs.catalogue`, and what its budget counts.
    kind: ClassVar[str]
    unit: ClassVar[str] = "trials"

    @abstractmethod
    def circuits(self) -> Sequence[QuantumCircuit]:
        """The whole circuits, from the all-zero state to at most 63 measured bits."""

    @abstractmethod
    def block_sizes(self, budget: int) -> list[int]:
        """Cut a budget into blocks, each of which fits in memory and takes seconds at most."""

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> Block:
        """Draw the unknowns of one block."""

    @abstractmethod
    def score(self, block: Block, bits: Sequence[IntArray]) -> Score:
        """Reduce a block to something small. `bits[i]` is (rows, shots), clbit 0 the lowest bit."""

    @abstractmethod
    def conclude(self, scores: Sequence[Score], provenance: Provenance) -> Result:
        """Combine the scores of the blocks."""

    @abstractmethod
    def summary(self, result: Result) -> dict[str, Any]:
        """The result as `--json` prints it."""

    @abstractmethod
    def section(self, result: Result) -> Section:
        """The result as the terminal and the report show it."""

    def adapted(self, device: Device, budget: int) -> Self:
        """This study with every choice made that depends on the device or on the first budget."""
        return self

    def compiled(self, device: Device) -> list[QuantumCircuit]:
        """The circuits, transpiled. Override it where they must share physical qubits."""
        return [compile_for(device, circuit) for circuit in self.circuits()]

    def expectation(self) -> str:
        """What the run should give, to be shown before device time is spent."""
        return "not known in advance"

    def simulation_method(self) -> str:
        """The Aer method that suits the circuits when there is no noise."""
        return "statevector"

    def example_block(self, size: int) -> Block:
        """A block with the shapes that every one of this size has."""
        return self.draw(size, np.random.default_rng(0))

    def __getstate__(self) -> dict[str, Any]:
        # A worker gets the fields alone, and rebuilds what it needs of the cached properties.
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return super().__getstate__() | {"__dict__": fields}

    def replaced(self, **changes: Any) -> Self:
        """A copy with other field values, and nothing cached."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**fields | changes)


class SharedDrawStudy(Study[Score, Result]):
    """A study in which `shots` trials share each draw of the unknowns.

    A new draw costs a simulation, or a set of parameters on a device, and a further shot much
    less. Standard errors are taken across draws.
    """

    shots: Annotated[int, Field(gt=0, le=MAX_SHOTS)] | None = None
    block_draws: PositiveInt = 1000

    def sharing(self, budget: int, draw_seconds: float, run_seconds: float = 10) -> Self:
        """This study with as few shots to a draw as keep a run short, unless they were given."""
        # Few draws make a poor standard error, so slow ones get more time.
        draws = max(
            run_seconds / draw_seconds,
            min(_ENOUGH_DRAWS, 4 * run_seconds / draw_seconds),
            _LEAST_DRAWS,
        )
        # Past the shots that take as long as their draw, further draws buy more precision.
        worthwhile = int(np.clip(draw_seconds / _SHOT_SECONDS, 100, 2000))
        shots = self.shots or min(math.ceil(budget / draws), worthwhile)
        most = min(1 / draw_seconds, _BLOCK_SHOTS / shots, 1000)
        return self.replaced(shots=shots, block_draws=max(1, int(most)))

    def block_sizes(self, budget: int) -> list[int]:
        shots = self.shots or 1
        draws, rest = divmod(budget, shots)
        return [part * shots for part in equal_parts(draws, self.block_draws)] + [rest] * (rest > 0)

    def block_shape(self, size: int) -> tuple[int, int]:
        """The draws in a block of `size` trials, and the shots of each."""
        shots = min(size, self.shots or 1)
        return size // shots, shots


def checked_shots(shots: int | None) -> int | None:
    """The shots that a caller wants each draw to have, if any number was given."""
    return None if shots is None else whole_number("shots", shots, most=MAX_SHOTS)


def equal_parts(total: int, most: int) -> list[int]:
    """`total` as parts of `most`, and what is left."""
    return [most] * (total // most) + [total % most] * (total % most > 0)
