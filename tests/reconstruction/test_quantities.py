import numpy as np
import pytest
from matplotlib.figure import Figure
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import (
    DensityMatrix,
    SparsePauliOp,
    StabilizerState,
    Statevector,
    negativity,
    partial_trace,
    random_clifford,
    random_statevector,
    state_fidelity,
)
from reconstruction import oracles

from qdecide.estimators import InputError, estimate_state
from qdecide.estimators.reconstruction import quantities
from qdecide.estimators.reconstruction.targets import target_matrix
from qdecide.experiments.reconstruction.figures import plot_city, plot_matrix, plot_paulis

TRUTH = DensityMatrix(oracles.random_state(8, np.random.default_rng(13), 2))


@pytest.fixture(scope="module")
def found():
    counts = oracles.pauli_counts(TRUTH.data, 10**8, np.random.default_rng(1))
    return estimate_state(counts, seed=1, effective_draws=20)


@pytest.mark.parametrize("is_credible", [False, True])
def test_quantities_agree_with_qiskit(found, is_credible):
    found = found.credible() if is_credible else found
    operator, pure = SparsePauliOp(["XIY", "ZZI"], [2, -1]), Statevector.from_label("r0+")
    mixed = DensityMatrix(oracles.random_state(8, np.random.default_rng(2), 3))
    swapped = partial_trace(TRUTH, [1]).reverse_qargs()
    fidelity = state_fidelity(TRUTH, mixed)
    if is_credible:
        # This fidelity has a cusp at the truth's low rank, and draws of full rank lie above it.
        fidelity = np.mean([state_fidelity(each, mixed, validate=False) for each in found.draws])
        assert found.fidelity(mixed).mean == pytest.approx(fidelity, abs=1e-6)
    for interval, value in (
        (found.expectation(operator), TRUTH.expectation_value(operator)),
        (found.expectation("xiy"), TRUTH.expectation_value(SparsePauliOp("XIY"))),
        (found.fidelity(pure), state_fidelity(TRUTH, pure)),
        (found.fidelity(mixed), fidelity),
        (found.interval(lambda each: np.trace(each @ each)), TRUTH.purity()),
        (found.element(1, 6).imag, TRUTH.data[1, 6].imag),
        (found.element(1, 6).real, TRUTH.data[1, 6].real),
        (found.negativity([2]), negativity(TRUTH, [2])),
        (found.negativity([0, 2]), negativity(TRUTH, [1])),
        (found.reduced([2, 0]).element(0, 1).imag, swapped.data[0, 1].imag),
        (found.reduced([2, 0]).reduced([0]).purity(), partial_trace(TRUTH, [0, 1]).purity()),
    ):
        assert interval.mean == pytest.approx(value.real, abs=5 * interval.std)
        assert interval.std < 2e-3
    assert np.allclose(DensityMatrix(found.reduced([2, 0])).data, swapped.data, atol=1e-3)
    assert found.purity(level=0.5).low > found.purity().low
    assert str(found.entropy()) in found._repr_html_()


def test_the_fidelity_of_a_singular_state_with_a_mixed_target_is_exact():
    rng = np.random.default_rng(5)
    vector, mixed = random_statevector(8, 5).data, oracles.random_state(8, rng)
    found = quantities.fidelity(oracles.projector(vector), mixed)
    assert found == pytest.approx(np.vdot(vector, mixed @ vector).real, abs=1e-6)


def test_wrong_questions_are_refused(found):
    for wrong, cause in (
        (lambda: found.fidelity([1, 0]), "dimension 8"),
        (found.fidelity, "needs a target"),
        (lambda: found.expectation("XY"), "3 in all"),
        (lambda: found.expectation(np.triu(np.ones((8, 8)))), "not Hermitian"),
        (lambda: found.element(0, 8), "at most 7"),
        (lambda: found.purity(level=95), "level"),
        (lambda: found.interval(np.diag), "one number"),
        (lambda: found.intervals(np.sum), "a stack"),
        (lambda: found.negativity([0, 1, 2]), "both sides"),
        (found.concurrence, "two qubits"),
    ):
        with pytest.raises(InputError, match=cause):
            wrong()


@pytest.mark.parametrize("seed", range(4))
def test_a_target_may_be_a_circuit_or_any_of_qiskits_states(seed):
    circuit = QuantumCircuit(3)
    circuit.initialize(random_statevector(4, seed), [2, 0])
    circuit.compose(random_circuit(3, 4, seed=seed), inplace=True)
    circuit.append(random_circuit(2, 2, seed=seed).to_gate().control(ctrl_state=0), [1, 2, 0])
    wanted = DensityMatrix(Statevector(circuit)).data
    line = [[0, 1], [1, 2], [2, 3], [3, 4]]
    placed = transpile(
        circuit, coupling_map=line, basis_gates=["u", "cx", "reset"], seed_transpiler=1
    )
    for target in (circuit, circuit.measure_all(inplace=False), placed):
        assert np.allclose(target_matrix(target, 8), wanted, atol=1e-7)
    clifford = random_clifford(3, seed)
    wanted = oracles.projector(clifford.to_matrix()[:, 0])
    assert np.allclose(target_matrix(StabilizerState(clifford), 8), wanted)


def test_a_circuit_that_prepares_no_one_state_is_refused():
    unbound, measured, reset = QuantumCircuit(1), QuantumCircuit(1, 1), QuantumCircuit(2)
    unbound.rx(Parameter("angle"), 0)
    measured.measure(0, 0)
    measured.h(0)
    reset.h(0)
    reset.cx(0, 1)
    reset.reset(0)
    for circuit, dim, cause in (
        (unbound, 2, "without values"),
        (measured, 2, "follows a measurement"),
        (reset, 4, "'reset'"),
        (reset, 8, "has 2 qubits"),
    ):
        with pytest.raises(InputError, match=cause):
            target_matrix(circuit, dim)


def test_beside_qubit0_on_the_left_an_order_that_matters_must_be_stated():
    """The labels say that the left qubit, which is qubit 0, is in 0, and the right one in 1."""
    counts = oracles.pauli_counts(np.diag([0.0, 1, 0, 0]), 500, np.random.default_rng(3))
    found = estimate_state(counts, qubit0="left", method="ml")
    for ambiguous in (
        lambda: found.fidelity([0, 1, 0, 0]),
        lambda: found.expectation("ZI"),
        lambda: found.reduced([0, 1]).expectation(np.diag([1, 1, -1, -1])),
        lambda: plot_matrix(found, Figure(), target=[0, 1, 0, 0]),
    ):
        with pytest.raises(InputError, match="either order"):
            ambiguous()
    for interval in (
        found.fidelity([0, 1, 0, 0], qubit0="left"),
        found.fidelity([0, 0, 1, 0], qubit0="right"),
        found.fidelity(Statevector.from_label("10")),
        found.expectation("ZI", qubit0="left"),
        found.expectation(SparsePauliOp("IZ")),
        found.expectation(-np.diag([1, -1, -1, 1])),
    ):
        assert interval.low > 0.98
    with pytest.raises(InputError, match="Qiskit's order"):
        found.fidelity(Statevector.from_label("10"), qubit0="left")


def test_pauli_bars_show_the_largest_strings_in_qiskits_order(found):
    axes = plot_paulis(found, Figure().add_subplot(), count=5)
    exact = {
        label: 8 * value.real for label, value in SparsePauliOp.from_operator(TRUTH.data).to_list()
    }
    labels = [each.get_text() for each in axes.get_xticklabels()]
    assert set(labels) == set(sorted(exact, key=lambda label: -abs(exact[label]))[1:6])
    heights = [bar.get_height() for bar in axes.patches]
    assert heights == pytest.approx([exact[label] for label in labels], abs=1e-3)


def test_a_large_matrix_is_drawn_on_its_most_populated_states():
    target, truth = oracles.noisy_ghz(5)
    large = estimate_state(oracles.pauli_counts(truth, 100, np.random.default_rng(4)), method="ml")
    figure = plot_city(large, Figure(), target=target)
    labels = [each.get_text() for each in figure.axes[0].get_xticklabels()]
    assert (len(labels), labels[0], labels[-1]) == (8, "00000", "11111")
    assert "8 of 32 basis states" in figure.get_supxlabel()
