"""Each feature through Python and through the command line, at a usual size and at ten times it."""

import tempfile
from contextlib import chdir
from typing import NamedTuple

import numpy as np
from harness import Row, command, script
from workflow_inputs import write_inputs

# Packages load a name only when it is used, so these cost nothing.
IMPORTS = (
    "import numpy as np, qdecide.estimators as e, qdecide.experiments as x, "
    "qdecide.experiments.minimax, qdecide.experiments.reconstruction; "
)


class Feature(NamedTuple):
    """`{0}` stands for the size, and `{1}` for a thousand more.

    At ten times the size, the job itself is `growth` times as large.
    """

    what: str
    size: int
    python: str
    line: str
    growth: int = 10


def tomography(what, size, file, options="", flags="", shots=1000):
    return Feature(
        what,
        size,
        f"x.tomography(x.read_circuit('{file}'), shots={shots}, {options})",
        f"tomography {file} --shots {shots} {flags}",
    )


def estimate(what, size, file):
    python = f"x.reconstruction.estimate_file('{file}')"
    return Feature(what, size, python, f"estimate {file}")


FAKE = "backend='fake_boston'", "--backend fake_boston"
FEATURES = [
    Feature(
        "Risk, {0:,} trials, kept in a folder",
        10**6,
        "x.measure_risk(trials={0}, out='python-{0}')",
        "risk --trials {0} --out command-{0}",
    ),
    Feature("Reading those {0:,} trials", 10**6, "x.analyse('python-{0}')", "status command-{0}"),
    Feature(
        "Extending those {0:,} by 1,000",
        10**6,
        "x.resume('python-{0}', budget={1})",
        "resume command-{0} --trials {1}",
    ),
    Feature(
        "Risk on fake_boston, {0:,} trials",
        10**5,
        f"x.measure_risk(trials={{0}}, {FAKE[0]})",
        f"risk --trials {{0}} {FAKE[1]}",
    ),
    Feature("Risk from {0} copies", 5, "x.measure_risk(copies={0})", "risk --copies {0}", 100),
    Feature(
        "Risk of the collective measurement of 6 copies, {0:,} trials",
        20_000,
        "x.measure_risk('collective', copies=6, trials={0})",
        "risk --measurement collective --copies 6 --trials {0}",
    ),
    Feature(
        "Risk of the adaptive measurement of 12 copies, {0:,} trials",
        20_000,
        "x.measure_risk('adaptive', copies=12, trials={0})",
        "risk --measurement adaptive --copies 12 --trials {0}",
    ),
    Feature(
        "Minimax over all measurements of {0:,} copies",
        1000,
        "e.minimax_estimator('collective', {0})",
        "minimax --measurement collective --copies {0}",
    ),
    Feature(
        "Minimax for {0} copies, saved",
        10,
        "x.minimax.save_estimator(e.minimax_estimator('sic', {0}), 'saved.json')",
        "minimax --copies {0} --out minimax-{0}",
        600,
    ),
    Feature(
        "Minimax for {0} copies under `pauli`",
        18,
        "e.minimax_estimator('pauli', {0})",
        "minimax --measurement pauli --copies {0}",
        600,
    ),
    Feature(
        "Clustering 5 qubits, {0:,} trials",
        40_000,
        "x.measure_clustering(5, trials={0})",
        "cluster --systems 5 --trials {0}",
    ),
    Feature(
        "Clustering 3 qubits on fake_boston, {0:,} trials",
        4000,
        f"x.measure_clustering(3, trials={{0}}, {FAKE[0]})",
        f"cluster --systems 3 --trials {{0}} {FAKE[1]}",
    ),
    Feature(
        "Clustering 4 qutrits of three kinds, {0:,} trials",
        4000,
        "x.measure_clustering(4, 3, kinds=3, trials={0})",
        "cluster --systems 4 --dim 3 --kinds 3 --trials {0}",
    ),
    Feature(
        "Clustering 5 mixed qubits, {0:,} trials",
        40_000,
        "x.measure_clustering(5, radius=0.9, trials={0})",
        "cluster --systems 5 --radius 0.9 --trials {0}",
    ),
    Feature(
        "Helstrom's protocol on {0} qutrits",
        3,
        "x.measure_clustering({0}, 3, protocol='known_quantum')",
        "cluster --systems {0} --dim 3 --protocol known_quantum",
    ),
    Feature(
        "Clustering {0:,} qubits without circuits",
        1000,
        "x.clustering_without_circuits({0})",
        "cluster --systems {0} --without-circuits",
    ),
    Feature(
        "Clustering 12 circuit files, {0:,} trials",
        4000,
        "x.cluster_circuits(['a.qasm', 'b.qasm'] * 6, trials={0})",
        "cluster" + " a.qasm b.qasm" * 6 + " --trials {0}",
    ),
    tomography("Tomography of 3 qubits, {0:,} shots", 1000, "three.qasm", shots="{0}"),
    tomography("The same on fake_boston, {0:,} shots", 1000, "three.qasm", *FAKE, shots="{0}"),
    tomography(
        "Tomography of 6 qubits, kept in a folder, {0:,} shots",
        1000,
        "six.qasm",
        "out='python-{0}'",
        "--out command-{0}",
        "{0}",
    ),
    tomography(
        "Tomography of 4 qubits of 20, {0:,} shots",
        1000,
        "wide.qasm",
        "qubits=[19, 3, 8, 12]",
        "--qubits 19,3,8,12",
        "{0}",
    ),
    Feature(
        "Settings chosen for a fidelity of 3 qubits, {0:,} shots in all",
        27_000,
        "x.tomography('three.qasm', total_shots={0})",
        "tomography three.qasm --total-shots {0}",
    ),
    Feature(
        "That fidelity on fake_boston to a precision, capped at {0:,} shots",
        100_000,
        f"x.tomography('three.qasm', precision=0.005, total_shots={{0}}, {FAKE[0]})",
        f"tomography three.qasm --precision 0.005 --total-shots {{0}} {FAKE[1]}",
    ),
    Feature(
        "A sweep of 2 qubits over {0} angles",
        10,
        "x.tomography('sweep.qasm3', parameter_values={{'theta': np.linspace(0, 3, {0})}})",
        "tomography sweep.qasm3 --sweep theta=0:3:{0}",
    ),
    Feature(
        "Neighbouring pairs of {0} qubits",
        10,
        "x.marginal_tomography('chain-{0}.qasm', [(q, q + 1) for q in range({0} - 1)])",
        "tomography chain-{0}.qasm --marginals neighbours",
    ),
    Feature(
        "A process on 2 qubits, {0:,} shots in all",
        144_000,
        "x.process_tomography('two.qasm', total_shots={0})",
        "process two.qasm --total-shots {0}",
    ),
    Feature(
        "The same on fake_boston, {0:,} shots in all",
        144_000,
        f"x.process_tomography('two.qasm', total_shots={{0}}, {FAKE[0]})",
        f"process two.qasm --total-shots {{0}} {FAKE[1]}",
    ),
    tomography("Tomography after {0:,} gates in OpenQASM 2", 400, "{0}.qasm"),
    tomography("Tomography after {0:,} gates in OpenQASM 3", 400, "{0}.qasm3"),
    tomography("Tomography after {0:,} gates in QPY, on fake_boston", 400, "{0}.qpy", *FAKE),
    Feature(
        "A point fit from {0:,} rows of CSV",
        12_960,
        "x.reconstruction.estimate_file('{0}.csv', method='ml', pool=True)",
        "estimate {0}.csv --method ml --pool",
    ),
    estimate("4 photons from a table of projectors, {0:,} counts a row", 100, "photons-{0}.csv"),
    estimate("3 qubits from JSON, {0:,} shots", 1000, "3-{0}.json"),
    estimate("6 qubits from JSON, {0:,} shots", 1000, "6-{0}.json"),
]
MEMORY_GROWTH = 2


def both_ways(feature, size):
    line = feature.line.format(size, size + 1000)
    return script(IMPORTS + feature.python.format(size, size + 1000)), command(*line.split())


def rows():
    # The inputs and the runs' seeds are new each time, so nothing can be tuned to them.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_inputs(np.random.default_rng())
        for feature in FEATURES:
            sizes = feature.size, 10 * feature.size
            usual, large = (both_ways(feature, size) for size in sizes)
            time = max(b.seconds / a.seconds for a, b in zip(usual, large, strict=True))
            memory = max(b.megabytes / a.megabytes for a, b in zip(usual, large, strict=True))
            yield Row(feature.what.format(sizes[0]), "{}; {}".format(*usual))
            yield Row(
                f"… {sizes[1]:,}",
                "{}; {}".format(*large),
                f"{feature.growth}x the time, {MEMORY_GROWTH}x the memory",
                time <= feature.growth and memory <= MEMORY_GROWTH,
            )
