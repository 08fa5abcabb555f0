"""The POVM that a noisy device really performs, from its properties."""

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.povm.naimark import PovmCircuit
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.measurements.channels import povm_from_probabilities, probe_vectors
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.states import projectors
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.prediction import Prediction


def noisy_povm(
    measurement: PovmCircuit, compiled: QuantumCircuit, device: Device
) -> tuple[Povm, FloatArray]:
    """The noisy POVM of a compiled experiment, and the probability of each outcome in it.

    The POVM comes from probe states, so it knows nothing of the state that the experiment makes.
    The probabilities are for that state, with the noise of its preparation.
    """
    dim, width = measurement.povm.dim, qubits_for(measurement.povm.dim)
    prediction, probes = Prediction(compiled, device.target, width), probe_vectors(dim)
    embedded = projectors(np.pad(probes, ((0, 0), (0, 2**width - dim))))
    made = prediction.prepared({}, [range(width)])[0]
    by_string = prediction.probabilities(np.concatenate([embedded, made]))
    table = by_string @ np.eye(len(measurement.povm))[measurement.outcomes]
    return povm_from_probabilities(projectors(probes), table[:-1]), table[-1]
