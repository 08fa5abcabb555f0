"""A request, and the experiment that a device makes of it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import numpy as np
from pydantic import Field
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import real_array
from qdecide.estimators.errors import InputError
from qdecide.estimators.schema import FloatField, Record
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block
from qdecide.experiments.kinds import MERGED, MODULES
from qdecide.experiments.provenance import Provenance

Score = TypeVar("Score")
Result = TypeVar("Result")
Choices = Mapping[str, FloatArray]

MAX_BUDGET = 10**9
MAX_BLOCKS = 10**6
# The most shots of one circuit at one set of parameters: what every IBM device accepts.
MAX_SHOTS = 100_000

_KINDS: dict[str, type["Experiment[Any, Any]"]] = {}


class Round(Record):
    """Blocks that are submitted together, before any of their shots is seen.

    Attributes:
        sizes: The part of the budget that each block uses.
        choices: Named arrays that say what was decided from earlier rounds, such as the bases to
            measure in. They are stored, so that a resumed run goes on with the same ones.
    """

    sizes: Annotated[list[Annotated[int, Field(gt=0, le=MAX_BUDGET)]], Field(min_length=1)]
    choices: dict[str, FloatField] = Field(default_factory=dict)


@dataclass(frozen=True)
class History(Generic[Score]):
    """A run so far, from which an experiment chooses its next round.

    Attributes:
        budget: The budget of the whole run. Extending a run raises it.
        rounds: The rounds that are finished.
        scores: The score of each block of those rounds, in order.
        seed: The seed of the run.
    """

    budget: int
    rounds: Sequence[Round] = ()
    scores: Sequence[Score] = ()
    seed: int = 0

    @property
    def rng(self) -> np.random.Generator:
        """A random stream for choosing this round, which is the same when the run is resumed."""
        return np.random.default_rng(
            np.random.SeedSequence(self.seed, spawn_key=(len(self.rounds), 2))
        )

    @property
    def remaining(self) -> int:
        """The part of the budget that no round has used."""
        return self.budget - sum(sum(each.sizes) for each in self.rounds)


class Study(Record, Generic[Result]):
    """A request: what is to be measured, with nothing yet chosen for a device or a budget.

    It is a frozen pydantic model. One study can be planned on any number of devices.

    Attributes:
        unit: What the budget of a run counts.
    """

    unit: ClassVar[str] = "trials"

    @abstractmethod
    def resolve(self, device: Device, budget: int) -> "Experiment[Any, Result]":
        """Make every choice that depends on the device or on the first budget.

        Args:
            device: The device, with its gates and their errors.
            budget: The budget of the run as it is first planned.

        Returns:
            The experiment that answers this study on that device.
        """

    def expectation(self) -> str:
        """Say what a run should give on a perfect device."""
        return "not known in advance"

    def budget_for(self, trials: int) -> int:
        """Give the budget of so many trials, which differs where a trial takes several units."""
        return trials


class Experiment(Record, Generic[Score, Result]):
    """A study with every choice made for one device. It runs in rounds of blocks.

    It is a frozen pydantic model, whose fields are stored in the run's folder and are all that its
    analysis may use. Each block has its own random stream, so the result is the same for any
    number of workers.

    Attributes:
        kind: The name under which a folder finds this class again. By default it is the class's.
        optimise: Whether the transpiler may cancel and merge gates. By default every gate is only
            placed, routed and translated.
        twirl: Whether a device may twirl and decouple the circuits. That rewrites gates and makes
            the shots of one row depend on each other, so allow it only where the gates are not
            under test and the errors are taken across rows.
        study: What was asked. A subclass narrows its type to its own study.
    """

    kind: ClassVar[str]
    optimise: ClassVar[bool] = False
    twirl: ClassVar[bool] = False

    study: Study[Result]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("qdecide."):
            # With an inherited kind, the folder would open as the parent class.
            cls.kind = vars(cls).get("kind", cls.__name__)
            if cls.kind in MODULES | MERGED:
                raise InputError(f"the kind {cls.kind!r} is built in: choose another name")
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    @abstractmethod
    def circuits(self) -> Mapping[str, QuantumCircuit]:
        """Build the whole circuits, from the all-zero state to the measured bits, by name."""

    @abstractmethod
    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        """Make the tasks of one block, and draw its unknowns.

        Args:
            size: The part of the budget that the block uses.
            choices: The choices of its round.
            rng: The block's own random stream.

        Returns:
            The block. Its rows and shots may depend on `size` and `choices` but not on `rng`, so
            that a plan can count them.
        """

    @abstractmethod
    def score(self, block: Block, shots: Sequence[BitArray]) -> Score:
        """Reduce a block to something small, so that memory does not grow with the shots.

        Args:
            block: The block that ran.
            shots: An array of shape `(rows,)` for each of its tasks.

        Returns:
            All that `next_round` and `conclude` need of the block.
        """

    @abstractmethod
    def conclude(self, scores: Sequence[Score], provenance: Provenance) -> Result:
        """Combine the scores of the finished blocks, in their order, into the result."""

    def block_sizes(self, budget: int) -> list[int]:
        """Cut a budget into blocks, each of which fits in memory and takes seconds at most."""
        # A remainder joins the last block, since alone it may be too small for its rows.
        first = [MAX_SHOTS] * (budget // MAX_SHOTS - 1)
        return [*first, budget - sum(first)]

    def next_round(self, history: History[Score]) -> Round | None:
        """Choose the next round from the data so far. By default it uses all that is left.

        Args:
            history: The run so far, which has some of its budget left.

        Returns:
            A round within `history.remaining`, or None to end the run early.
        """
        return Round(sizes=self.block_sizes(history.remaining))

    def forecast(self, budget: int) -> list[Round]:
        """List rounds that cost what a run of this budget costs at most, for its plan.

        By default they are the first round and, if that leaves any budget, one more like it. A
        run whose shots cost money stops before a round that would pass the shots of its plan.
        """
        first = self.next_round(History(budget))
        if first is None:
            raise InputError(f"a budget of {budget:,} {self.study.unit} is too small for a round")
        rest = History(budget, [first]).remaining
        # A small extension of a run may not hold a round as large as the first.
        rounds, rest = ([first], rest) if rest >= 0 else ([], budget)
        if rest:
            rounds.append(Round(sizes=self.block_sizes(rest), choices=first.choices))
        return rounds

    def check_budget(self, budget: int) -> None:
        """Refuse a whole budget that could not be analysed, before a run starts or is extended."""

    def compile(self, device: Device) -> dict[str, QuantumCircuit]:
        """Transpile the circuits. Override this where they must share physical qubits."""
        return {
            name: compile_for(device, circuit, optimise=self.optimise)
            for name, circuit in self.circuits().items()
        }

    def expectation(self) -> str:
        """Say what the run should give on its device, before device time is spent."""
        return self.study.expectation()

    def predict(self, device: Device, circuits: Mapping[str, QuantumCircuit], budget: int) -> str:
        """Refine `expectation` with work that is done only when a plan is shown.

        Args:
            device: The device.
            circuits: The circuits as they are compiled for it.
            budget: The budget of the run.

        Returns:
            What the run should give.
        """
        return self.expectation()

    def simulation_method(self) -> str:
        """Name the Aer method that suits the circuits when there is no noise."""
        return "statevector"


def experiment_class(kind: str) -> type[Experiment[Any, Any]]:
    """Find the class of a stored experiment. A folder's own text is never imported."""
    if (kind := MERGED.get(kind, kind)) in MODULES:
        import_module(f"qdecide.experiments.{MODULES[kind]}")
    elif kind not in _KINDS:
        from importlib.metadata import entry_points

        for entry in entry_points(group="qdecide.experiments", name=kind):
            entry.load()
    if kind not in _KINDS:
        raise InputError(
            f"the run is of the unknown kind {kind!r}: import the module that defines this "
            "experiment first, or use the newer qdecide that wrote it"
        )
    return _KINDS[kind]


def vector_parameters(**vectors: FloatArray) -> dict[str, FloatArray]:
    """Name the columns of a task's parameters after the elements of `ParameterVector`s.

    Args:
        **vectors: For each vector's name, its values, of shape (rows, length).

    Returns:
        The column of each element, for `Task.parameters`.

    Raises:
        InputError: The values of a vector are not a table of real numbers.

    Examples:
        >>> list(vector_parameters(angle=np.zeros((5, 2))))
        ['angle[0]', 'angle[1]']
    """
    columns: dict[str, FloatArray] = {}
    for name, values in vectors.items():
        if (rows := real_array(name, values)).ndim != 2 or not len(rows):
            raise InputError(f"{name} must have the shape (rows, length), not {rows.shape}")
        columns |= {f"{name}[{index}]": column for index, column in enumerate(rows.T)}
    return columns


def equal_parts(total: int, most: int) -> list[int]:
    """Cut `total` into parts of `most`, and what is left."""
    if total > MAX_BLOCKS * most:
        raise InputError(
            f"the budget is more than any run of this study could finish: "
            f"it must be at most {MAX_BLOCKS * most:,}, not {total:,}"
        )
    return [most] * (total // most) + [total % most] * (total % most > 0)
