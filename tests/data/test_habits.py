"""Units, conventions and habits of writing that must never change a result in silence."""

import json

import numpy as np
import pytest
from data import oracles
from data.oracles import RHO, born, labels
from qiskit.quantum_info import Pauli

from qdecide.estimators import InputError, as_dataset, estimate_state
from qdecide.experiments.io.files import read_text
from qdecide.experiments.reconstruction import (
    estimate_file,
    read_calibration,
    read_counts,
    read_datasets,
)

COUNTS = oracles.pauli_counts(RHO, 100_000)
TURNED = {s[::-1]: {b[::-1]: n for b, n in each.items()} for s, each in COUNTS.items()}
SEEN = {label: round(100_000 * born(RHO, label)) for label in labels("HVDARL", 2)}
EXCESS = {p: round(50_000 * np.trace(RHO @ Pauli(p).to_matrix()).real) for p in labels("IXYZ", 2)}
BITS = labels("01", 2)
TIMES = {label: 1 + number * 7 % 5 for number, label in enumerate(SEEN)}


def projectors(header, row):
    return "\n".join([header, *(row(label, SEEN[label], TIMES[label]) for label in SEEN)])


def paulis(header, row, counts=COUNTS):
    return "\n".join([header, *(row(s, b, n) for s in counts for b, n in counts[s].items())])


def saved(folder, text, name="counts.txt"):
    (folder / name).write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
    return folder / name


FILES = {
    "NumPy's header": projectors(
        "# label counts accidentals", lambda p, n, t: f"{p} {n + 900} 900"
    ),
    "a time in any language": projectors(
        "basis,counts,tid (s)", lambda p, n, t: f"{p},{n * t},{t}"
    ),
    "units in the cells": projectors("basis,counts,time", lambda p, n, t: f"{p},{n * t},{t} s"),
    "a rate in powers": projectors("basis,counts [s⁻¹],seconds", lambda p, n, t: f"{p},{n},{t}"),
    "a delay": projectors("basis,counts,delay time (ps)", lambda p, n, t: f"{p},{n},{t}"),
    "stated accidentals": projectors(
        "# accidentals: 90\nbasis,cc", lambda p, n, t: f"{p},{n + 90}"
    ),
    "raw beside net counts": projectors(
        "basis,raw,accidentals,true coincidences", lambda p, n, t: f"{p},{n + 300},300,{n}"
    ),
    "dark counts": projectors("basis,dark,cc,acc", lambda p, n, t: f"{p},300,{n + 90},90"),
    "Bob's rows": "\n".join(
        [
            "Bob\\Alice,H,V,D,R",
            *(",".join([b, *(str(SEEN[a + b]) for a in "HVDR")]) for b in "HVDR"),
        ]
    ),
    "an order in the metadata": {"metadata": {"qubit0": "left"}, "counts": TURNED},
    "an order at the end": paulis("basis,bits,count", "{},{},{}".format, TURNED)
    + "\n# qubit0: left",
    "an order in words": paulis(
        "# qubit 0 is on the left\nbasis,bits,n", "{},{},{}".format, TURNED
    ),
    "rising columns": paulis("q1,q2,outcome,count", lambda s, b, n: f"{s[0]},{s[1]},{b},{n}"),
    "Qiskit's result": {
        "backend_name": "any",
        "results": [
            {"header": {"name": s}, "data": {"counts": {hex(int(b, 2)): c[b] for b in c}}}
            for s, c in COUNTS.items()
        ],
    },
    "a header and rows": {"header": ["basis", "counts"], "rows": [*SEEN.items()]},
    "hours": projectors("basis,counts,hours", lambda p, n, t: f"{p},{n * t},{t}"),
    "parities": "\n".join(
        ["pauli,even,odd", *(f"{p},{50_000 + n},{50_000 - n}" for p, n in EXCESS.items())]
    ),
    "1 as the identity": "\n".join(
        ["pauli,value,shots"]
        + [f"{'⊗'.join(p).replace('I', '1')},{n / 50_000},100000" for p, n in EXCESS.items()]
    ),
    "flattened records": "\n".join(
        ["basis," + ",".join(f"counts.{b}" for b in BITS)]
        + [",".join([s, *(str(c.get(b, 0)) for b in BITS)]) for s, c in COUNTS.items()]
    ),
    "g and e": paulis(
        "basis,outcome,n", lambda s, b, n: f"{s},{b.translate({48: 'g', 49: 'e'})},{n}"
    ),
    "remarks": paulis(
        "setting,outcome,count,result,duration", lambda s, b, n: f"{s},{b},{n},ok,{n}"
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_the_state_is_the_same(tmp_path, name):
    assert np.abs(estimate_file(saved(tmp_path, FILES[name]), method="ml").state - RHO).max() < 1e-3


@pytest.mark.parametrize(
    ("rate", "time", "counts"),
    [("Hz", "msec", 6), ("kHz", "μs", 6), ("counts/min", "h", 360_000), ("s^-1", "mins", 360_000)],
)
def test_units_give_the_number_of_counts(tmp_path, rate, time, counts):
    rows = [f"basis,rate ({rate}),time ({time})", *(f"{label},1000,1" for label in "HVDARL")]
    assert read_datasets(saved(tmp_path, "\n".join(rows)))[""].shots == counts


@pytest.mark.parametrize(
    "text",
    [
        "axis,P1,shots\nX,0.2,1000\nY,0.5,1000\nZ,0.3,1000",
        "basis,outcome,count,shots\nX,1,200,1000\nY,1,500,1000\nZ,1,300,1000",
        {"shots": 1000, "counts": {"X": {"0": 800}, "Y": {"0": 500}, "Z": {"0": 700}}},
    ],
)
def test_the_rest_of_a_qubits_shots_go_to_its_other_outcome(tmp_path, text):
    ones = {"X": 200, "Y": 500, "Z": 300}
    assert read_counts(saved(tmp_path, text)) == {
        s: {"0": 1000 - n, "1": n} for s, n in ones.items()
    }


@pytest.mark.parametrize(("heading", "unit"), [("accidentals (%)", ""), ("accidentals", "%")])
def test_a_share_of_accidentals_is_not_taken_for_their_number(tmp_path, heading, unit):
    text = projectors(f"basis,counts,{heading}", lambda p, n, t: f"{p},{n},{t}{unit}")
    with pytest.raises(InputError, match="a share"):
        read_datasets(saved(tmp_path, text))


def test_a_hexadecimal_outcome_is_no_heading(tmp_path):
    found = read_counts(saved(tmp_path, {"Z" * 9: {"0x1cc": 5, "0x0": 2}}))
    assert found == {"Z" * 9: {"111001100": 5, "000000000": 2}}


@pytest.mark.parametrize("setting", ["XZ", "XZZ"])
def test_a_herald_among_hexadecimal_outcomes_needs_no_letter(setting):
    found = as_dataset({setting: {"0x5": 7, "0x4": 9, "0x3": 2}}, postselect={0: 1})
    assert found.labelled() == {"XZ": {"10": 7, "01": 2}}


@pytest.mark.parametrize(
    "beside",
    [
        {"readout_errors": [[0.02, 0.1]]},
        {"confusion_matrix": [[0.98, 0.02], [0.1, 0.9]]},
        {"readout_calibration": {"readout_errors": [[0.02, 0.1]]}},
    ],
)
def test_a_calibration_beside_the_counts_is_applied(tmp_path, beside):
    counts = {s: {"0": 54_000, "1": 46_000} for s in "XYZ"}
    found = estimate_file(saved(tmp_path, {"counts": counts, **beside}), method="ml")
    np.testing.assert_allclose(found.state, np.eye(2) / 2, atol=1e-3)


@pytest.mark.parametrize(
    "text", ["prepared,0,1\n0,980,20\n1,100,900", "measured\\prepared,0,1\n0,980,100\n1,20,900"]
)
def test_a_calibrations_corner_names_its_rows(tmp_path, text):
    counts = {s: {"0": 54_000, "1": 46_000} for s in "XYZ"}
    calibration = read_calibration(saved(tmp_path, text))
    found = estimate_state(counts, calibration=calibration, method="ml")
    np.testing.assert_allclose(found.state, np.eye(2) / 2, atol=1e-3)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "utf-8") for text in ("σx,-0.27\nσy,0.1\n", "X,−0.2\nY,−0.1\n", "t (µs)\n1\n")),
        *((text, "cp1252") for text in ("t (µs)\n1\n", "Coïncidences\n1\n", "20 °C\nH,1\n")),
        *(("σx\t1\nH\t2\n", each) for each in ("utf-16", "utf-8-sig")),
    ],
)
def test_short_texts_keep_their_characters(tmp_path, text, encoding):
    (tmp_path / "short.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "short.txt", 1) == text
