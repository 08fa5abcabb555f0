import json
from contextlib import suppress

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter
from qiskit.primitives import StatevectorSampler

from qdecide.estimators import InputError, bloch_vector, estimate_state
from qdecide.experiments.reconstruction import (
    counts_from_experiment,
    counts_from_sampler,
    datasets_from_experiment,
    estimate_file,
    read_calibration,
    read_counts,
)

COUNTS = {"XY": {"00": 470, "10": 1530}, "ZY": {"01": 7}}
RECORDS = [
    {
        "counts": {"00 1": 400, "00 0": 70, "10 0": 1530},
        "metadata": {"m_idx": [2, 1], "clbits": [1, 2]},
    },
    {"counts": {"0x3": 7}, "metadata": {"m_idx": [2, 0], "clbits": [1, 2], "cond_clbits": None}},
]
FORMS = [
    json.dumps(COUNTS),
    json.dumps({"device": "mine", "shots": 2000, "measurement": "pauli", "counts": COUNTS}),
    json.dumps([{"Basis": setting, "counts": each} for setting, each in COUNTS.items()]),
    json.dumps(RECORDS),
    '{"xy": {"0x0": 470.0, "0x2": "1530"}, "ZY": {"0 1": 7, "1 1": 0}}',
    '{"XY": {"00": 400, "00": 70}, "ZY": {"01": 7}, "XY": {"10": 1530}}',
    '{"setting": "XY", "counts": {"00": 470, "10": 1530}}\n'
    '{"setting": "ZY", "outcome": "01", "count": 7}\n',
    "setting,outcome,count\nXY,00,470\nXY,10,1000\nZY,01,7\nXY,10,530\n",
    "\ufeffRun of 2 May;;\r\n;;\r\nSetting;Outcome;Count\r\n"
    "XY;0;470\r\nXY;10;1 530\r\nZY;1;7,0\r\n;;\r\n",
    ",Counts,Bit string,Basis,shots\n0,470,'00,xy,2000\n1,\"1,530\",'10,xy,2000\n2,7,'01,zy,7\n",
    "# by hand\nXY\t00\t470\n\nXY\t10\t1.53e3\nZY\t01\t7",
    "setting  outcome  count\nXY       00       470\nXY       10       1530\nZY  01  7\n",
    "note,setting,outcome,count\n,XY,00,470\nafter lunch\n,XY,10,1530\n,ZY,01,7",
    "setting,00,01,10,11\nXY,470,0,1530,\nZY,,7\n",
    "[lab 2]\nsetting,outcome,count\nXY,00,470\n,10,1530\nZY,01,7\nTotal,,2007\n",
    "#,setting,outcome,count\n1,XY,00,470\n2,XY,10,1530\n3,ZY,01,7\n",
    "# setting,count,outcome\nXY,470,00\nXY,1530,10\nZY,7,01\n",
    "# basis state count\nXY,00,470\nXY,10,1530\nZY,01,7",
    ",X,Z\n#TODO!\nsetting,result,count,measured\nXY,0.000000,470,1\nXY,10.0,1530,1\nZY,1,7,1",
    'setting,0,1,10,11,T1,note\nXY,470,,1530,,50,"ok\nqubits 1, 2, 3 drifted"\nZY,,7,,,50',
    json.dumps(
        {"counts": COUNTS, "readout_error": 0.02, "calibrations": {"t1": 5}, "xyz": {"a": 1}}
    ),
    json.dumps(
        [{"setting": s, "counts": each, "calibration": "May"} for s, each in COUNTS.items()]
    ),
    '{"XY": {"00": 470.0, "01": null, "10": 1530.0}, "ZY": {"00": null, "01": 7.0, "10": null}}',
    ",XY,ZY\n00,470.0,\n10,1530.0,\n01,,7.0\n",
    'basis,bitstring,shots,note\nXY,00,470,"two\nlines"\nXY,10,1530\nZY,01,7\n',
]


def saved(folder, text):
    file = folder / "counts.txt"
    file.write_bytes(text.encode() if isinstance(text, str) else text)
    return file


@pytest.mark.parametrize("text", FORMS)
def test_every_form_gives_the_same_counts(tmp_path, text):
    assert read_counts(saved(tmp_path, text)) == COUNTS


def test_qubit_0_on_the_left_turns_settings_and_outcomes(tmp_path):
    file = saved(tmp_path, "setting;outcome;count\nYX;0;470\nYX;1;1530\nYZ;10;7")
    assert read_counts(file, qubit0="left") == COUNTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("setting,outcome,count\nXY,00,5\nXY,01,-2", "row 3: .*-2"),
        ("setting,outcome,count\n\nXY,00,2.5", "row 3: .*fractional"),
        ("setting,outcome,count\nXY,00,5\nXY,1,2", "row 3: .*width 1"),
        ("setting,outcome,count\nXY,0,5\nXY,1,2", "'decimal' or 'unpadded'"),
        ("setting,outcome,count\nXY,00,5\nXYZ,001,2", "row 3: .*width 3"),
        ("setting,outcome,count\nXY,10,5\nXY,3,2", "row 3: .*bits"),
        ("setting,outcome,count\nHV,02,5", "row 2: .*a bit for each"),
        ("setting,outcome,count\nXY,00,1,530", "row 2 has 4 cells"),
        ("setting;outcome;count\nXY;00;1.530", "fraction or thousands"),
        ("setting,outcome,count,count\nXY,00,1,2", "more than one"),
        ("XQ,00,5\nXY,00,5", "row 1 is neither"),
        ("a,b\n1,2", "no header"),
        ("basis,state,measured,count\nZ,0,1,5", "'state' and 'measured'"),
        ('setting,outcome,count,note\nZ,0,5,"5 inch\nZ,1,5,ok\nX,0,9,ok', "quote is left open"),
        ("setting,outcome,probability,shots\nZZ,00,0.9,1000", "row 2: .*sum to 1"),
        ("setting,outcome,Anzahl,shots\nZ,0,9,10\nZ,1,1,10", "'shots' and 'Anzahl'.*--column"),
        ('[{"setting": "ZZ", "outcome": "00", "p": 0.9, "shots": 10}]', "sum to 1"),
        ("setting,00,O1,10,11\nXY,1,2,3,4", "'O1' is not an outcome"),
        ("outcome,XX,XY,XQ\n00,1,2,3", "'XQ' is not a setting"),
        ("setting,outcome,count\nZ,0,5\n#N/A,1,5", "row 3: unknown setting"),
        ('setting,outcome,count\nZZZZ,1111,5\nZZZZ,"1,000",5', "row 3: .*bits"),
        ("setting,outcome,count\nZ,0,5\n,,5", "row 3: its setting is blank"),
        ("setting,outcome,count\nZ,0,5\n,0,5\nY,0,5", "row 3: its setting is blank"),
        ("setting,outcome,count\nZ,0,5\n,1,5\nX,0,5\nX,1,5", "row 3: its setting is blank"),
        ("setting,0,1\nZ,4,5\n,4,5", "row 3: its setting is blank"),
        ('{"counts": {"Z": {"0": 1}}, "X": {"0": 1}}', "'X' stands outside"),
        ('{"Z": {"0": -' + "9" * 400 + "}}", "from 0 up"),
        ('{"XY": {"00": 5, "1": 2}}', "'XY', outcome '1'"),
        ('{"XY": {"00": 5, "11": null}}', "outcome '11'.*None"),
        ('{"XY": {"00": 5}', "not valid JSON"),
        ('{"00": 5}', "'00' must map outcomes"),
        ('{"a":' * 100_000, "not valid JSON"),
        (bytes(range(256)) * 4, "not text"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_file_names_the_place(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_counts(saved(tmp_path, text))


def test_damaged_files_are_read_or_refused_and_never_crash(tmp_path):
    rng, pieces = np.random.default_rng(1), [*'{}[]",;:\n\t -.01XSex\0²', "", "null", "1e999"]
    texts, read = [*FORMS, '{"counts": [[[9, 1], [2, 8]]]}', '{"readout_errors": [0.1]}'], 0
    for text in texts * 8:
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(len(text))
            text = text[:at] + pieces[rng.integers(len(pieces))] + text[at + rng.integers(3) :]
        file = saved(tmp_path, text)
        with suppress(InputError):
            read_calibration(file)
        with suppress(InputError):
            counts = read_counts(file)
            assert all(
                len(bits) == len(s) and n > 0 for s in counts for bits, n in counts[s].items()
            )
            read += 1
    assert 0 < read < len(texts) * 8


@pytest.mark.parametrize(
    "text",
    [
        '{"Calibration": {"readout_errors": [0.1]}, "Z": {"0": 90, "1": 10}}',
        '[{"counts": {"Z": {"0": 90, "1": 10}, "calibration": {"readout_errors": [0.1]}}}]',
        '{"calibration": {"readout_errors": [0.1]}}\n{"Z": {"0": 90, "1": 10}}',
    ],
)
@pytest.mark.filterwarnings("ignore:The settings do not determine")
def test_a_calibration_is_applied_wherever_it_is_saved(tmp_path, text):
    estimate = estimate_file(saved(tmp_path, text), method="linear")
    assert estimate.expectation("Z").mean == pytest.approx(1)


def test_records_of_state_tomography():
    assert counts_from_experiment(RECORDS) == COUNTS
    with pytest.raises(InputError, match="process tomography"):
        counts_from_experiment(
            [{"counts": {"0": 1}, "metadata": {"m_idx": [0], "p_idx": [1], "clbits": [0]}}]
        )


def composite(kind, index, inner, counts, **more):
    metadata = {"experiment_type": kind, "composite_index": index, "composite_metadata": inner}
    return {"counts": counts, "metadata": metadata | more}


def test_a_mitigated_tomography_brings_its_calibration():
    kind, z = "MitigatedStateTomography", {"m_idx": [0], "clbits": [0], "cond_clbits": None}
    records = [
        composite(kind, [0], [{"state_label": "0"}], {"0": 90_000, "1": 10_000}),
        composite(kind, [0], [{"state_label": "1"}], {"0": 20_000, "1": 80_000}),
        *(composite(kind, [1], [z | {"m_idx": [i]}], {"0": 620, "1": 380}) for i in range(3)),
    ]
    counts = counts_from_experiment(records)
    assert counts == {letter: {"0": 620, "1": 380} for letter in "XYZ"}
    estimate = estimate_state(counts, method="linear")
    assert np.allclose(bloch_vector(estimate.state), 0.2, atol=1e-3)
    assert "Pauli's are assumed" in " ".join(estimate.notes)


def test_parallel_and_conditional_tomographies_are_taken_apart():
    inner = [{"m_idx": [1], "clbits": [0]}, {"m_idx": [2], "clbits": [1], "cond_clbits": [0]}]
    counts = {"100": 1, "011": 2, "101": 4}
    records = [composite("Parallel", [0, 1], inner, counts, composite_clbits=[[0], [1, 2]])]
    assert {name: each.labelled() for name, each in datasets_from_experiment(records).items()} == {
        "0": {"X": {"0": 1, "1": 6}},
        "1, condition = 0": {"Y": {"1": 5}},
        "1, condition = 1": {"Y": {"0": 2}},
    }
    assert counts_from_experiment(records, experiment=0) == {"X": {"0": 1, "1": 6}}
    with pytest.raises(InputError, match="3 experiments"):
        counts_from_experiment(records)


def test_a_samplers_registers_parameters_and_metadata():
    low, high = ClassicalRegister(1, "low"), ClassicalRegister(1, "high")
    circuit = QuantumCircuit(QuantumRegister(2), low, high, metadata={"setting": "ZX"})
    circuit.rx(Parameter("turn"), 0)
    circuit.measure([0, 1], [0, 1])
    result = (
        StatevectorSampler().run([(circuit, [[0], [np.pi]]), (circuit, [np.pi])], shots=9).result()
    )
    assert counts_from_sampler(result) == {"ZX": {"00": 9, "01": 18}}
    assert counts_from_sampler(result, "XYZ", register="low") == {
        "X": {"0": 9},
        "Y": {"1": 9},
        "Z": {"1": 9},
    }
    with pytest.raises(InputError, match="3 circuits"):
        counts_from_sampler(result, ["XX"])
