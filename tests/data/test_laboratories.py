"""Files as laboratories write them. Each is made from one state, and must give it back."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from data import oracles
from data.oracles import PSI, RHO, born, ket, labels
from qiskit.quantum_info import Pauli

from qdecide.estimators import InputError, estimate_state, sic_povm
from qdecide.experiments.reconstruction import (
    estimate_file,
    read_calibration,
    read_counts,
    read_datasets,
    read_process,
)

SHOTS = 100_000
COUNTS = oracles.pauli_counts(RHO, SHOTS)
OTHER = oracles.pauli_counts(RHO.conj()[::-1, ::-1], SHOTS)
ALL = labels("HVDARL", 2)
SIXTEEN = labels("HVDR", 2)
EXPECTED = {p: np.trace(Pauli(p).to_matrix() @ RHO).real for p in labels("IXYZ", 2)}


def seen(label, time=1):
    return round(SHOTS * time * born(RHO, label))


def time_of(label):
    return 1 + ALL.index(label) * 7 % 5


def lines(header, row, items):
    return (
        "\n".join(
            [header, *(row(*each) if isinstance(each, tuple) else row(each) for each in items)]
        )
        + "\n"
    )


def entries(counts=COUNTS):
    return [(setting, bits, n) for setting in counts for bits, n in counts[setting].items()]


def long(counts=COUNTS, header="setting,outcome,count", more=""):
    return lines(header, lambda s, b, n: f"{s},{b},{n}{more}", entries(counts))


def signs(bits):
    return bits.replace("0", "+").replace("1", "-")


def amplitudes(label):
    return " ".join(f"{each:.6f}".replace("j", "i") for each in ket(label))


def saved(folder, content, name="data.txt"):
    (file := Path(folder) / name).write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return file


PROJECTORS = {
    "no header": lines("", lambda p: f"{p}\t{seen(p)}", SIXTEEN),
    "colons": lines("Bell state, 10 s each", lambda p: f"{p}: {seen(p)}", ALL),
    "kets": lines("State;Anzahl", lambda p: f"|{p}>;{seen(p)}", SIXTEEN),
    "two analysers": lines(
        "A,B,Singles A,Singles B,Coincidences",
        lambda p: f"{p[0]},{p[1]},9{seen(p)},8765,{seen(p)}",
        ALL,
    ),
    "two analysers, no header": lines("", lambda p: f"{p[0]} {p[1]} {seen(p)}", SIXTEEN),
    "dashes": lines("basis,counts", lambda p: f"{p[0]}-{p[1]},{seen(p)}", SIXTEEN),
    "signs": lines(
        "basis,counts", lambda p: f"{p.replace('D', '+').replace('A', '-')},{seen(p)}", ALL
    ),
    "signs in JSON": json.dumps({p.replace("D", "+").replace("A", "-"): seen(p) for p in ALL}),
    "wave plates": lines(
        "Mode 1,Mode 2,q1,q2,n", lambda p: f"|{p[0]}⟩,|{p[1]}⟩,0,0,{seen(p)}", SIXTEEN
    ),
    "Bob first": lines("Bob, Alice, counts", lambda p: f"{p[1]}, {p[0]}, {seen(p)}", ALL),
    "numbered photons": lines("pol_0,pol_1,counts", lambda p: f"{p[1]},{p[0]},{seen(p)}", ALL),
    "numbered rows and plates": lines(
        "Measurement,Mode 1,Mode 2,HWP1,QWP1,N",
        lambda p: f"{ALL.index(p) + 1},{p[0]},{p[1]},22.5,45,{seen(p)}",
        ALL,
    ),
    "a matrix": lines(
        "Alice\\Bob,H,V,D,A,R,L",
        lambda a: ",".join([a, *(str(seen(a + b)) for b in "HVDARL")]),
        "HVDARL",
    ),
    "one row": ",".join(f"N_{p}" for p in ALL) + "\n" + ",".join(str(seen(p)) for p in ALL),
    "exposures": lines(
        "Projection;Counts;Integration time (s)",
        lambda p: f"{p};{seen(p, time_of(p))};{time_of(p)},0",
        ALL,
    ),
    "rates": lines(
        "basis,Rate (kHz),t (ms)", lambda p: f"{p},{seen(p) / 1000},{1000 * time_of(p)}", SIXTEEN
    ),
    "a stated time": lines(
        "# exposure: 8\nbasis,counts/s", lambda p: f"{p},{seen(p) / 8:.4f}", ALL
    ),
    "accidentals": lines(
        "label,raw counts,acc,net counts",
        lambda p: f"{p},{seen(p) + 900 * time_of(p)},{900 * time_of(p)},{seen(p)}",
        SIXTEEN,
    ),
    "accidental rates": lines(
        "label,counts,dark rate,seconds",
        lambda p: f"{p},{seen(p, time_of(p)) + 900 * time_of(p)},900,{time_of(p)}",
        ALL,
    ),
    "efficiencies": lines(
        "label,counts,efficiency", lambda p: f"{p},{seen(p, time_of(p) / 5)},{time_of(p) / 5}", ALL
    ),
    "projectors' probabilities": lines(
        "projector,probability,shots",
        lambda p: f"{p},{born(RHO, p):.6f},{SHOTS * time_of(p)}",
        SIXTEEN,
    ),
    "a basis's own intensity": lines(
        "basis,outcome,count",
        lambda s, b, n: f"{s},{oracles.projector(s, b)},{n * (1 + s.count('X'))}",
        entries(),
    ),
    "plus and minus": json.dumps({p.replace("D", "P").replace("A", "M"): seen(p) for p in ALL}),
    "lists": json.dumps(
        {"labels": ALL, "counts": [seen(p, time_of(p)) for p in ALL], "times": [*map(time_of, ALL)]}
    ),
    "objects": json.dumps(
        {"data": {p: {"counts": seen(p, time_of(p)), "seconds": time_of(p)} for p in ALL}}
    ),
    "records": json.dumps([{"projector": p, "coincidences": seen(p), "hwp": 3} for p in ALL]),
    "tuples": str({tuple(p): seen(p) for p in ALL}),
    "own kets": lines("ket,counts", lambda p: f"{amplitudes(p)},{seen(p)}", SIXTEEN),
    "a ket for each photon": lines(
        "ket A;ket B;counts", lambda p: f"{amplitudes(p[0])};{amplitudes(p[1])};{seen(p)}", ALL
    ),
    "kets in JSON": json.dumps(
        {"kets": [[str(a) for a in ket(p)] for p in SIXTEEN], "counts": [*map(seen, SIXTEEN)]}
    ),
    "named kets": json.dumps(
        {
            "kets": {f"k{p}": amplitudes(p) for p in SIXTEEN},
            "counts": {f"k{p}": seen(p) for p in SIXTEEN},
        }
    ),
    "effects by setting": json.dumps(
        {
            "counts": [
                [(1 + s.count("Z")) * n for n in each.values()] for s, each in COUNTS.items()
            ],
            "effects": {
                part: getattr(
                    np.array(
                        [
                            [np.outer(v := ket(oracles.projector(s, b)), v.conj()) for b in each]
                            for s, each in COUNTS.items()
                        ]
                    ),
                    part,
                ).tolist()
                for part in ("real", "imag")
            },
        }
    ),
}
PAULIS = {
    "expectation values": lines(
        "Operator,Value,Std,Shots", lambda p: f"<{p}>,{EXPECTED[p]:.5f},0.01,{SHOTS}", EXPECTED
    ),
    "expectation values in JSON": json.dumps({"shots": SHOTS, "expectation_values": EXPECTED}),
    "expectation values in a row": f"shots: {SHOTS}\n"
    + lines(",".join(EXPECTED), str, [",".join(map(str, EXPECTED.values()))]),
    "eigenvalues": lines(
        "pauli,eigenvalue,count",
        lambda p, s: f"{p},{s},{round(SHOTS * (1 + s * EXPECTED[p]) / 2)}",
        [(p, s) for p in list(EXPECTED)[1:] for s in (1, -1)],
    ),
    "signs as outcomes": lines(
        "basis,outcome,count", lambda s, b, n: f"{s},{signs(b)},{n}", entries()
    ),
    "probabilities": lines(
        "basis,outcome,probability,shots", lambda s, b, n: f"{s},{b},{n / SHOTS},{SHOTS}", entries()
    ),
    "percentages": lines(
        f"# shots = {SHOTS}\nbasis;state;population",
        lambda s, b, n: f"{s};{b};{100 * n / SHOTS:.4f} %".replace(".", ","),
        entries(),
    ),
    "populations in columns": lines(
        "basis,P00,P01,P10,P11,N",
        lambda s: ",".join([s, *(str(n / SHOTS) for n in COUNTS[s].values()), str(SHOTS)]),
        COUNTS,
    ),
    "decimal outcomes": lines(
        "basis,outcome,count", lambda s, b, n: f"{s},{int(b, 2)},{n}", entries()
    ),
    "a column for each qubit": lines(
        "basis_q0,basis_q1,q0,q1,count",
        lambda s, b, n: f"{s[1]},{s[0]},{b[1]},{b[0]},{n}",
        entries(),
    ),
    "Alice and Bob": lines(
        "Alice basis,Bob basis,Alice result,Bob result,events",
        lambda s, b, n: f"{s[0]},{s[1]},{1 - 2 * int(b[0])},{1 - 2 * int(b[1])},{n}",
        entries(),
    ),
    "a stated order": lines(
        "# qubit0: left\nsetting,outcome,count",
        lambda s, b, n: f"{s[::-1]},{b[::-1]},{n}",
        entries(),
    ),
    "rows without a header": lines(
        "", lambda s: " ".join([s, *map(str, COUNTS[s].values())]), COUNTS
    ),
    "one detector": lines(
        "basis,outcome,count,exposure",
        lambda s, b, n: f"{s},{b},{n * (1 + int(b, 2))},{1 + int(b, 2)}",
        entries(),
    ),
    "remarks": lines(
        "basis,outcome,remark,count", lambda s, b, n: f"{s},{b},long time,{n}", entries()
    ),
    "exponents": lines(
        "basis outcome count", lambda s, b, n: f"{s} {int(b):.18e} {n:.18e}", entries()
    ),
    "a dict in each cell": lines("basis,counts", lambda s: f'{s},"{COUNTS[s]}"', COUNTS),
    "markdown": lines(
        "| basis | outcome | count |\n|---|---|---|",
        lambda s, b, n: f"| {s} | {b} | {n} |",
        entries(),
    ),
    "pages": long(dict(list(COUNTS.items())[:4]))
    + "\nPage 2\n"
    + long(dict(list(COUNTS.items())[4:])),
    "a job for each setting": lines(
        "run,setting,outcome,count", lambda s, b, n: f"job-{s.lower()}7,{s},{b},{n}", entries()
    ),
    "round-off": json.dumps(
        {s: {b: n / SHOTS * SHOTS * (1 + 1e-15) for b, n in COUNTS[s].items()} for s in COUNTS}
    ),
    "quasi-distributions": json.dumps(
        [
            {
                "basis": s,
                "shots": SHOTS,
                "quasi_dist": {int(b, 2): n / SHOTS for b, n in COUNTS[s].items()},
            }
            for s in COUNTS
        ]
    ),
    "shots beside each setting": json.dumps(
        {
            s: {"shots": SHOTS, "probabilities": [n / SHOTS for n in COUNTS[s].values()]}
            for s in COUNTS
        }
    ),
    "parallel lists": json.dumps({"settings": list(COUNTS), "counts": list(COUNTS.values())}),
    "a data frame": json.dumps(
        {
            name: dict(enumerate(cells))
            for name, cells in zip(
                ("basis", "bits", "count"), zip(*entries(), strict=True), strict=True
            )
        }
    ),
    "rows in JSON": json.dumps([["setting", "outcome", "count"], *entries()]),
    "wrapped": json.dumps({"meta": {"qubits": 2, "backend": "x"}, "results": COUNTS}),
    "printed by NumPy": "counts = "
    + str({s: {b: np.int64(n) for b, n in COUNTS[s].items()} for s in COUNTS}),
    "UTF-16": long().replace(",", "\t").encode("utf-16"),
    "Windows": ("Messung März, 20 µs\r\n" + long().replace(",", ";")).encode("cp1252"),
}


@pytest.mark.parametrize(
    "content", [*PROJECTORS.values(), *PAULIS.values()], ids=[*PROJECTORS, *PAULIS]
)
def test_each_form_gives_the_state(tmp_path, content):
    assert np.abs(estimate_file(saved(tmp_path, content), method="linear").state - RHO).max() < 2e-4


def test_a_count_before_three_bits_is_no_comma_of_thousands(tmp_path):
    file = saved(tmp_path, "setting,count,outcome\nZZZ,5,001\nZZZ,7,110\n")
    assert read_counts(file) == {"ZZZ": {"001": 5, "110": 7}}


def test_projectors_state_their_conventions_and_options_change_them(tmp_path):
    file = saved(tmp_path, PROJECTORS["no header"])
    assert "R is (H + iV)/√2" in " ".join(estimate_file(file, method="linear").notes)
    turned = estimate_file(file, method="linear", circular="minus", qubit0="left")
    order = [0, 2, 1, 3]
    assert np.abs(turned.state - RHO.conj()[order][:, order]).max() < 2e-4
    assert "R is (H - iV)/√2" in " ".join(turned.notes)
    assert np.abs(estimate_state(read_counts(file), method="linear").state - RHO).max() < 2e-4


def workbook(folder, sheets):
    def sheet(rows):
        def cell(value):
            text = f' t="inlineStr"><is><t>{value}</t></is>'
            return f"<c{text if isinstance(value, str) else f'><v>{value}</v>'}</c>"

        written = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        return f"<worksheet><sheetData>{written}</sheetData></worksheet>"

    with zipfile.ZipFile(file := folder / "book.xlsx", "w") as book:
        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr("xl/workbook.xml", f"<workbook><sheets>{listed}</sheets></workbook>")
        kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        links = "".join(
            f'<Relationship Id="{n}" Type="{kind}/worksheet" Target="worksheets/{n}.xml"/>'
            for n in sheets
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        root = f'<Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        for name, rows in sheets.items():
            book.writestr(f"xl/worksheets/{name}.xml", sheet(rows))
    return file


def test_a_workbook_has_an_experiment_on_each_sheet(tmp_path):
    sheets = {
        "notes": [["Taken in May"]],
        "ions": [["Basis", "Outcome", "Count"], *((s, int(b), n) for s, b, n in entries())],
        "photons": [["Basis", "Rate", "Seconds"], *((p, seen(p) / 1000, 1000) for p in ALL)],
        "Normalised": [["Basis", "Counts"], *((p, seen(p) / 7e6) for p in ALL)],
    }
    found = read_datasets(workbook(tmp_path, sheets))
    assert list(found) == ["ions", "photons"]
    for dataset in found.values():
        assert np.abs(estimate_state(dataset, method="linear").state - RHO).max() < 2e-4
        assert "'notes' has no counts" in " ".join(dataset.notes)


def body(text):
    return text.split("\n", 1)[1]


TWO = {
    "a named column": long(header="setting,outcome,count,circuit", more=",A")
    + body(long(OTHER, more=",B")),
    "any column": long(header="setting,outcome,count,Winkel", more=",0.5")
    + body(long(OTHER, more=",1.5")),
    "a sweep in time": long(header="setting,outcome,count,time", more=",0")
    + body(long(OTHER, more=",20")),
    "inputs": long(header="setting,outcome,count,input", more=",0+")
    + body(long(OTHER, more=",1-")),
    "merged cells": "run,setting,outcome,count\nfirst"
    + "".join(f",{s},{b},{n}\n" for s, b, n in entries())
    + "second"
    + "".join(f",{s},{b},{n}\n" for s, b, n in entries(OTHER)),
    "repeated headers": long() + long(OTHER),
    "titles": "Circuit A\n" + long() + "angle,0.5\n" + body(long(OTHER)),
    "comments": long() + "# second\n" + body(long(OTHER)),
    "a blank line": long() + "\n" + body(long(OTHER)),
    "other headers": long() + long(OTHER, header="basis,bits,n"),
    "keys": json.dumps({"A": COUNTS, "X": OTHER}),
    "keys with counts": json.dumps({"runs": {"a": {"counts": COUNTS}, "b": {"counts": OTHER}}}),
    "a list": json.dumps([COUNTS, OTHER]),
    "a list of runs": json.dumps([{"theta": 1, "counts": COUNTS}, {"theta": 2, "counts": OTHER}]),
    "records": json.dumps(
        [{"setting": s, "counts": c[s], "day": d} for d, c in enumerate([COUNTS, OTHER]) for s in c]
    ),
}


@pytest.mark.parametrize("form", TWO)
def test_two_experiments_are_never_added_unasked(tmp_path, form):
    found = read_datasets(file := saved(tmp_path, TWO[form]))
    assert [each.labelled() for each in found.values()] == [COUNTS, OTHER]
    assert read_counts(file, experiment=list(found)[1]) == OTHER
    assert read_counts(file, pool=True)["XY"]["01"] == COUNTS["XY"]["01"] + OTHER["XY"]["01"]
    with pytest.raises(InputError, match=r"2 experiments.*experiment="):
        read_counts(file)


def test_a_prepared_polarisation_names_an_experiment_and_no_outcome(tmp_path):
    rows = [(state, label) for state in "HD" for label in SIXTEEN]
    text = lines("state,projector,result", lambda state, p: f"{state},{p},{seen(p)}", rows)
    found = read_datasets(saved(tmp_path, text))
    assert list(found) == ["state = H", "state = D"]
    assert np.abs(estimate_state(found["state = D"], method="linear").state - RHO).max() < 2e-4


def test_single_shots_are_split_by_their_run_and_not_by_their_number(tmp_path):
    rng = np.random.default_rng(1)
    shots = [
        (run, s, i, int(rng.random() < run / 3)) for run in (1, 2) for s in "XYZ" for i in range(50)
    ]
    text = lines(
        ",day,basis,shot,bit,photons",
        lambda r, s, i, b: f"7,{r},{s},{i},{b},{20 * b + i % 3 * i % 7}",
        shots,
    )
    found = read_datasets(saved(tmp_path, text), columns={"photons": "ignore"})
    for run, dataset in enumerate(found.values(), start=1):
        assert dataset.labelled()["Y"]["1"] == sum(
            b for r, s, _, b in shots if (r, s) == (run, "Y")
        )
    assert list(found) == ["day = 1", "day = 2"]
    memory = json.dumps({"XZ": ["01", "11", "01"]})
    assert read_counts(saved(tmp_path, memory)) == {"XZ": {"01": 2, "11": 1}}


@pytest.mark.parametrize(
    ("text", "cause", "options"),
    [
        (
            long(header="basis,bits,Anzahl"),
            "one shot, or 'Anzahl'",
            {"columns": {"anzahl": "count"}},
        ),
        (long() + body(long()), "--pool", {"pool": True}),
        (lines("basis,rate", lambda p: f"{p},{seen(p) / 4}", ALL), "--seconds", {"exposures": 4}),
        (
            lines("pauli,expectation", lambda p: f"{p},{EXPECTED[p]}", EXPECTED),
            "--shots",
            {"shots": SHOTS},
        ),
        (
            json.dumps({s: [n / SHOTS for n in COUNTS[s].values()] for s in COUNTS}),
            "--shots",
            {"shots": SHOTS},
        ),
        (
            lines("basis,counts,time", lambda p: f"{p},{seen(p)},{10 + 12 * ALL.index(p)}", ALL),
            "clock.*--column",
            {"columns": {"Time": "ignore"}},
        ),
        (
            lines("basis,rate,background,seconds", lambda p: f"{p},{seen(p) + 500},500,2", ALL),
            "'background rate'.*--column",
            {"columns": {"background": "background rate"}},
        ),
        (
            lines("basis,ch1,ch12", lambda p: f"{p},{5 * seen(p) + 7000},{seen(p)}", ALL),
            "'ch1' and 'ch12'.*--column",
            {"columns": {"ch12": "count"}},
        ),
        (
            json.dumps(
                np.rint(
                    SHOTS
                    * oracles.written_out([sic_povm(2).effects] * 2).reshape(16, -1)
                    @ RHO.T.ravel()
                ).real.tolist()
            ),
            "measurement",
            {"measurement": "sic"},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_file_with_two_readings_names_the_option_that_settles_it(tmp_path, text, cause, options):
    with pytest.raises(InputError, match=cause):
        read_datasets(file := saved(tmp_path, text))
    assert np.abs(estimate_file(file, method="linear", **options).state - RHO).max() < 2e-4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("setting,outcome,count,note\nZ,0,5\nZ,1,1,000\n", "row 3: 1,000"),
        ("setting,outcome,count,note\nZ,0,1,250\nZ,1,2,750\n", "row 2: 1,250"),
        ("basis,counts,shots,day\nH,5,2000,May\nV,1,250,2000\nD,7,2000,May", "row 3: 1,250"),
        ("basis,counts\nHH,5\nHQ,7\n", "row 3: 'HQ'"),
        ("basis,counts\nHQ,5\nHV,7\nVV,7\n", "row 2: 'HQ'"),
        ("setting,00,01,10,11\nZZ,1,2,3,4\nZY,1,000\n", "row 3: 1,000"),
        ('{"counts": {"H": 5, "V": 7}, "seconds": [1, 2]}', "'seconds' must be one number"),
        ("HH,NaN\nHV,7\nVV,7\n", "row 1 is neither"),
        ("ket,count\n1 0,NaN\n0 1,7\n", "row 2: .*nan"),
        ("setting,outcome,count\nZ,0,\nZ,1,\n", "'count' is empty"),
        (
            lines("setting,outcome", lambda s, b, _: f"{s},{b}", entries()),
            "no column holds its count",
        ),
        ("basis,counts,rate\nH,50,5\nV,70,14\n", "'rate' may hold times"),
        ("basis,counts,note\nHH,5\nHQ,7\n", "row 3: 'HQ'"),
        ("basis,counts\nHH,5\nHVV,7\n", "row 3: 'HVV'"),
        ("basis,counts\nH,5\nV,-0.5\n", "row 3: .*raw counts"),
        ("basis,net\nH,5\nV,7\n", "no column holds raw counts"),
        ("basis,counts,seconds\nH,5,1\nV,7,\n", "row 3: under 'seconds'"),
        ("basis,counts\nXX,5\nXY,7\n", "need their outcomes"),
        ("pauli,expectation,shots\nX,1.2,100\n", "row 2: .*no expectation value"),
        ("ket,count\n1 0,5\n1 1,7\n", "differ in length"),
        ('{"qubit0": "top", "counts": {"Z": {"0": 1}}}', "'qubit0' must be"),
        (
            '{"shots": 9, "counts": {"Z": {"0": 1.1, "1": -0.1}}}',
            "raw counts and their calibration",
        ),
        ("{'Z': {'0': print(1)}}", "nor a printed dict"),
    ],
)
def test_a_wrong_file_is_refused_with_its_place(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_datasets(saved(tmp_path, text))


def test_damaged_files_of_every_form_are_read_or_refused(tmp_path):
    rng, pieces = np.random.default_rng(2), [*'{}[]",;:\n\t -.01HXe#', "", "null", "1e999", "[]"]
    texts = [
        text
        for text in (*PROJECTORS.values(), *PAULIS.values(), *TWO.values())
        if isinstance(text, str)
    ]
    refused = 0
    for text in texts * 4:
        for _ in range(rng.integers(1, 4)):
            at = int(len(text) * rng.random() ** 3)
            text = text[:at] + pieces[rng.integers(len(pieces))] + text[at + rng.integers(4) :]
        try:
            read_datasets(saved(tmp_path, text))
        except InputError:
            refused += 1
    assert 0 < refused < len(texts) * 4


CONFUSION = np.kron([[0.97, 0.03], [0.06, 0.94]], [[0.98, 0.02], [0.1, 0.9]])
MISREAD = {
    s: dict(zip(each, np.rint([*each.values()] @ CONFUSION), strict=True))
    for s, each in COUNTS.items()
}
KNOWN = {
    b: dict(zip(labels("01", 2), np.rint(1e6 * row), strict=True))
    for b, row in zip(labels("01", 2), CONFUSION, strict=True)
}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"counts": [KNOWN["00"], KNOWN["11"]]}),
        json.dumps({"00": KNOWN["00"], "11": KNOWN["11"]}),
        json.dumps({"assignment_matrix": CONFUSION.T.tolist()}),
        lines("", lambda row: " ".join(map(str, row)), CONFUSION.round(6)),
        lines(
            "prepared,00,01,10,11",
            lambda b: ",".join([b, *(str(int(n)) for n in KNOWN[b].values())]),
            KNOWN,
        ).replace("prepared", ""),
        lines(
            "count,prepared,measured", lambda s, b, n: f"{n:.0f},{int(s)},{int(b)}", entries(KNOWN)
        ),
    ],
    ids=[
        "all 0 and all 1",
        "named states",
        "Qiskit's matrix",
        "a bare matrix",
        "a labelled matrix",
        "rows",
    ],
)
def test_each_form_of_a_calibration_undoes_the_errors(tmp_path, text):
    calibration = read_calibration(saved(tmp_path, text))
    assert (
        np.abs(estimate_state(MISREAD, calibration=calibration, method="linear").state - RHO).max()
        < 2e-4
    )


def test_sheets_may_be_the_parts_of_one_experiment(tmp_path):
    known = [["prepared", *KNOWN], *([b, *row.values()] for b, row in KNOWN.items())]
    by_setting = {s: [["outcome", "count"], *MISREAD[s].items()] for s in MISREAD}
    by_kind = {
        "Counts": [["basis", "n"], *((p, seen(p) + 900) for p in ALL)],
        "Accidentals": [["basis", "n"], *((p, 900) for p in ALL)],
    }
    for sheets in (by_setting | {"Readout": known}, by_kind):
        found = estimate_file(workbook(tmp_path, sheets), method="linear")
        assert np.abs(found.state - RHO).max() < 2e-4


def test_a_files_order_applies_to_its_calibration_too(tmp_path):
    def turned(counts):
        return {s[::-1]: {b[::-1]: n for b, n in each.items()} for s, each in counts.items()}

    known = {state: KNOWN[state] for state in ("00", "11")}
    content = {
        "qubit0": "left",
        "counts": turned(MISREAD),
        "calibration": {"counts": turned(known)},
    }
    found = estimate_file(saved(tmp_path, json.dumps(content)), method="linear")
    assert found.fidelity(PSI).mean == pytest.approx(0.85, abs=2e-4)


@pytest.mark.parametrize(
    "inputs", [["0", "1", "+", "r"], "HVDR", ["Zp", "Zm", "Xp", "Yp"], ["+Z", "-Z", "+X", "+i"]]
)
def test_a_column_of_inputs_makes_a_process(tmp_path, inputs):
    rows = [(state, basis) for state in inputs for basis in "XYZ"]
    file = saved(
        tmp_path, lines("input,basis,0,1", lambda state, basis: f"{state},{basis},30,70", rows)
    )
    dataset = read_process(file)
    assert [record.prepared.label for record in dataset.records[::3]] == ["0", "1", "+", "r"]
    again = read_process(saved(tmp_path, json.dumps(dataset.to_json())))
    for first, second in zip(dataset.records, again.records, strict=True):
        assert (first.prepared, first.measurement) == (second.prepared, second.measurement)
        assert second.table().tolist() == [30, 70]
