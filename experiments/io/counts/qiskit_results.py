"""Counts from the tomography of qiskit-experiments, and from a Sampler's result."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qdecide.estimators.checks import require_type
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset, LabelledCounts
from qdecide.estimators.data.judge import dataset_of
from qdecide.estimators.data.labels import measurement_of
from qdecide.estimators.data.rows import Rows
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.table import FileReading

# The state of each index in qiskit-experiments' bases of inputs.
_INPUTS = {"PauliPreparationBasis": "01+r", "Pauli6PreparationBasis": "01+-rl"}
_ASSUMED = "Bare records of qiskit-experiments do not name their bases, so Pauli's are assumed."
# Rates of readout error that differ by less than this count as equal.
_ALIKE = 0.002


class _Part(NamedTuple):
    """One experiment's share of a circuit. `path` leads to it through batches and parallels."""

    path: tuple[int, ...]
    is_mitigated: bool
    metadata: Mapping[str, Any]
    counts: list[tuple[int, Any]]


def are_experiment_records(content: Any) -> bool:
    """Whether a parsed document is what `ExperimentData.data()` gives, or one record of it."""
    first = content[0] if isinstance(content, list) and content else content
    metadata = first.get("metadata") if isinstance(first, dict) else None
    return isinstance(metadata, dict) and bool({"m_idx", "composite_metadata"} & metadata.keys())


def experiment_datasets(data: Any, reading: FileReading) -> dict[str, Dataset]:
    """Find each tomography in a run of qiskit-experiments.

    Args:
        data: Its `ExperimentData`, or the records of that one's `data()`.
        reading: The caller's options.

    Returns:
        The dataset of each with its calibration, under its index among the components, or under
        "" if there is only one. One that is conditional has one for each value of its condition.

    Raises:
        InputError: If there is no tomography, or it has other bases than Pauli's.
    """
    records = data.block_for_results().data() if hasattr(data, "block_for_results") else data
    if not isinstance(records, Iterable) or isinstance(records, Mapping | str | bytes):
        raise InputError(f"an ExperimentData is needed, not {type(data).__name__}")
    runs: dict[int, dict[tuple[int, ...], list[_Part]]] = defaultdict(lambda: defaultdict(list))
    seen, found = Counter[str](), {}
    try:
        for record in records:
            pairs = getattr(record["counts"], "pairs", None) or record["counts"].items()
            counts = [(_value(key), count) for key, count in pairs]
            # Among bare records, a circuit that comes again is of another run.
            seen[key := repr(record["metadata"])] += records is data
            for part in _parts(_Part((), False, record["metadata"], counts)):
                runs[seen[key]][part.path].append(part)
        for run, experiments in runs.items():
            start = [f"run = {run}"] * (len(runs) > 1)
            for path, parts in sorted(experiments.items()):
                siblings = experiments.get((*path[:-1], 0), [])
                for name, dataset in _datasets(data, parts, siblings, reading):
                    found[", ".join(filter(None, [*start, name]))] = dataset
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError):
        found = {}
    if not found:
        raise InputError(
            "a record of StateTomography needs counts of bit strings, "
            "and the metadata m_idx and clbits"
        )
    return found if len(found) > 1 else {"": found.popitem()[1]}


def _value(key: str) -> int:
    if (value := int(key, 16) if key.startswith("0x") else int(key.replace(" ", ""), 2)) < 0:
        raise ValueError
    return value


def _bits(value: int, places: Sequence[int]) -> str:
    """Some bits of a number, of which the first stands on the right."""
    if len(set(places)) < len(places):
        raise ValueError
    return "".join(str(value >> place & 1) for place in reversed(places))


def _parts(whole: _Part) -> Iterator[_Part]:
    if (inner := whole.metadata.get("composite_metadata")) is None:
        yield whole
        return
    is_mitigated = str(whole.metadata.get("experiment_type")).startswith("Mitigated")
    for place, index in enumerate(whole.metadata["composite_index"]):
        counts = whole.counts
        if clbits := whole.metadata.get("composite_clbits"):
            counts = [(int(_bits(value, clbits[place]), 2), count) for value, count in counts]
        yield from _parts(_Part((*whole.path, index), is_mitigated, inner[place], counts))


def _datasets(
    data: Any, parts: list[_Part], siblings: list[_Part], reading: FileReading
) -> Iterator[tuple[str, Dataset]]:
    if "m_idx" not in parts[0].metadata:
        return
    path, is_mitigated = parts[0].path, parts[0].is_mitigated
    inputs, is_named = _bases(data, parts)
    calibration = _calibration(data, parts[0], siblings, reading.measurement_indices)
    notes = () if is_named else (_ASSUMED,)
    rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for _, _, metadata, counts in parts:
        setting = "".join(dict(enumerate("ZXY"))[index] for index in metadata["m_idx"])[::-1]
        prepared = "".join(dict(enumerate(inputs))[i] for i in metadata.get("p_idx") or ())[::-1]
        # The bits that the user's own circuit measured are summed over.
        merged: dict[tuple[str, str], Any] = defaultdict(int)
        for value, count in counts:
            condition = _bits(value, metadata.get("cond_clbits") or ())
            merged[condition, _bits(value, metadata["clbits"])] += count
        for (condition, outcome), count in merged.items():
            rows[condition].append((setting, outcome, count, prepared))
    for condition, own in sorted(rows.items()):
        roles = ("setting", "outcome", "value", "input")[: 3 + bool(own[0][-1])]
        cells = dict(zip(roles, zip(*own, strict=True), strict=False))
        dataset = dataset_of(Rows(cells, "count"), reading)
        place = ".".join(map(str, path[: len(path) - is_mitigated]))
        name = ", ".join(filter(None, [place, condition and f"condition = {condition}"]))
        yield name, replace(dataset, calibration=calibration, notes=notes)


def _bases(data: Any, parts: list[_Part]) -> tuple[str, bool]:
    """The inputs' labels by index, and whether the experiment itself named its bases."""
    if (experiment := getattr(data, "experiment", None)) is None:
        is_six = any(index > 3 for part in parts for index in part.metadata.get("p_idx") or ())
        return _INPUTS["Pauli6PreparationBasis" if is_six else "PauliPreparationBasis"], False
    for index in parts[0].path:
        experiment = experiment.component_experiment(index)
    given = experiment.config().kwargs
    measured = getattr(given.get("measurement_basis"), "name", "PauliMeasurementBasis")
    prepared = getattr(given.get("preparation_basis"), "name", "PauliPreparationBasis")
    if measured != "PauliMeasurementBasis" or prepared not in _INPUTS:
        name = prepared if prepared not in _INPUTS else measured
        raise InputError(f"the experiment used the basis {quoted(name)}, and not Pauli's")
    return _INPUTS[prepared], True


def _calibration(
    data: Any, part: _Part, siblings: list[_Part], kept: Sequence[int] | None
) -> Calibration | None:
    """The readout circuits that come first in a tomography's batch, on its own qubits."""
    labels = [each.metadata.get("state_label", each.metadata.get("label", "")) for each in siblings]
    if not labels or not all(labels):
        return None
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for label, each in zip(labels, siblings, strict=True):
        for value, count in each.counts:
            counts[label][_bits(value, range(len(label)))] += count
    calibration, width = Calibration(counts=counts), len(part.metadata["m_idx"])
    if "component_metadata" in (metadata := getattr(data, "metadata", {})):
        for index in part.path[:-1]:
            metadata = metadata["component_metadata"][index]
        taken = list(metadata["component_metadata"][0]["physical_qubits"])
        measured = metadata["component_metadata"][part.path[-1]]["m_qubits"]
        is_covered = {*measured} <= {*taken}
        return calibration.subset([*map(taken.index, measured)]) if is_covered else None
    # Where all qubits are read alike, their order changes nothing.
    if kept is None and np.ptp(calibration.error_rates(), axis=0).max() < _ALIKE:
        kept = range(width)
    if kept is None or len(kept) != width:
        raise InputError(
            "bare records do not say which qubits of their calibration were measured, or in what "
            "order: give the ExperimentData itself, or the experiment's measurement_indices= or "
            f"--measurement-indices, which by default are {','.join(map(str, range(width)))}"
        )
    return calibration.subset(kept)


def counts_from_sampler(
    result: Iterable[Any], settings: Sequence[str] | None = None, *, register: str | None = None
) -> LabelledCounts:
    """Collect the counts in a `SamplerV2` result.

    Args:
        result: The result.
        settings: The label of each circuit, or of each of its sets of parameters, in order. By
            default it is a circuit's `metadata["setting"]`.
        register: The register that holds the outcome. By default all are joined, as
            `get_counts()` joins them.

    Returns:
        The counts, as `estimate_state` takes them. Circuits with the same label add up.

    Raises:
        InputError: If a label is missing or unknown, or there is no such register.
    """
    if not isinstance(result, Iterable) or isinstance(result, Mapping | str):
        raise InputError(f"a Sampler's result is needed, not {type(result).__name__}")
    if isinstance(settings, Mapping) or not (settings is None or np.iterable(settings)):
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
    if not found or len(labels) != len(found) or any(label is None for label in labels):
        raise InputError(
            f"the result holds {len(found)} circuits: give as many settings, "
            "or set each circuit's metadata['setting']"
        )
    merged: dict[str, Counter[str]] = defaultdict(Counter)
    for label, (_, counts) in zip(labels, found, strict=True):
        setting = label if isinstance(label, str | tuple) else repr(label)
        merged[str(measurement_of(setting, "right").label)].update(counts)
    return {label: dict(counts) for label, counts in merged.items()}
