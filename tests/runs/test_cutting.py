"""The simulators' short cuts, against Aer's exact probabilities for the uncut circuit."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import DensityMatrix, Statevector, partial_trace, random_statevector
from qiskit_aer import AerSimulator
from scipy.stats import chisquare

from qdecide.circuits.transforms.cutting import independent_parts, light_cone
from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators import InputError
from qdecide.experiments import clustering_study, plan, tomography
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.backends.noise import with_noise
from qdecide.experiments.backends.simulation import local_sampler
from qdecide.experiments.reconstruction import tomography_study


def ladder(qubits):
    circuit = QuantumCircuit(qubits)
    for qubit in range(qubits):
        circuit.u(0.5 + 0.3 * qubit, 1.1 * qubit, 0, qubit)
    circuit.cx(range(qubits - 1), range(1, qubits))
    return circuit


def initialised(qubits):
    circuit = QuantumCircuit(qubits)
    circuit.initialize(random_statevector(2**qubits, seed=0))
    return circuit


def exact_chances(compiled, device, values):
    circuit, model, flips = compiled, None, np.zeros(compiled.num_qubits)
    if device.is_noisy:
        noisy = with_noise(compiled, device.target)
        circuit, model, flips = noisy.circuit, noisy.model, noisy.flips
    steps = sorted(
        circuit.get_instructions("measure"), key=lambda s: circuit.find_bit(s.clbits[0]).index
    )
    read = [circuit.find_bit(step.qubits[0]).index for step in steps]
    circuit = circuit.remove_final_measurements(inplace=False)
    circuit.assign_parameters({p: values[p.name] for p in circuit.parameters}, inplace=True)
    circuit.save_probabilities(read)
    method = "density_matrix" if model else "statevector"
    result = AerSimulator(method=method, noise_model=model).run(circuit, shots=1).result()
    chances = result.data()["probabilities"]
    for bit, qubit in enumerate(read):
        chances += flips[qubit] * (chances[np.arange(len(chances)) ^ 1 << bit] - chances)
    return chances


@pytest.mark.parametrize(
    ("study", "backend"),
    [
        (tomography_study(ladder(12), [11, 3]), "aer"),
        (tomography_study(initialised(3), [2, 0]), "aer"),
        (tomography_study(ladder(5), [4, 1]), "fake_guadalupe"),
        (tomography_study(ladder(3), measurement="sic"), "fake_guadalupe"),
        (clustering_study(6, 4, protocol="known_quantum"), "aer"),
        (clustering_study(4, protocol="unambiguous"), "fake_guadalupe"),
    ],
)
def test_shots_follow_the_uncut_circuit(study, backend):
    device, shots = find_device(backend), 20_000
    ready = plan(study, 1, backend=device, seed=0)
    block = next(ready.blocks())
    for circuit, names, rows in zip(
        ready.compiled, ready.manifest.parameters, block.values, strict=True
    ):
        values = dict(zip(names, rows[len(rows) // 2 - 1], strict=True))
        columns = {name: np.array([value]) for name, value in values.items()}
        bits = local_sampler(device, circuit).sample(columns, (1, shots), np.random.default_rng(1))
        expected = shots * exact_chances(circuit, device, values)
        counts, common = np.bincount(bits[0], minlength=len(expected)), expected > 10
        cells = [np.append(each[common], each[~common].sum() + 1) for each in (counts, expected)]
        assert chisquare(*cells).pvalue > 1e-5


@pytest.mark.parametrize("seed", range(10))
def test_a_light_cone_keeps_the_state_of_its_qubits(seed):
    circuit = random_circuit(7, 2, max_operands=2, seed=seed)
    cone = light_cone(circuit, [0, 1])
    assert cone.size() < circuit.size()
    whole, cut = (partial_trace(Statevector(each), range(2, 7)) for each in (circuit, cone))
    np.testing.assert_allclose(cut, whole, atol=1e-12)


def test_qubits_that_write_one_bit_stay_together():
    circuit = QuantumCircuit(3, 2)
    circuit.measure([0, 1, 2], [0, 1, 0])
    assert sorted(map(active_qubits, independent_parts(circuit, 1))) == [[0, 2], [1]]


def test_only_the_qubits_that_bear_on_the_state_count_towards_the_limit():
    result = tomography(ladder(60), [1, 0], method="linear", seed=1)
    truth = DensityMatrix(partial_trace(Statevector(ladder(3)), [2])).reverse_qargs()
    np.testing.assert_allclose(result.ideal, truth, atol=1e-12)
    assert result.fidelity(truth).mean > 0.97
    with pytest.raises(InputError, match="depend on 60 qubits"):
        tomography(ladder(60), [59])
