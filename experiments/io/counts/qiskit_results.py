"""Counts from qiskit-experiments' `StateTomography`, and from a Sampler's result."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from qdecide.estimators.checks import require_type
from qdecide.estimators.data.labels import CountTable, LabelledCounts
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted


def counts_from_experiment(data: Any) -> LabelledCounts:
    """The counts of a `StateTomography` run: its `ExperimentData`, or that one's `data()`."""
    analysis = getattr(getattr(data, "experiment", None), "analysis", None)
    basis = getattr(getattr(analysis, "options", None), "measurement_basis", None)
    if basis is not None and basis.name != "PauliMeasurementBasis":
        raise InputError(f"the experiment measured in {basis.name}, not in the Pauli basis")
    records = data.block_for_results().data() if hasattr(data, "block_for_results") else data
    if not isinstance(records, Iterable):
        raise InputError(f"an ExperimentData is needed, not {type(data).__name__}")
    table = CountTable()
    for record in records:
        add_experiment_record(table, record)
    return table.labelled()


def add_experiment_record(table: CountTable, record: Any) -> None:
    """Add one circuit's counts, summed over the bits that the user's own circuit measured."""
    try:
        metadata, counts = record["metadata"], record["counts"]
        if metadata.get("p_idx") or metadata.get("cond_clbits"):
            raise InputError("process tomography and conditional states cannot be read")
        setting = "".join({0: "Z", 1: "X", 2: "Y"}[index] for index in metadata["m_idx"])[::-1]
        places = metadata["clbits"][::-1]
        if len(set(places)) < len(places):
            raise ValueError
        pairs = []
        for key, count in getattr(counts, "pairs", counts.items()):
            value = int(key, 16) if key.startswith("0x") else int(key.replace(" ", ""), 2)
            if value < 0:
                raise ValueError
            pairs.append(("".join(str(value >> place & 1) for place in places), count))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(
            "a record of StateTomography needs counts of bit strings, "
            "and the metadata m_idx and clbits"
        ) from None
    table.add(setting, pairs)


def counts_from_sampler(
    result: Iterable[Any], settings: Sequence[str] | None = None, *, register: str | None = None
) -> LabelledCounts:
    """The counts in a `SamplerV2` result.

    `settings` labels each circuit, or each of its sets of parameters, in order; by default the
    label is a circuit's `metadata["setting"]`. The outcome is `register`, or else all registers
    joined as `get_counts()` joins them.
    """
    if not isinstance(result, Iterable) or isinstance(result, Mapping | str):
        raise InputError(f"a Sampler's result is needed, not {type(result).__name__}")
    if settings is not None and not np.iterable(settings):
        raise InputError(f'settings must be a list, as in ["XX", "XY"], not {quoted(settings)}')
    if register is not None:
        require_type("register", register, str)
    found = []
    for pub in result:
        if not hasattr(pub, "join_data"):
            raise InputError(f"a Sampler's result is needed, and it holds {type(pub).__name__}")
        names = list(pub.data)
        if not names or register not in (None, *names):
            raise InputError(f"the register {quoted(register)} is not among the result's {names}")
        bits = pub.join_data(names if register is None else [register])
        label = pub.metadata.get("circuit_metadata", {}).get("setting")
        found += [(label, bits.get_counts(place or None)) for place in np.ndindex(bits.shape)]
    labels = [label for label, _ in found] if settings is None else list(settings)
    if len(labels) != len(found) or any(label is None for label in labels):
        raise InputError(
            f"the result holds {len(found)} circuits: give as many settings, "
            "or set each circuit's metadata['setting']"
        )
    table = CountTable()
    for label, (_, counts) in zip(labels, found, strict=True):
        table.add(label, counts.items())
    return table.labelled()
