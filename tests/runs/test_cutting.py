"""The simulators' short cuts, against Aer on the uncut circuit under its own model of the noise."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.random import random_circuit
from qiskit.primitives import BitArray
from qiskit.quantum_info import DensityMatrix, Statevector, partial_trace, random_statevector
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error
from scipy.stats import chisquare

from qdecide.circuits.assembly import measured, prepared
from qdecide.circuits.transforms.simplifying import (
    finishing_early,
    independent_parts,
    light_cone,
    reusing_qubits,
)
from qdecide.circuits.transforms.structure import with_values
from qdecide.circuits.transforms.user import user_state
from qdecide.estimators import InputError
from qdecide.experiments import tomography
from qdecide.experiments.backends import branching
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.backends.noise import with_noise
from qdecide.experiments.backends.prediction import Prediction, part_probabilities
from qdecide.experiments.backends.samplers import Rows
from qdecide.experiments.backends.simulation import local_sampler
from qdecide.experiments.backends.tasks import Task, to_integers

DEVICE = "fake_nairobi"


def ladder(qubits):
    circuit = QuantumCircuit(qubits)
    for qubit in range(qubits):
        circuit.u(0.5 + 0.3 * qubit, 1.1 * qubit, 0, qubit)
    circuit.cx(range(qubits - 1), range(1, qubits))
    return circuit


def brickwork(qubits, depth):
    circuit, rng = QuantumCircuit(qubits), np.random.default_rng(0)
    for layer in range(depth):
        for qubit in range(qubits):
            circuit.u(*rng.uniform(0, 3, 3), qubit)
        circuit.cz(range(layer % 2, qubits - 1, 2), range(layer % 2 + 1, qubits, 2))
    return circuit


def in_bases(source, qubits):
    """Measure some qubits after turning each by a parameter of its own."""
    turns = QuantumCircuit(len(qubits))
    for qubit, angle in enumerate(ParameterVector("turn", len(qubits))):
        turns.rx(0.3 - 2 * angle, qubit)
    measurement = measured(turns, range(len(qubits)), "bases")
    return prepared(user_state(source, qubits).circuit, measurement, len(qubits))


def values_for(circuit, rows):
    """Rows that partly agree, and so share part of their simulation."""
    rng = np.random.default_rng(rows)
    return {each.name: rng.choice([0.2, 1.0, 2.5], rows) for each in circuit.parameters}


@cache
def aer_noise():
    return NoiseModel.from_backend(find_device(DEVICE).backend)


def exact(circuit, values, row, target=None):
    circuit = circuit.assign_parameters({p: values[p.name][row] for p in circuit.parameters})
    if target is not None:
        passes = [ALAPScheduleAnalysis(target=target), PadDelay(target=target)]
        circuit = PassManager(passes).run(circuit)
    read, cut = {}, circuit.copy_empty_like()
    for each in circuit.data:
        qubit = circuit.find_bit(each.qubits[0]).index
        if each.name == "measure":
            read[circuit.find_bit(each.clbits[0]).index] = qubit
        elif qubit not in read.values():
            cut.append(each)
    cut.save_probabilities([read[bit] for bit in sorted(read)])
    simulator = AerSimulator(method="density_matrix", noise_model=target and aer_noise())
    probabilities = simulator.run(cut, shots=1).result().data()["probabilities"]
    for bit, qubit in read.items() if target else ():
        flipped = probabilities[np.arange(len(probabilities)) ^ 1 << bit]
        probabilities += target["measure"][qubit,].error * (flipped - probabilities)
    return probabilities


def assert_follow(outcomes, probabilities):
    counts, expected = (
        np.bincount(outcomes, minlength=len(probabilities)),
        len(outcomes) * probabilities,
    )
    common = expected > 10
    cells = [np.append(each[common], each[~common].sum() + 1) for each in (counts, expected)]
    assert chisquare(cells[0], cells[1] * cells[0].sum() / cells[1].sum()).pvalue > 1e-5


def assert_all_methods_follow(device, compiled, truth, methods):
    (part,), values = local_sampler(device, compiled).parts, values_for(compiled, 4)
    assert len(part) == methods
    shots = np.array([2500, 200, 1000, 950])
    expected = [truth(values, row) for row in range(4)]
    for method in part:
        drawn = method.draw(Rows(values, shots), np.random.default_rng(0), 1)[:, 0]
        for outcomes, probabilities in zip(np.split(drawn, shots.cumsum()), expected, strict=False):
            assert_follow(outcomes, probabilities)


@pytest.mark.parametrize("seed", range(4))
def test_the_noise_is_aers_own_model_of_the_device(seed, monkeypatch):
    # So few branches fit a batch that they are halved again and again.
    monkeypatch.setattr(branching, "_BATCH_NUMBERS", 200)
    source = random_circuit(5, 3, max_operands=2, seed=seed)
    source.delay(8000, 1)
    source.reset(seed)
    source.cx(1, 2)
    device = find_device(DEVICE)
    compiled = compile_for(device, in_bases(source, [3, 0, 4, 1]), optimise=False)
    values, outcomes = values_for(compiled, 5), np.arange(16)
    found = np.ones((5, 16))
    for clbits, probabilities in part_probabilities(compiled, device.target, values):
        found *= probabilities[:, sum((outcomes >> bit & 1) << i for i, bit in enumerate(clbits))]
    for row in (0, 4):
        np.testing.assert_allclose(
            found[row], exact(compiled, values, row, device.target), atol=1e-7
        )


def test_a_shared_preparation_gets_its_noise_once_and_its_last_wait_is_kept():
    device, memo, source = find_device(DEVICE), [], brickwork(3, 3)
    source.delay(40_000, 1)
    compiled = compile_for(device, in_bases(source, [1, 2]), layout=[1, 2, 0], optimise=False)
    other = with_values(compiled, {"turn[0]": 0.4, "turn[1]": 1.3})
    with_noise(compiled, device.target, memo)
    head = memo[0][1]
    assert with_noise(other, device.target, memo) == with_noise(other, device.target)
    assert memo[0][1] is head
    ((_, found),) = part_probabilities(other, device.target, {})
    np.testing.assert_allclose(found[0], exact(other, {}, 0, device.target), atol=1e-7)


def test_each_method_samples_a_noisy_circuit():
    device = find_device(DEVICE)
    compiled = compile_for(device, in_bases(brickwork(6, 2), [4, 1, 2, 3]), optimise=False)
    assert_all_methods_follow(device, compiled, lambda *at: exact(compiled, *at, device.target), 2)


def test_each_method_samples_channels_resets_and_a_given_state():
    state, gates = random_statevector(2**7, seed=1), QuantumCircuit(7)
    gates.append(amplitude_damping_error(0.3), [2])
    gates.cx(2, 5)
    gates.reset(2)
    gates.cx(0, 2)
    gates.append(amplitude_damping_error(0.2), [5])
    gates.append(amplitude_damping_error(0.4), [0])
    start = QuantumCircuit(7)
    start.initialize(state, [3, 1, 0, 2, 6, 5, 4])
    turns = QuantumCircuit(7)
    turns.ry(Parameter("turn"), 5)
    measurement = measured(turns, [5, 2, 0, 6], "bases")
    device = find_device("aer")
    compiled = compile_for(
        device, prepared(user_state(start.compose(gates)).circuit, measurement, 7)
    )

    def truth(values, row):
        turned = turns.assign_parameters([values["turn"][row]])
        return DensityMatrix(start).evolve(gates).evolve(turned).probabilities([5, 2, 0, 6])

    assert_all_methods_follow(device, compiled, truth, 3)


@pytest.mark.parametrize(("qubits", "wanted"), [(12, [11, 3]), (40, [39, 38])])
def test_few_qubits_of_a_wide_circuit(qubits, wanted):
    source = ladder(qubits)
    result = tomography(source, wanted, shots=20_000, method="linear", seed=1)
    source.save_density_matrix(wanted)
    simulator = AerSimulator(method="matrix_product_state")
    truth = simulator.run(source, shots=1).result().data()["density_matrix"]
    assert np.abs(result.state - truth.data).max() < 4.5 * 0.5 / 20_000**0.5


@pytest.mark.parametrize("damping", [0, 0.2])
def test_every_bit_of_a_long_chain_lands_in_its_place(damping):
    width, device = 70, find_device("aer")
    source = brickwork(width, 2)
    for qubit in range(width) if damping else ():
        source.append(amplitude_damping_error(damping), [qubit])
    compiled = compile_for(device, measured(user_state(source).circuit, range(width), "chain"))
    (methods,), rows = local_sampler(device, compiled).parts, Rows({}, np.array([1500]))
    assert len(methods) == 2
    for method, first in product(methods, (7, 63)):
        bits = BitArray(method.draw(rows, np.random.default_rng(first), 1), width)
        pair = [first, first + 1]
        truth = DensityMatrix(user_state(light_cone(source, pair), pair).circuit)
        assert_follow(to_integers(bits.slice_bits(pair)).ravel(), truth.probabilities([0, 1]))


@pytest.mark.parametrize("seed", range(10))
def test_a_light_cone_keeps_the_state_of_its_qubits(seed):
    circuit = random_circuit(7, 2, max_operands=2, seed=seed)
    cone = light_cone(circuit, [0, 1])
    assert cone.size() < circuit.size()
    whole, cut = (partial_trace(Statevector(each), range(2, 7)) for each in (circuit, cone))
    np.testing.assert_allclose(cut, whole, atol=1e-12)


@pytest.mark.parametrize("depth", [1, 2, 3, 6])
def test_a_chain_needs_about_as_many_qubits_at_once_as_it_has_layers(depth):
    chain = measured(brickwork(60, depth), range(60), "chain")
    assert reusing_qubits(finishing_early(chain)).num_qubits <= depth + 1


def test_a_users_noisy_simulator_takes_the_parts_of_a_wide_circuit_apart():
    circuit, noise = QuantumCircuit(25), NoiseModel()
    circuit.x(range(0, 24, 2))
    circuit.cx(range(0, 24, 2), range(1, 24, 2))
    circuit.delay(16, [7, 24])
    noise.add_quantum_error(amplitude_damping_error(0.25), "delay", [7])
    noise.add_quantum_error(amplitude_damping_error(0.5), "x", [20])
    device = find_device(AerSimulator(noise_model=noise))
    sampler = local_sampler(device, compile_for(device, measured(circuit, range(24), "pairs")))
    assert len(sampler.parts) == 12
    (bits,) = sampler.sample([Task("", 4000)], np.random.default_rng(0))
    ones, expected = bits.to_bool_array(order="little")[0], np.ones(24)
    expected[[7, 20, 21]] = 0.75, 0.5, 0.5
    np.testing.assert_allclose(ones.mean(axis=0), expected, atol=0.036)
    assert (ones[:, 20] == ones[:, 21]).all()


def test_qubits_that_write_or_test_one_bit_stay_together():
    circuit, flip = QuantumCircuit(4, 2), QuantumCircuit(1)
    circuit.measure([0, 1, 2], [0, 1, 0])
    flip.x(0)
    circuit.if_test((circuit.clbits[1], 1), flip, [3], [])
    parts = [
        [circuit.find_bit(q).index for q in part.qubits] for part in independent_parts(circuit, 1)
    ]
    assert parts == [[0, 2], [1, 3]]


def test_only_the_qubits_that_bear_on_the_state_count_towards_the_limit():
    result = tomography(ladder(60), [1, 0], method="linear", seed=1)
    truth = DensityMatrix(partial_trace(Statevector(ladder(3)), [2])).reverse_qargs()
    np.testing.assert_allclose(result.ideal, truth, atol=1e-12)
    assert result.fidelity(truth).mean > 0.97
    with pytest.raises(InputError, match="depend on 40 qubits"):
        tomography(brickwork(40, 50), [20])


def test_a_prediction_from_the_prepared_state_is_that_of_the_whole_circuit():
    device, gates = find_device(DEVICE), random_circuit(3, 3, max_operands=2, seed=1)
    whole = prepared(brickwork(2, 1), measured(gates, [2, 0, 1], "read"), 2)
    compiled = compile_for(device, whole)
    prediction = Prediction(compiled, device.target, 2)
    (found,) = prediction.probabilities(prediction.prepared({}, [range(2)])[0])
    np.testing.assert_allclose(found, exact(compiled, {}, 0, device.target), atol=1e-7)
