"""The `tomo_input` files of the Kwiat group's Quantum-Tomography library."""

import re
from functools import reduce
from itertools import product

import numpy as np

from qdecide.estimators.checks import complex_array
from qdecide.estimators.errors import InputError
from qdecide.experiments.io.counts.documents import parse_document
from qdecide.experiments.io.counts.table import Column, Table

TOMO_INPUT = re.compile(r"^tomo_input *=", re.MULTILINE)
_ARRAY = r"(?i)\b{}['\"\] ]*= *(?:np\.array\()?(\[[^=]*?\](?=\)?\s*(?:$|[a-z#]))|[\d.]+)"


def tomo_table(text: str) -> Table:
    """Read such a file.

    Args:
        text: Its text. A row of `tomo_input` has the time, the singles, the coincidences, and two
            amplitudes for each photon. With two detectors a photon, it has all 2^n coincidences.

    Returns:
        A table with a row for each count of coincidences.

    Raises:
        InputError: If the rows have another length, or the file asks for corrections.
    """
    names = "tomo_input", "intensity", "window", "efficiency", "crosstalk"
    found = (re.search(_ARRAY.format(name), text) for name in names)
    data, intensity, window, efficiency, crosstalk = (
        complex_array(name, parse_document(match[1]) if match else 0)
        for name, match in zip(names, found, strict=True)
    )
    has_crosstalk = np.count_nonzero(crosstalk) > len(np.atleast_1d(crosstalk))
    if window.any() or np.ptp(efficiency) or has_crosstalk:
        raise InputError("its window, efficiency or crosstalk is not applied: save a table instead")
    shapes = {1 + n * (2 + ports) + ports**n: (n, ports) for ports in (2, 1) for n in range(1, 7)}
    if data.ndim != 2 or data.shape[1] not in shapes or intensity.size not in (1, len(data)):
        raise InputError("a row of tomo_input has a time, singles, coincidences and amplitudes")
    (photons, ports), rows = shapes[data.shape[1]], []
    times = (intensity if np.ptp(intensity) else data[:, 0]).real.tolist()
    for number, (row, time) in enumerate(zip(data, times, strict=True)):
        kets, counts = row[-2 * photons :].reshape(photons, 2), row[1 + ports * photons :].real
        # The second detector sees the orthogonal state.
        choices = product(*([ket, ket[::-1].conj() * [1, -1]][:ports] for ket in kets))
        for choice, count in zip(choices, counts.tolist(), strict=False):
            rows.append((number * (ports - 1), reduce(np.kron, choice).tolist(), count, time))
    columns = zip(("setting", "ket", "count", "exposure"), zip(*rows, strict=True), strict=True)
    return Table([Column(role, cells, role, is_certain=True) for role, cells in columns])
