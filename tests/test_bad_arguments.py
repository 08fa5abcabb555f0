"""Every public name, with each of its arguments in turn replaced by values that make no sense.

Each must be refused in one line. A file in `arguments/` gives, for one subject:

- `CALLS`: a quick valid call of each name, as a function, since some arguments are used up. A
  method is named `Class.method`, and its object comes first.
- `SENSIBLE`: under `name(argument)` or `argument`, the odd values that do make sense there.
- `SKIPPED`: under the same keys, values that are valid and start long work.
"""

import inspect
import itertools
import typing
import warnings
from contextlib import suppress
from functools import reduce
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from arguments.common import Stopped
from support.public import PUBLIC

from qdecide.estimators import InputError

ODD = (
    *(None, True, -1, 0, 10**30, 2.5, float("nan"), float("inf"), 1j),
    *("", "nonsense", b"x", object(), len, [], [None], [[1, 2], [3]], {}, {"X": 1}),
    *(np.ones(3), np.full((2, 2), np.nan), np.zeros((2, 2, 2)), np.zeros((0, 3))),
)
SUBJECTS = [
    import_module(f"arguments.{file.stem}")
    for file in sorted(Path(__file__).with_name("arguments").glob("*.py"))
    if file.stem != "common"
]
CALLS = {name: (valid, subject) for subject in SUBJECTS for name, valid in subject.CALLS.items()}
EVERYWHERE = {
    "seed": [None, 0, 10**30],
    "out": [None, "nonsense"],
    "executor": [None],
    "progress": [None, len],
    "approve": [len],
}


def is_listed(table, name, argument, odd):
    listed = [*table.get(f"{name}({argument})", ()), *table.get(argument, ())]
    return repr(odd) in map(repr, listed)


def arguments_of(function):
    """Each argument's parameter, or None for the keys of an unpacked dictionary."""
    found = {}
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind != parameter.VAR_KEYWORD:
            found[parameter.name] = parameter
        elif typing.get_origin(parameter.annotation) is typing.Unpack:
            (keys,) = typing.get_args(parameter.annotation)
            found |= dict.fromkeys(keys.__annotations__)
    return found


def faults(name, function, valid, subject):
    """The calls that take nonsense for sense, or end in anything but a one-line refusal."""
    parameters = arguments_of(function)
    tried = [each for each in dict.fromkeys([*parameters, *valid()[1]]) if each != "self"]
    for argument, odd in itertools.product(tried, ODD):
        if is_listed(getattr(subject, "SKIPPED", {}), name, argument, odd):
            continue
        positional, keywords = valid()
        try:
            function(**dict(zip(parameters, positional, strict=False)) | keywords | {argument: odd})
        except FileNotFoundError:
            continue
        except InputError as error:
            if "\n" in str(error) or len(str(error)) > 300:
                yield f"{argument}={odd!r}: {error}"
            continue
        except Stopped:
            pass
        except Exception as error:
            # A function of the caller's own may fail as it likes.
            if odd is not len:
                yield f"{argument}={odd!r}: {error!r}"
            continue
        parameter = parameters.get(argument)
        is_default = repr(odd) == repr(None if parameter is None else parameter.default)
        is_flag = isinstance(odd, int) and parameter and isinstance(parameter.default, bool)
        tables = (EVERYWHERE, subject.SENSIBLE)
        if not (is_default or (is_flag and odd in (0, 1))) and not any(
            is_listed(table, name, argument, odd) for table in tables
        ):
            yield f"{argument}={odd!r} is accepted"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("counts.csv").write_text("".join(f"{setting},0,3\n" for setting in "XYZ"))
    Path("calibration.json").write_text('{"readout_errors": [0.1]}')
    Path("circuit.qasm").write_text("OPENQASM 2.0; qreg q[1];")
    warnings.simplefilter("ignore", UserWarning)


def test_every_public_function_has_a_call():
    functions = {name for name, value in PUBLIC.items() if inspect.isfunction(value)}
    assert functions - CALLS.keys() == set()


def test_the_sweep_notices_a_function_that_accepts_nonsense():
    found = list(faults("careless", lambda size: size, lambda: ((1,), {}), SUBJECTS[0]))
    assert "size='nonsense' is accepted" in found


@pytest.mark.parametrize("name", CALLS)
def test_odd_arguments_are_refused_in_one_line(name):
    owner, *method = name.split(".")
    function, (valid, subject) = reduce(getattr, method, PUBLIC[owner]), CALLS[name]
    positional, keywords = valid()
    with suppress(Stopped):
        function(*positional, **keywords)
    assert list(faults(name, function, valid, subject)) == []
