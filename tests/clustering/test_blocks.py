"""Stratified draws, the preparation on a line, and blocks with their joint decoding."""

from functools import reduce

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import PermutationGate
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector, random_unitary
from support.brute import clusterings, mean_state

from qdecide.circuits.clustering.blocks import block_circuit, block_decoder
from qdecide.circuits.clustering.measurement import noiseless_probabilities
from qdecide.circuits.line_preparation import line_state_angles, line_state_circuit
from qdecide.estimators import clustering_success
from qdecide.estimators.clustering.blocks import block_success
from qdecide.estimators.clustering.source import clustering_index
from qdecide.estimators.clustering.strata import Source, StratumTallies
from qdecide.estimators.states import haar_vectors
from qdecide.experiments import analyse, clustering_study, measure_clustering, plan


@pytest.mark.parametrize(
    ("source", "draws"),
    [
        (Source(4, 2), 200),
        (Source(3, 3), 200),
        (Source(5, 2, blocks=(3, 2)), 200),
        (Source(4, 2), 7),
    ],
)
def test_strata_are_unbiased_and_their_errors_sound_for_a_measurement_with_no_symmetry(
    source, draws
):
    """The measurement is a random basis, with the likeliest guess for each outcome."""
    basis = random_unitary(source.dim**source.systems, seed=1).data
    labels = np.array(clusterings(source.systems))
    joint = [
        np.diag(basis @ mean_state(tuple(x), source.dim) @ basis.conj().T).real for x in labels
    ]
    table, exact = (
        clustering_index(labels)[np.argmax(joint, axis=0)],
        np.max(joint, axis=0).sum() / len(labels),
    )
    rng, found = np.random.default_rng(1), []
    for _ in range(300):
        strata = source.allocate(draws, 2, rng)
        drawn, states = source.draw(strata, rng)
        truths = drawn["labels"]
        product = reduce(
            lambda a, b: (b[:, :, None] * a[:, None]).reshape(draws, -1), states.swapaxes(0, 1)
        )
        right = (np.abs(product @ basis.T) ** 2 * (table == clustering_index(truths)[:, None])).sum(
            axis=1
        )
        scores = rng.random((draws, 20)) < right[:, None]
        found.append(source.mean([StratumTallies.of(scores, strata, source.is_covered(draws, 2))]))
    means = np.array([each.mean for each in found])
    assert abs(means.mean() - exact) < 4.5 * means.std() / 300**0.5
    assert np.mean([each.stderr**2 for each in found]) == pytest.approx(means.var(), rel=0.35)


@pytest.mark.parametrize(("dim", "gates"), [(4, 1), (5, 3), (8, 3), (16, 8), (23, 16), (64, 35)])
def test_any_state_is_prepared_on_a_line_in_few_gates(dim, gates):
    circuit, states = (
        line_state_circuit(1, dim),
        haar_vectors(dim, (3, 1), np.random.default_rng(dim)),
    )
    states[0, 0] = np.eye(dim)[-1]
    assert circuit.num_nonlocal_gates() == gates
    for (state,), angles in zip(states, line_state_angles(states), strict=True):
        made = Statevector(circuit.assign_parameters(angles)).data[:dim]
        assert abs(np.vdot(made, state)) == pytest.approx(1, abs=1e-12)


def read_in_order(circuit):
    """The gates after the preparation, with swaps that put each reading on its clbit's qubit."""
    gates, holder, ready = QuantumCircuit(circuit.num_qubits), {}, set()
    for each in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in each.qubits]
        if each.name == "barrier":
            ready.update(qubits)
        elif each.name == "measure":
            holder[circuit.find_bit(each.clbits[0]).index] = qubits[0]
        elif ready.issuperset(qubits):
            gates.append(each.operation, qubits)
    gates.append(PermutationGate([holder[clbit] for clbit in sorted(holder)]), gates.qubits)
    return gates


@pytest.mark.parametrize("on_line", [True, False])
@pytest.mark.parametrize(("sizes", "dim"), [((2, 2), 4), ((3, 1), 4), ((3,), 8), ((3, 2), 2)])
def test_two_blocks_are_decoded_by_the_dense_likelihood(sizes, dim, on_line):
    circuit, decoder = block_circuit(sizes, dim, on_line=on_line), block_decoder(sizes, dim, 1)
    dense = noiseless_probabilities(read_in_order(circuit), sum(sizes), dim)
    outcomes = np.arange(dense.shape[1])
    guesses = decoder(outcomes[:, None] >> np.arange(circuit.num_clbits) & 1)
    np.testing.assert_allclose(
        dense[clustering_index(guesses), outcomes], dense.max(axis=0), rtol=2e-3, atol=1e-9
    )
    computed = block_success(decoder, dim, decoder.outcome_probabilities, 500, samples=20_000)
    assert abs(computed.distance(dense.max(axis=0).sum() / len(dense))) < 4.5


def test_joint_decoding_beats_joining_the_blocks_by_a_coin():
    decoder = block_decoder((3, 3, 2), 8, 0.999)
    joint = block_success(decoder, 8, decoder.outcome_probabilities, 64, samples=10_000)
    # One block of three succeeds with 0.4763, and a swap test with 23/32.
    assert joint.distance(0.4763**2 * 23 / 32 / 4) > 4.5


def test_blocks_of_more_than_63_bits_run_and_reopen(tmp_path):
    result = measure_clustering(13, 17, circuit="blocks", trials=20, shots=10, seed=1, out=tmp_path)
    assert result.circuit == "blocks-2+2+2+2+2+2+1"
    assert analyse(tmp_path).measured == result.measured


def test_blocks_on_a_device_agree_with_their_prediction_and_beat_classical():
    ready = plan(clustering_study(4, 16, shots=300), 150_000, backend="fake_boston", seed=1)
    result = ready.run()
    # Routing has added nothing to four preparations, twelve swaps and eight Bell measurements.
    assert (result.circuit, ready.cost.two_qubit_gates) == ("blocks-2+2", (4 * 8 + 12 * 3 + 8,))
    assert abs(result.measured.distance(result.predicted)) < 4.5
    assert result.measured.distance(result.noiseless) < -4.5
    assert result.measured.distance(clustering_success(4, 16, "classical")) > 20


def test_blocks_need_no_swaps_where_all_qubits_are_joined():
    backend = GenericBackendV2(8, seed=1)
    ready = plan(clustering_study(4, 4, circuit="blocks-2+2"), 100, backend=backend)
    assert ready.cost.two_qubit_gates == (8,)
