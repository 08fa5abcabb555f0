"""Whether the intervals of a process hold, and its fidelity's error beside qiskit-experiments'.

Both get 1000 shots for each of the peer's circuits. Ours calibrates within them, and the peer's
readout calibration on the fake device is free.
"""

from collections import defaultdict

import numpy as np
from harness import Row
from process_cases import (
    GATES,
    INPUTS,
    NOISES,
    circuit_of,
    noise,
    peer_fit,
    sampled,
    usual_probabilities,
)
from qiskit.quantum_info import PTM, Choi, Operator, SuperOp

from qdecide.circuits.process.readout import process_alone
from qdecide.experiments import process_tomography
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.backends.noise import with_noise

DEVICE = "fake_boston"
# By the number of qubits: our trials, and the peer's.
TRIALS = {1: (50, 40), 2: (16, 12), 3: (3, 2)}
DEVICE_TRIALS = {1: (30, 15), 2: (10, 4), 3: (2, 1)}


def fidelity(channel, gate):
    """The overlap of the Choi states, which for the peer's default need not preserve the trace."""
    return np.vdot(Choi(Operator(gate)).data, Choi(channel).data).real / 4**gate.num_qubits


def on_device(result):
    """The channel that the fake device applies between a run's inputs and its measurements."""
    compiled = next(iter(result.provenance.circuits.values()))
    noisy = process_alone(with_noise(compiled, find_device(DEVICE).target))
    channel = SuperOp(np.eye(4**noisy.num_qubits))
    for each in noisy.data:
        if each.name != "barrier":
            channel = channel.compose(
                each.operation, [noisy.find_bit(q).index for q in each.qubits]
            )
    return channel


def device_counts(gate, pins, seed):
    """The peer's counts on the same qubits, with the readout's confusion as it would measure it."""
    run = process_tomography(gate, shots=1000, backend=DEVICE, physical_qubits=pins, seed=seed)
    usual = (each for each in run.data.records if set(each.prepared.label) <= set(INPUTS))
    counts = {(each.prepared.label, each.measurement.label): each.table() for each in usual}
    return counts, [table / table.sum(axis=1, keepdims=True) for table in run.calibration.counts]


def cell(gate, kind, held):
    """Run one gate under one noise. Return our errors, our widths and the peer's errors."""
    qubits, is_device = gate.num_qubits, kind == DEVICE
    ours, theirs = (DEVICE_TRIALS if is_device else TRIALS)[qubits]
    error = None if is_device else noise(kind, qubits)
    circuit, errors, widths = circuit_of(gate, error), [], []
    for seed in range(ours):
        found = process_tomography(circuit, backend=DEVICE if is_device else "aer", seed=seed)
        if not seed:
            channel = on_device(found) if is_device else SuperOp(gate).compose(error)
            truth, transfer = fidelity(channel, gate), PTM(channel).data.real[1:]
        mean, low, high = found.fidelity(gate)
        errors.append(mean - truth)
        widths.append(high - low)
        held[kind].append(low <= truth <= high)
        unitarity, (_, low, high) = (transfer[:, 1:] ** 2).sum() / len(transfer), found.unitarity()
        held["unitarity"].append(low - 1e-9 <= unitarity <= high + 1e-9)
        if qubits < 3 and seed % 4 == 0:
            _, low, high = found.transfer_intervals()[:, 1:]
            held["elements"].append(np.mean((low - 1e-9 <= transfer) & (transfer <= high + 1e-9)))

    peer, rng, probabilities = (
        defaultdict(list),
        np.random.default_rng(0),
        usual_probabilities(channel),
    )
    for seed in range(theirs):
        counts, confusions = sampled(probabilities, 1000, rng), None
        if is_device:
            counts, confusions = device_counts(gate, found.physical_qubits, 1000 + seed)
        # The convex fitter takes 73 s and 10 GB at three qubits.
        for fitter in ("linear_inversion", "cvxpy_gaussian_lstsq")[: 1 + (qubits < 3)]:
            peer[fitter].append(fidelity(peer_fit(counts, fitter, confusions), gate) - truth)
    return errors, widths, peer.values()


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def rows():
    held, ratios = defaultdict(list), defaultdict(list)
    for name, gate in GATES.items():
        for kind in (*NOISES, DEVICE):
            errors, widths, peer = cell(gate, kind, held)
            ratios[name].append(ratio := rms(errors) / (best := min(map(rms, peer))))
            measured = (
                f"error {rms(errors):.2g}, the peer's {best:.2g}; width {np.mean(widths):.2g}"
            )
            yield Row(f"{name}, {kind}", f"{measured}; ratio {ratio:.2f}")
            if (name, kind) == ("CX", "depolarising"):
                width = np.mean(widths)
    for name, own in ratios.items():
        ratio = np.exp(np.mean(np.log(own)))
        yield Row(
            f"Error over the peer's: {name}, geometric mean", f"{ratio:.2f}", "0.5", ratio <= 0.5
        )
    yield Row("Width: CX, depolarising", f"{width:.4f}", "0.004", width <= 0.004)
    held["all noises"] = [each for kind in (*NOISES, DEVICE) for each in held[kind]]
    for kind in (*NOISES, DEVICE, "all noises"):
        least, own = 0.92 if kind == "all noises" else 0.88, held[kind]
        measured = f"{np.mean(own):.1%} of {len(own)}"
        yield Row(
            f"Coverage of the fidelity: {kind}", measured, f"{least:.0%}", np.mean(own) >= least
        )
    for what, name in (
        ("unitarity", "the unitarity"),
        ("elements", "the transfer matrix's elements"),
    ):
        yield Row(f"Coverage of {name}", f"{np.mean(held[what]):.1%}, in {len(held[what])} runs")
