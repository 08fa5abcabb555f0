import io

import numpy as np
import pytest
from qiskit import qasm3, qpy
from support.brute import amplitudes, as_peers_count, cx_count, decoded

from qdecide.circuits import PovmCircuit, povm_circuit
from qdecide.estimators import (
    InputError,
    Povm,
    bloch_povm,
    is_optimal_povm,
    measurement_design,
    pauli_povm,
    polyhedron_povm,
    sic_povm,
)
from qdecide.estimators.states import haar_unitaries


def random_povm(dim, ranks, rng):
    rows = np.linalg.qr(rng.normal(size=(sum(ranks), 2 * dim)).view(complex))[0]
    return Povm([part.conj().T @ part for part in np.split(rows, np.cumsum(ranks)[:-1])])


def assert_realises(measurement, circuit):
    povm = measurement.povm
    rows, keys = amplitudes(circuit, np.eye(povm.dim))
    effects = np.zeros_like(povm.effects)
    for outcome, row in zip(decoded(measurement, keys), rows, strict=True):
        effects[outcome] += np.outer(row.conj(), row)
    np.testing.assert_allclose(effects, povm.effects, rtol=0, atol=1e-9)


def assert_dilates(povm):
    measurement = povm_circuit(povm)
    assert len(measurement.circuit.cregs) == 1
    assert_realises(measurement, as_peers_count(measurement.circuit))
    return measurement


@pytest.mark.parametrize("dim", range(17, 33))
def test_large_sics_have_equal_overlaps(dim):
    flat = sic_povm(dim).effects.reshape(dim**2, -1)
    overlaps = flat @ flat[0].conj() * dim**2
    np.testing.assert_allclose(overlaps[1:], 1 / (dim + 1), atol=1e-12)


@pytest.mark.parametrize("dim", range(2, 17))
def test_sic_has_equal_overlaps_and_a_circuit(dim):
    effects = sic_povm(dim).effects
    overlaps = np.einsum("aij,bji->ab", effects, effects) * dim**2
    np.testing.assert_allclose(overlaps, (dim * np.eye(dim**2) + 1) / (dim + 1), atol=1e-12)
    assert_dilates(sic_povm(dim))


@pytest.mark.parametrize(("dim", "most"), [(2, 1), (3, 15), (4, 7), (8, 7)])
def test_sic_circuit_is_short_whatever_the_order_of_its_effects(dim, most):
    shuffled = Povm(np.random.default_rng(dim).permutation(sic_povm(dim).effects))
    assert cx_count(assert_dilates(shuffled).circuit) <= most


@pytest.mark.parametrize(("name", "most"), [("tetrahedron", 1), ("octahedron", 2)])
def test_rotated_polyhedra_stay_short_and_optimal(name, most):
    for turn in [np.eye(2), *haar_unitaries(2, 4, np.random.default_rng(0))]:
        povm = Povm(turn @ polyhedron_povm(name).effects @ turn.conj().T)
        assert is_optimal_povm(povm)
        assert cx_count(assert_dilates(povm).circuit) <= most


def test_pauli_outcomes_are_in_the_documented_order():
    state = np.array([[1.6, 0.2 - 0.4j], [0.2 + 0.4j, 0.4]]) / 2
    expected = np.array([1.2, 0.8, 1.4, 0.6, 1.6, 0.4])
    np.testing.assert_allclose(pauli_povm().probabilities(state), expected / 6)
    np.testing.assert_allclose(measurement_design("pauli", 3).probabilities(state), expected / 2)


@pytest.mark.parametrize(
    ("dim", "ranks"),
    [
        (2, [1, 1]),
        (2, [1] * 3),
        (2, [2]),
        (2, [2, 1, 2]),
        (3, [1] * 7),
        (3, [3, 2]),
        (5, [2] * 5),
        (4, [1] * 16),
    ],
)
def test_any_povm_is_dilated(dim, ranks):
    assert_dilates(random_povm(dim, ranks, np.random.default_rng(sum(ranks))))


@pytest.mark.parametrize("tilt", [0, 1e-12, 1e-9, 1e-8, 1e-6, 1e-4])
@pytest.mark.parametrize(("dim", "rows"), [(2, 4), (3, 8), (4, 4), (2, 16)])
def test_nearly_sparse_povms_are_dilated(tilt, dim, rows):
    noise = np.random.default_rng(1).normal(size=(rows, 2 * dim)).view(complex)
    vectors = np.linalg.qr(np.vstack([np.eye(dim)] * rows)[:rows] + tilt * noise)[0]
    measurement = povm_circuit(Povm([np.outer(v.conj(), v) for v in vectors]))
    assert_realises(measurement, measurement.circuit)


def test_a_zero_effect_is_never_the_outcome():
    measurement = assert_dilates(Povm([np.zeros((2, 2)), *pauli_povm().effects]))
    assert 0 not in measurement.outcomes


def test_the_check_of_effects_can_fail():
    right = povm_circuit(sic_povm(2))
    wrong = PovmCircuit(right.circuit, right.povm, right.outcomes[::-1])
    with pytest.raises(AssertionError):
        assert_realises(wrong, wrong.circuit)


@pytest.mark.parametrize("povm", [sic_povm(3), sic_povm(4), pauli_povm(), polyhedron_povm("cube")])
def test_circuits_survive_export(povm):
    measurement, file = povm_circuit(povm), io.BytesIO()
    qpy.dump(measurement.circuit, file)
    assert_realises(measurement, qpy.load(io.BytesIO(file.getvalue()))[0])
    assert_realises(measurement, qasm3.loads(qasm3.dumps(measurement.circuit)))


def test_membership_of_the_optimal_class():
    trine = [(np.cos(a), np.sin(a), 0) for a in 2 * np.pi * np.arange(3) / 3]
    blurred = Povm(0.9 * pauli_povm().effects + 0.1 * np.eye(2) / 6)
    mixture = Povm([*0.3 * sic_povm(2).effects, *0.7 * polyhedron_povm("icosahedron").effects])
    for povm, member in [(bloch_povm(trine), False), (blurred, False), (mixture, True)]:
        assert is_optimal_povm(povm) is povm.is_two_design() is member


@pytest.mark.parametrize(
    ("effects", "cause"),
    [
        ([np.diag([1.5, 0]), np.diag([-0.5, 1])], r"effects\[1\] is not positive"),
        ([np.eye(2) / 2], "do not sum to the identity"),
        ([[[1, 1], [0, 1]]], "not Hermitian"),
        ([[[np.nan, 0], [0, 1]]], "finite"),
        (np.eye(2), "shape"),
        ([], "square"),
        ([np.eye(2), np.eye(3)], "rectangular"),
        ("sic", "numbers"),
    ],
)
def test_bad_effects_are_refused(effects, cause):
    with pytest.raises(InputError, match=cause):
        Povm(effects)


@pytest.mark.parametrize("bits", ["", "0", "012", "2", "0x4", 4, -1, None])
def test_bad_bit_strings_are_refused(bits):
    with pytest.raises(InputError, match="2 bits"):
        povm_circuit(sic_povm(2)).decode(bits)


def test_too_large_a_povm_is_refused():
    with pytest.raises(InputError, match="too large"):
        povm_circuit(Povm([np.eye(32) / 40] * 40))
