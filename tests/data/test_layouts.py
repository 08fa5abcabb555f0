"""Ordinary layouts and spellings, and columns that would change a result if they were dropped."""

import json

import numpy as np
import pytest
from data.oracles import KETS, RHO, born, labels, projector
from data.test_laboratories import (
    ALL,
    CONFUSION,
    COUNTS,
    EXPECTED,
    KNOWN,
    MISREAD,
    OTHER,
    SHOTS,
    SIXTEEN,
    body,
    entries,
    lines,
    long,
    saved,
    seen,
    time_of,
)

from qdecide.estimators import InputError, as_dataset, estimate_state
from qdecide.experiments.reconstruction import (
    counts_from_experiment,
    estimate_file,
    read_calibration,
    read_datasets,
)

QUBIT = np.array([[0.8, 0.1 - 0.25j], [0.1 + 0.25j, 0.2]])
ONE = {label: round(SHOTS * born(QUBIT, label)) for label in "HVDARL"}
PAIRS = {"Z": "HV", "X": "DA", "Y": "RL"}
# The angles of the half-wave and the quarter-wave plate, if the light meets the second first.
PLATES = {"H": "0,0", "V": "45,0", "D": "22.5,45", "A": "-22.5,45", "R": "0,45", "L": "0,-45"}
FOUR = PLATES | {"R": "-22.5,0"}


def spelt(words, between=""):
    table = dict(zip("HVDARL", words.split(), strict=True))
    return lines("state,counts", lambda p: f'"{table[p[0]]}{between}{table[p[1]]}",{seen(p)}', ALL)


def wide(header, setting=str):
    return lines(header, lambda s: ",".join([setting(s), *map(str, COUNTS[s].values())]), COUNTS)


def timed(heading, cell=time_of):
    return lines(f"basis,counts,{heading}", lambda p: f"{p},{seen(p, time_of(p))},{cell(p)}", ALL)


def ports(header, setting=str):
    return lines(header, lambda s: f"{setting(s)},{ONE[PAIRS[s][0]]},{ONE[PAIRS[s][1]]}", PAIRS)


def frame(orient):
    names, rows = ["basis", "00", "01", "10", "11"], [[s, *COUNTS[s].values()] for s in COUNTS]
    records = [dict(zip(names, row, strict=True)) for row in rows]
    return json.dumps(
        {
            "records": records,
            "index": dict(enumerate(records)),
            "columns": {
                name: {at: each[name] for at, each in enumerate(records)} for name in names
            },
            "list": {name: [each[name] for each in records] for name in names},
            "split": {"columns": names, "index": list(range(9)), "data": rows},
            "values": rows,
            "table": {"schema": {"fields": [{"name": n} for n in names]}, "data": records},
            "by outcome": {b: {s: COUNTS[s][b] for s in COUNTS} for b in names[1:]},
        }[orient]
    )


def noisy(heading, noise):
    return lines(
        f"basis,coincidences,{heading}", lambda p: f"{p},{seen(p) + noise(p)},{noise(p)}", ALL
    )


def matrix(cell, more=""):
    return lines(f",H,V,D,A,R,L{more}", lambda a: ",".join([a, *map(str, cell(a))]), "HVDARL")


def row_of(a, extra=0):
    return [seen(a + b) + extra for b in "HVDARL"]


def tomo_input(rows):
    conf = f"conf['Window'] = 0\nconf['Crosstalk'] = {np.eye(4).tolist()}"
    return f"tomo_input = np.array({rows})\n{conf}"


def photons(label):
    return [complex(each) for letter in label for each in KETS[letter]]


def said(line, header="setting,outcome,count"):
    return lines(f"{line}\n{header}", lambda s, b, n: f"{s[::-1]},{b[::-1]},{n}", entries())


TWO_QUBITS = {
    "no order in a sentence": "# qubit 0 is the left ion\n# q0 was cooled first\n" + long(),
    "a herald's analyser": lines("herald,signal,counts", lambda p: f"{p[0]},{p[1]},{seen(p)}", ALL),
    "a start alone": lines(
        "start,basis,counts", lambda p: f"{10**9 + 13 * ALL.index(p)},{p},{seen(p)}", ALL
    ),
    "a readout's frequencies": json.dumps({"readout": [6.5e9, 7.1e9], "counts": COUNTS}),
    "an order in a sentence": said("# the leftmost bit is qubit 0"),
    "an order as a list": said("# bit order: q0, q1"),
    "an order in the headings": said("", "basis (q0 q1),outcome (q0 q1),count"),
    "a stated L": json.dumps(
        {
            "notes": {"L": "(H + iV)/sqrt2"},
            "counts": {p.translate({82: "L", 76: "R"}): seen(p) for p in ALL},
        }
    ),
    "a time in a part of each record": json.dumps(
        [
            {"basis": p, "counts": seen(p, time_of(p)), "config": {"duration_s": time_of(p)}}
            for p in ALL
        ]
    ),
    "N1, N2 and N12": lines("basis,N1,N2,N12", lambda p: f"{p},9{seen(p)},8765,{seen(p)}", ALL),
    "Alice above": ",,Alice\n"
    + lines(
        ",,H,V,D,R",
        lambda b: ",".join(["Bob" * (b == "H"), b, *(str(seen(a + b)) for a in "HVDR")]),
        "HVDR",
    ),
    "a remark beside the header": lines(
        "Basis,Counts,,Pump (mW),12", lambda p: f"{p},{seen(p)}", ALL
    ),
    "a missing count": lines(
        "basis,counts,note", lambda p: f"{p},{seen(p)}" if p != "AL" else "AL,,lost", ALL
    ),
    "shots in a sentence": lines(
        f"{SHOTS} shots per setting\nbasis,outcome,p",
        lambda s, b, n: f"{s},{b},{n / SHOTS}",
        entries(),
    ),
    "lists of Paulis": json.dumps(
        {"paulis": [*EXPECTED], "evs": [*EXPECTED.values()], "shots": SHOTS}
    ),
    "Kwiat's one detector": tomo_input(
        [[time_of(p), 0, 0, seen(p, time_of(p)), *photons(p)] for p in SIXTEEN]
    ),
    "Kwiat's two detectors": tomo_input(
        [[1, 9, 9, 9, 9, *COUNTS[s].values(), *photons(projector(s, "00"))] for s in COUNTS]
    ),
    "a matrix with totals": matrix(lambda a: [*row_of(a), sum(row_of(a))], ",Total"),
    "a matrix of accidentals": "Counts\n"
    + matrix(lambda a: row_of(a, 900))
    + "Accidentals\n"
    + matrix(lambda a: [900] * 6),
    "a row of times": "\n".join(
        ",".join(map(str, row))
        for row in zip(
            ("basis", "counts", "seconds"),
            *((p, seen(p, time_of(p)), time_of(p)) for p in ALL),
            strict=True,
        )
    ),
    "accidentals below": lines("basis,counts", lambda p: f"{p},{seen(p) + 900}", ALL)
    + "Accidentals,900",
    "expected accidentals": noisy("expected accidentals", lambda p: 900),
    "a stated R": lines(
        "# R = (H - iV)/√2\nbasis,counts",
        lambda p: f"{p.translate({82: 'L', 76: 'R'})},{seen(p)}",
        ALL,
    ),
    "merged headings": lines(
        "Analyser,,Counts,,\nA,B,A,B,AB", lambda p: f"{p[0]},{p[1]},9{seen(p)},8765,{seen(p)}", ALL
    ),
    "a table for each setting": "".join(
        lines(f"Basis {s}\noutcome,count", "{},{}".format, COUNTS[s].items()) for s in COUNTS
    ),
    "plus and minus": wide("basis,pp,pm,mp,mm"),
    "pairs": json.dumps(list(COUNTS.items())),
    "a setting in the metadata": json.dumps(
        [{"metadata": {"basis": s}, "counts": COUNTS[s]} for s in COUNTS]
    ),
    "a loop's lists": lines("", lambda s: f"meas_{s}: {list(COUNTS[s].values())}", COUNTS),
    "angles as labels": spelt("H V +45 -45 R L", " "),
    "words": spelt("Horizontal Vertical Diagonal Antidiagonal Right Left", ", "),
    "eigenstates": spelt("Z+ Z- X+ X- Y+ Y-"),
    "signs first": spelt("+z -z +x -x +y -y", " "),
    "kets": spelt("0 1 + - +i -i", ","),
    "kets in brackets": spelt("|0> |1> |+> |-> |+i> |-i>"),
    "sigmas": wide("basis,00,01,10,11", lambda s: "⊗".join(f"σ{each.lower()}" for each in s)),
    "sigmas' values": lines(
        "observable,mean,shots",
        lambda p: f"sigma_{p[0]} sigma_{p[1]},{EXPECTED[p]},{SHOTS}",
        EXPECTED,
    ),
    "ports": wide("basis,TT,TR,RT,RR"),
    "H and V as ports": wide("basis,HH,HV,VH,VV"),
    "ports behind analysers": wide(
        "Alice,Bob,TT,TR,RT,RR", lambda s: f"{PAIRS[s[0]][0]},{PAIRS[s[1]][0]}"
    ),
    "bases as pairs": wide(
        "Basis A,Basis B,N++,N+-,N-+,N--", lambda s: f"{PAIRS[s[0]]},{PAIRS[s[1]]}"
    ),
    "bases with strokes": wide(
        "basis 1,basis 2,++,+-,-+,--", lambda s: ",".join("/".join(PAIRS[e]) for e in s)
    ),
    "levels": wide("basis,gg,ge,eg,ee"),
    "a stated bright state": "# bright: 1\n" + wide("basis,DD,DB,BD,BB"),
    "James et al.": lines(
        "ν\tMode 1\tMode 2\th1\tq1\th2\tq2\tCoincidences",
        lambda p: "\t".join(
            [
                str(SIXTEEN.index(p) + 1),
                f"|{p[0]}⟩",
                f"|{p[1]}⟩",
                *(a + "°" for e in p for a in FOUR[e].split(",")),
                str(seen(p)),
            ]
        ),
        SIXTEEN,
    ),
    "wave plates alone": lines(
        "HWP1,QWP1,HWP2,QWP2,counts", lambda p: f"{PLATES[p[0]]},{PLATES[p[1]]},{seen(p)}", ALL
    ),
    "a stated plate": lines(
        "First plate: QWP\nh_A,q_A,h_B,q_B,N",
        lambda p: f"{FOUR[p[0]]},{FOUR[p[1]]},{seen(p)}",
        SIXTEEN,
    ),
    "A, B and AB": lines(
        "Setting,Counts A,Counts B,Counts AB",
        lambda p: f"{p},9{seen(p)},8{time_of(p)}765,{seen(p)}",
        ALL,
    ),
    "channels": lines(
        "basis,ch1,ch2,ch12", lambda p: f"{p},9{seen(p)},8{time_of(p)}765,{seen(p)}", ALL
    ),
    "a row of units": lines(
        "basis,rate,time\n-,(kHz),ms", lambda p: f"{p},{seen(p) / 1000},{1000 * time_of(p)}", ALL
    ),
    "mixed units": timed(
        "exposure", lambda p: f"{time_of(p)} s" if p < "L" else f"{time_of(p)}000 ms"
    ),
    "a time in Chinese": timed("时间"),
    "start and end": timed(
        "start,end", lambda p: f"{7 * ALL.index(p)},{7 * ALL.index(p) + time_of(p)}"
    ),
    "start and end by the clock": timed(
        "Start time,Stop time",
        lambda p: f"9:{ALL.index(p) + 10}:00,9:{ALL.index(p) + 10}:0{time_of(p)}",
    ),
    "blocks side by side": lines(
        "basis,counts,,basis,counts",
        lambda a, b: f"{a},{seen(a)},,{b},{seen(b)}",
        zip(ALL[:18], ALL[18:], strict=True),
    ),
    "a grid of pairs": lines(
        "", lambda a: " ".join(f"{a}{b} {seen(a + b)}" for b in "HVDR"), "HVDR"
    ),
    "footers": lines("basis,counts", lambda p: f"{p},{seen(p)}", ALL)
    + "Mean,2500.0\nFidelity,0.85\nMeasured by A, 3 May, room 12\n",
    "remarks at the end of rows": lines(
        "basis,counts", lambda p: f"{p},{seen(p)}" + ",,lamp on" * (p < "H"), ALL
    ),
    "error bars": lines(
        "basis,counts,Fehler", lambda p: f"{p},{seen(p)},{seen(p) ** 0.5:.1f}", ALL
    ),
    "LaTeX": lines("Basis & Counts \\\\ \\hline", lambda p: f"$|{p}>$ & {seen(p)} \\\\", ALL),
    "a loop's lines": lines("", lambda s: f"{s} {COUNTS[s]}", COUNTS),
    "a loop's sentences": lines(
        "Running on aer", lambda s: f"Counts for basis {s}: Counter({COUNTS[s]})", COUNTS
    ),
    "a loop's tuples": lines("", lambda s: f"{tuple(s[::-1])}\n{COUNTS[s]}", COUNTS),
    "tuples of bits": str(
        {s: {tuple(map(int, b)): n for b, n in COUNTS[s].items()} for s in COUNTS}
    ),
    "tuples of letters and bits": str(
        {
            tuple(s[::-1]): {tuple(map(int, b[::-1])): n for b, n in COUNTS[s].items()}
            for s in COUNTS
        }
    ),
    "tuples in cells": lines(
        "basis,outcome,count",
        lambda s, b, n: f'{s},"({1 - 2 * int(b[0])}, {1 - 2 * int(b[1])})",{n}',
        entries(),
    ),
    "lists of bits": json.dumps(
        [{"basis": s, "outcome": [*map(int, b)], "count": n} for s, b, n in entries()]
    ),
    "bits in Qiskit's order": lines(
        "basis,q1,q0,count", lambda s, b, n: f"{s},{b[0]},{b[1]},{n}", entries()
    ),
    "a setting taken again": long() + body(long({"XY": COUNTS["XY"]})),
    "shots in the metadata": json.dumps(
        {
            "metadata": {"shots": SHOTS},
            "results": {s: [n / SHOTS for n in COUNTS[s].values()] for s in COUNTS},
        }
    ),
} | {
    f"pandas' {each}": frame(each)
    for each in ("records", "index", "columns", "list", "split", "values", "table", "by outcome")
}
ONE_QUBIT = {
    "one population": lines(
        "axis,excited state population,shots",
        lambda s: f"{s},{ONE[PAIRS[s][1]] / SHOTS},{SHOTS}",
        PAIRS,
    ),
    "transmitted and reflected": ports("basis,transmitted,reflected"),
    "N+ and N-": ports("basis,N+,N-", lambda s: "/".join(PAIRS[s])),
    "an analyser's two ports": ports("analyser,T,R", lambda s: PAIRS[s][0]),
    "up and down": ports("axis,up,down", lambda s: f"σ{s.lower()}"),
    "bright and dark": ports("bright = 0\nbasis,bright counts,dark counts"),
    "kets": lines(
        "state,counts",
        lambda w, p: f"{w},{ONE[p]}",
        zip(["0", "1", "+", "-", "+i", "-i"], ONE, strict=True),
    ),
    "degrees": lines(
        "polariser,counts",
        lambda w, p: f"{w},{ONE[p]}",
        zip(["0°", "90°", "45°", "135°", "RCP", "LCP"], ONE, strict=True),
    ),
    "kets in JSON": json.dumps(
        dict(zip(["0", "1", "+", "-", "+i", "-i"], ONE.values(), strict=True))
    ),
    "heralds": lines(
        "basis,herald counts,coincidences",
        lambda p: f"{p},{10**6 * time_of(p + 'H')},{ONE[p] * time_of(p + 'H')}",
        ONE,
    ),
    "whole percentages": lines(
        "basis,P1 (%),shots", lambda s: f"{s},{ONE[PAIRS[s][1]] // 1000},{SHOTS}", PAIRS
    ),
}


@pytest.mark.parametrize(
    ("text", "state"),
    [*((text, RHO) for text in TWO_QUBITS.values()), *((t, QUBIT) for t in ONE_QUBIT.values())],
    ids=[*TWO_QUBITS, *(f"one qubit's {name}" for name in ONE_QUBIT)],
)
def test_each_layout_gives_the_state(tmp_path, text, state):
    (dataset,) = read_datasets(saved(tmp_path, text)).values()
    assert np.abs(estimate_state(dataset, method="linear").state - state).max() < 2e-4
    assert dataset.shots > SHOTS


def role(name, role):
    return {"columns": {name: role}}


DOUBTFUL = {
    "columns of outcomes": (
        wide("basis,w,j,k,q"),
        "or an outcome",
        {"columns": dict(zip("wjkq", labels("01", 2), strict=True))},
    ),
    "net or raw": (
        "# background subtracted\n" + noisy("acc", lambda p: 900),
        "subtracted already",
        role("acc", "background"),
    ),
    "a gate": (timed("gate"), "'gate'", role("gate", "exposure")),
    "a time as on a clock": (
        timed("time", lambda p: f"0:00:0{time_of(p)}"),
        "'time'",
        role("time", "exposure"),
    ),
    "from and to": (
        timed("from,to", lambda p: f"9:{ALL.index(p) + 10}:00,9:{ALL.index(p) + 10}:0{time_of(p)}"),
        "'from'",
        {"columns": {"from": "start", "to": "end"}},
    ),
    "other counts": (
        noisy("side peak counts", lambda p: 900),
        "'side peak",
        role("side peak counts", "background"),
    ),
    "tau in JSON": (
        json.dumps(
            {"counts": {p: seen(p, time_of(p)) for p in ALL}, "tau": {p: time_of(p) for p in ALL}}
        ),
        "'tau'",
        role("tau", "exposure"),
    ),
    "tau": (timed("tau"), "'tau'.*--column", role("tau", "exposure")),
    "noise": (noisy("noise", lambda p: 900 * time_of(p)), "'noise'", role("noise", "background")),
    "steady noise": (noisy("bruit", lambda p: 900), "'bruit'", role("bruit", "background")),
    "two photons' heralds": (
        timed("heralds", lambda p: 10**6 * time_of(p)),
        "'heralds'",
        role("heralds", "exposure"),
    ),
    "dark counts": (
        lines("basis,dark counts,coincidences", lambda p: f"{p},300,{seen(p)}", ALL),
        "'dark counts'.*'ignore'",
        role("dark counts", "ignore"),
    ),
    "a dark rate": (
        "seconds: 1\n" + noisy("dark rate", lambda p: 900),
        "'dark rate'.*'background rate'",
        role("dark rate", "background rate"),
    ),
    "tau beside Pauli counts": (
        lines(
            "basis,outcome,count,tau",
            lambda s, b, n: f"{s},{b},{n * (1 + int(b, 2))},{1 + int(b, 2)}",
            entries(),
        ),
        "'tau'",
        role("tau", "exposure"),
    ),
    "bits from qubit 0 on": (
        lines("basis,q0,q1,count", lambda s, b, n: f"{s},{b[1]},{b[0]},{n}", entries()),
        "'q0'.*--qubit0",
        {"qubit0": "right"},
    ),
    "all from qubit 0 on": (
        lines("basis,q0,q1,count", lambda s, b, n: f"{s[::-1]},{b[1]},{b[0]},{n}", entries()),
        "'q0'.*--qubit0",
        {"qubit0": "left"},
    ),
    "falling letters": (
        lines("q2,q1,outcome,count", lambda s, b, n: f"{s[0]},{s[1]},{b},{n}", entries()),
        "'q1'.*--qubit0",
        {"qubit0": "right"},
    ),
    "bright or dark": (wide("basis,BB,BD,DB,DD"), "--bright", {"bright": 0}),
    "the plates' order": (
        lines(
            "HWP A,QWP A,HWP B,QWP B,counts",
            lambda p: f"{FOUR[p[0]]},{FOUR[p[1]]},{seen(p)}",
            SIXTEEN,
        ),
        "--first-plate",
        {"first_plate": "qwp"},
    ),
    "the other order": (
        lines(
            "hwp1,qwp1,hwp2,qwp2,counts",
            lambda p: f"{FOUR[p[0]]},{FOUR[p[1]]},{seen(p.translate({68: 'L', 82: 'A'}))}",
            SIXTEEN,
        ),
        "--first-plate",
        {"first_plate": "hwp"},
    ),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubt_is_refused_until_an_option_settles_it(tmp_path, name):
    text, cause, options = DOUBTFUL[name]
    with pytest.raises(InputError, match=cause):
        read_datasets(file := saved(tmp_path, text))
    assert np.abs(estimate_file(file, method="linear", **options).state - RHO).max() < 2e-4


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (long() + body(long({"ZZ": OTHER["ZZ"]})), 38),
        (
            lines(
                "basis,counts",
                lambda p, q: f"{p},{seen(q)}",
                zip(ALL + ALL[:3], ALL + ALL[3:6], strict=True),
            ),
            38,
        ),
    ],
    ids=["settings", "projectors"],
)
def test_a_part_of_another_experiment_is_not_added_unasked(tmp_path, text, row):
    with pytest.raises(InputError, match=f"row {row}: .*--pool"):
        read_datasets(saved(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        lines(
            "first,,,,second\nbasis,bits,n,,basis,bits,n",
            lambda s, b, n: f"{s},{b},{n},,{s},{b},{OTHER[s][b]}",
            entries(),
        ),
        "".join(
            lines(name, lambda s, c=c: f"{s} {c[s]}", c)
            for name, c in (("first", COUNTS), ("second", OTHER))
        ),
    ],
    ids=["side by side", "printed"],
)
def test_blocks_under_titles_are_experiments(tmp_path, text):
    found = read_datasets(saved(tmp_path, text))
    assert {name: each.labelled() for name, each in found.items()} == {
        "block = first": COUNTS,
        "block = second": OTHER,
    }


def test_columns_of_runs_are_experiments(tmp_path):
    text = lines("basis,bits,{},{}", lambda s, b, n: f"{s},{b},{n},{OTHER[s][b]}", entries())
    for names, roles in (
        (("run 1", "run 2"), {}),
        (("old", "new"), {"old": "count", "new": "count"}),
    ):
        found = read_datasets(saved(tmp_path, text.format(*names)), columns=roles)
        assert [each.labelled() for each in found.values()] == [COUNTS, OTHER]


def test_a_row_of_counts_under_an_unknown_label_is_no_remark(tmp_path):
    with pytest.raises(InputError, match="row 11: unknown setting 'cal_00'"):
        read_datasets(saved(tmp_path, wide("basis,00,01,10,11") + "cal_00,97,1,2,0"))


def test_the_records_of_two_runs_are_two_experiments(tmp_path):
    records = [
        {"counts": {bit: 5}, "metadata": {"m_idx": [i], "clbits": [0]}}
        for bit in "01"
        for i in range(3)
    ]
    found = read_datasets(saved(tmp_path, json.dumps(records)))
    assert [each.labelled()["Y"] for each in found.values()] == [{"0": 5}, {"1": 5}]


def test_nested_projectors_may_be_one_state_or_several(tmp_path):
    file = saved(tmp_path, json.dumps({a: {b: seen(a + b) for b in "HVDR"} for a in "HVDR"}))
    with pytest.raises(InputError, match="'name' may be states or the first photon"):
        read_datasets(file)
    assert len(read_datasets(file, columns={"name": "experiment"})) == 4


def test_a_program_has_the_labels_of_a_file():
    named = dict(zip(["Z+", "Z-", "X+", "X-", "Y+", "Y-"], ONE.values(), strict=True))
    # Y+ is an eigenstate, whatever R is called.
    assert np.allclose(estimate_state(named, circular="minus", method="linear").state, QUBIT)
    assert as_dataset({"σz": {"bright": 3, "dark": 4}}, bright=1).labelled() == {
        "Z": {"0": 4, "1": 3}
    }
    assert as_dataset({"XZ": [(0, 1), (0, 1), (1, 1)]}).labelled() == {"XZ": {"01": 2, "11": 1}}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"all1": KNOWN["11"], "all0": KNOWN["00"]}),
        json.dumps({"counts": {"all_zeros": KNOWN["00"], "all_ones": KNOWN["11"]}}),
        json.dumps({"confusion": (100 * CONFUSION).tolist()}),
        json.dumps({"assignment_matrix": (100 * CONFUSION.T).tolist()}),
        lines("", lambda row: ",".join(f"{100 * p:.2f}%" for p in row), CONFUSION),
        lines(
            "prepared,00,01,10,11",
            lambda b, row: ",".join([b, *(f"{100 * p:.2f}" for p in row)]),
            zip(labels("01", 2), CONFUSION, strict=True),
        ),
        "qubit,P(1|0),P(0|1)\n0,0.02,0.1\n1,0.03,0.06",
        json.dumps({"q1": {"F0": 0.97, "F1": 0.94}, "q0": {"F0": 0.98, "F1": 0.9}}),
    ],
    ids=lambda text: text[:20],
)
def test_calibrations_by_name_and_in_percent(tmp_path, text):
    calibration = read_calibration(saved(tmp_path, text))
    found = estimate_state(MISREAD, calibration=calibration, method="linear")
    assert np.abs(found.state - RHO).max() < 2e-4


def test_bare_mitigated_records_need_the_order_of_their_qubits():
    def record(index, metadata, counts):
        inner = {"composite_index": [index], "composite_metadata": [metadata]}
        return {
            "counts": counts,
            "metadata": inner | {"experiment_type": "MitigatedStateTomography"},
        }

    # The tomography took the calibration's qubits in the other order.
    records = [
        record(0, {"state_label": b}, {k[::-1]: n for k, n in KNOWN[b].items()})
        for b in ("00", "11")
    ]
    records += [
        record(1, {"m_idx": ["ZXY".index(e) for e in s[::-1]], "clbits": [0, 1]}, MISREAD[s])
        for s in MISREAD
    ]
    with pytest.raises(InputError, match="measurement_indices="):
        counts_from_experiment(records)
    counts = counts_from_experiment(records, measurement_indices=[1, 0])
    assert np.abs(estimate_state(counts, method="linear").state - RHO).max() < 2e-4
