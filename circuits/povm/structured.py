"""Short dilations of POVMs with a symmetry: orbits of a fiducial, and rotated polyhedra."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.components import named
from qdecide.circuits.synthesis import state_circuit, unitary_circuit
from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.measurements.qubit import polyhedron
from qdecide.estimators.measurements.sic import fourier_matrix, orbit
from qdecide.estimators.states import PAULIS, bloch_vector, projectors


def structured_dilations(vectors: ComplexArray) -> Iterator[QuantumCircuit]:
    """Suggest short circuits for a POVM of rank one, which the caller must check.

    Args:
        vectors: A unit vector for each effect, in any order.

    Yields:
        Circuits on the system and then its ancillas, which may hold components.
    """
    outcomes, dim = vectors.shape
    if outcomes == dim**2:
        is_binary = dim == 2 ** qubits_for(dim)
        for factors in [(2,) * qubits_for(dim)] * is_binary + [(dim,)]:
            if _same_rays(orbit(vectors[0], factors), vectors):
                yield bell_dilation(vectors[0], factors)
    if dim == 2 and outcomes in _POLYHEDRA:
        name, build = _POLYHEDRA[outcomes]
        turn = _rotation_onto(bloch_vector(projectors(vectors)), polyhedron(name))
        if turn is not None:
            yield build().compose(unitary_circuit(turn), [0], front=True)


def bell_dilation(fiducial: ComplexArray, factors: tuple[int, ...]) -> QuantumCircuit:
    """Dilate the orbit of a fiducial: its conjugate on ancillas, then a Bell measurement.

    The Bell measurement is a controlled clock between two Fourier readouts.

    Args:
        fiducial: A unit vector.
        factors: The group that moves it: `(d,)` for one qudit, or all twos for qubits.

    Returns:
        The two stages, on the system and as many ancillas.
    """
    width = qubits_for(len(fiducial))
    stages, circuit = QuantumCircuit(2 * width), QuantumCircuit(2 * width)
    ancilla = np.fft.ifftn(fiducial.conj().reshape(factors), norm="ortho").ravel()
    stages.append(named("fiducial", "Fiducial", state_circuit(ancilla)), range(width, 2 * width))
    size, digit = factors[0], qubits_for(factors[0])
    readout = fourier_readout(size)
    for start in range(0, width, digit):
        for low, high in np.ndindex(digit, digit):
            turns = 2 ** (low + high) % size / size
            if turns == 0.5:
                circuit.cz(start + low, width + start + high)
            elif turns:
                circuit.cp(-2 * np.pi * turns, start + low, width + start + high)
        for first in (start, width + start):
            circuit.compose(readout, range(first, first + digit), inplace=True)
    stages.append(named("bell_readout", "Bell basis", circuit), stages.qubits)
    return stages


def pauli_dilation() -> QuantumCircuit:
    """Dilate the six-outcome Pauli measurement in two CX.

    Qubit 1 is a fair coin that exchanges Y and Z, and leaves the X axis in place. Qubit 2, set a
    third of the time, then turns X into Z.

    Returns:
        A circuit on the system and those two ancillas.
    """
    circuit = QuantumCircuit(3)
    circuit.h(1)
    circuit.ry(2 * np.arcsin(3**-0.5), 2)
    for coin, rotate in ((1, circuit.rx), (2, circuit.ry)):
        rotate(-np.pi / 4, 0)
        circuit.cz(coin, 0)
        rotate(np.pi / 4, 0)
    return circuit


def fourier_readout(dim: int) -> QuantumCircuit:
    """Turn the Fourier basis into the computational one, for a measurement.

    Args:
        dim: The dimension.

    Returns:
        A circuit that is right up to phases. If `dim` is a power of two, it leaves the number of
        the Fourier vector with its bits reversed.
    """
    width = qubits_for(dim)
    if dim != 2**width:
        return unitary_circuit(dagger(fourier_matrix(dim)))
    circuit = QuantumCircuit(width)
    for target in reversed(range(width)):
        for control in range(target + 2, width):
            circuit.cp(-np.pi / 2 ** (control - target), control, target)
        if target + 1 < width:
            # The last controlled phase only picks between X and Y, as one reflection does.
            circuit.rz(-np.pi / 4, target)
            circuit.cx(target + 1, target)
            circuit.rz(np.pi / 4, target)
        circuit.h(target)
    return circuit


def _same_rays(first: ComplexArray, second: ComplexArray) -> bool:
    return bool((np.abs(first.conj() @ second.T).max(axis=0) > 1 - 1e-12).all())


def _rotation_onto(directions: FloatArray, vertices: FloatArray) -> ComplexArray | None:
    """The unitary that turns unit Bloch vectors into a polyhedron's vertices, if there is one."""
    from scipy.spatial.transform import Rotation

    partner = np.abs(directions @ directions[0]).argmin()
    pair = directions[[0, partner]]
    for images in map(np.array, permutations(vertices, 2)):
        if abs(images[0] @ images[1] - pair[0] @ pair[1]) < 1e-9 < 1 - abs(pair[0] @ pair[1]):
            turn = Rotation.align_vectors(images, pair)[0]
            if ((turn.apply(directions) @ vertices.T).max(axis=1) > 1 - 1e-12).all():
                *axis, scalar = turn.as_quat()
                return np.asarray(scalar * np.eye(2) - 1j * np.tensordot(axis, PAULIS, 1))
    return None


def _tetrahedron_dilation() -> QuantumCircuit:
    x, y, z = polyhedron("tetrahedron")[0]
    fiducial = np.array([1 + z, x + 1j * y])
    return bell_dilation(fiducial / np.linalg.norm(fiducial), (2,))


_POLYHEDRA = {4: ("tetrahedron", _tetrahedron_dilation), 6: ("octahedron", pauli_dilation)}
