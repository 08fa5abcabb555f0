from functools import reduce

import numpy as np
import pytest
from qiskit.quantum_info import Operator
from scipy.special import entr
from support.brute import amplitudes, cx_count, product_state, spin_projectors

from qdecide.circuits.schur.collective import collective_circuit, short_collective_circuit
from qdecide.estimators.states import bloch_state, bloch_vector, haar_vectors, projectors


@pytest.mark.parametrize("copies", range(1, 7))
def test_the_moments_are_those_of_the_continuous_measurement(copies):
    measurement = collective_circuit(copies)
    rows, keys = amplitudes(measurement.circuit, np.eye(2**copies))
    weights = np.c_[np.ones(len(keys)), measurement.directions(keys)]
    spaces, spin = spin_projectors(copies)
    for j, projector in spaces.items():
        own = measurement.spins(keys) == j
        moments = (rows[own].conj().T * weights[own].T[:, None]) @ rows[own]
        np.testing.assert_allclose(moments[0], projector, atol=1e-10)
        np.testing.assert_allclose(moments[1:], projector @ spin / (j + 1), atol=1e-10)


@pytest.mark.parametrize("copies", [7, 10, 15])
def test_more_copies_of_a_pure_state_pull_the_direction_as_far_as_they_can(copies):
    vector, measurement = (
        haar_vectors(2, 1, np.random.default_rng(copies))[0],
        collective_circuit(copies),
    )
    rows, keys = amplitudes(measurement.circuit, [product_state([vector] * copies)])
    probabilities = np.abs(rows[:, 0]) ** 2
    assert probabilities @ measurement.spins(keys) == pytest.approx(copies / 2, abs=1e-10)
    expected = bloch_vector(projectors(vector)) * copies / (copies + 2)
    np.testing.assert_allclose(probabilities @ measurement.directions(keys), expected, atol=1e-10)


@pytest.mark.parametrize("copies", [1, 4, 9])
def test_every_bit_string_decodes_to_a_spin_and_a_direction(copies):
    measurement = collective_circuit(copies)
    outcomes = np.arange(2**measurement.circuit.num_clbits)
    assert set(measurement.spins(outcomes)) == set(np.arange(copies / 2, -0.1, -1))
    np.testing.assert_allclose(np.linalg.norm(measurement.directions(outcomes), axis=1), 1)
    j, direction = measurement.decode(f"{1:0{measurement.circuit.num_clbits}b}")
    assert (j, *direction) == (measurement.spins(outcomes)[1], *measurement.directions(outcomes)[1])


@pytest.mark.parametrize(("copies", "most", "qubits"), [(2, 12, 4), (6, 144, 11), (10, 537, 18)])
def test_the_cost_of_the_collective_measurement(copies, most, qubits):
    circuit = collective_circuit(copies).circuit
    assert cx_count(circuit) <= most
    assert circuit.num_qubits <= qubits


@pytest.mark.parametrize(("copies", "gates"), [(2, 1), (3, 4)])
def test_the_short_circuits_are_minimax(copies, gates):
    short = short_collective_circuit(copies)
    unmeasured = short.circuit.remove_final_measurements(inplace=False)
    matrices = np.array([Operator(unmeasured.assign_parameters(row)).data for row in short.frames])
    assert (short.circuit.num_qubits, short.circuit.num_nonlocal_gates()) == (copies, gates)

    def risk(bloch):
        state, radius = reduce(np.kron, [bloch_state(bloch)] * copies), np.linalg.norm(bloch)
        probabilities = ((matrices @ state) * matrices.conj()).sum(axis=-1).real / len(matrices)
        pull = (probabilities * (short.directions @ bloch)).sum()
        logs = np.log(np.array([copies + 1, 1]) / (copies + 2))
        return (
            -logs @ [1 + pull, 1 - pull] / 2 - entr([(1 + radius) / 2, abs(1 - radius) / 2]).sum()
        )

    floor = entr([1 / (copies + 2), 1 - 1 / (copies + 2)]).sum()
    for direction in bloch_vector(projectors(haar_vectors(2, 5, np.random.default_rng(0)))):
        assert risk(direction) == pytest.approx(floor, abs=1e-9)
        assert max(risk(radius * direction) for radius in np.linspace(0, 0.999, 12)) < floor
