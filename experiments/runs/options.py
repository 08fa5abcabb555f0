"""What every function that samples takes, and the checks that come before any long work."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import TypeAlias, TypedDict

from qiskit.providers import BackendV2

from qdecide.estimators.checks import require_function, require_type, whole_number
from qdecide.estimators.statistics.seeds import Seed, recorded_seed
from qdecide.experiments.backends.device import Device, find_device
from qdecide.experiments.io.files import PathLike, check_new_folder
from qdecide.experiments.runs.experiment import MAX_BUDGET

# Called with the work done and the work in all.
Progress: TypeAlias = Callable[[int, int], None]


class RunOptions(TypedDict, total=False):
    """The keyword arguments of every function that samples.

    Attributes:
        backend: `"aer"` (the default), the name of a fake or a real IBM device, or any `BackendV2`.
        seed: An integer or a NumPy `Generator`, which decides the whole run. By default one is
            drawn, and kept in the result.
        out: A new or empty folder to keep the run in.
        executor: A `concurrent.futures.Executor` to simulate on.
        progress: Called with the blocks done and the blocks in all.
    """

    backend: str | BackendV2 | Device
    seed: Seed
    out: PathLike | None
    executor: Executor | None
    progress: Progress | None


def checked_options(budget: int, options: RunOptions, unit: str = "trials") -> RunOptions:
    """Refuse a bad budget or option, and settle the seed, the folder and the backend."""
    if unknown := options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    whole_number(unit, budget, most=MAX_BUDGET)
    check_helpers(options.get("executor"), options.get("progress"))
    return options | {
        "seed": recorded_seed(options.get("seed")),
        "out": None if (path := options.get("out")) is None else check_new_folder(path),
        "backend": find_device(options.get("backend", "aer")),
    }


def check_helpers(executor: object, progress: object, approve: object = None) -> None:
    """Refuse now what would otherwise fail only in the middle of a run."""
    if executor is not None:
        require_type("executor", executor, Executor)
    for name, callback in (("progress", progress), ("approve", approve)):
        if callback is not None:
            require_function(name, callback)
