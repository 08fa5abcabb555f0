"""The clustering measurement, followed by a test of what it has left of the states."""

from qdecide.circuits.assembly import measured
from qdecide.circuits.clustering.measurement import ClusteringCircuit, first_stage, second_stage
from qdecide.circuits.preparation import unprepare_circuit
from qdecide.estimators.clustering.guessing import guess_sizes


def survival_circuit(systems: int) -> ClusteringCircuit:
    """Cluster qubits, then draw one qubit from the register set aside and test it against a state.

    The last clbit is 0 where the qubit passes. The parameters are those of `unprepare_circuit`.
    """
    cascade = first_stage(systems, 2)
    shape_bits = cascade.copy_final_shape()
    inner = second_stage(cascade, 2, guess_sizes(systems, 2, "error"))
    survivor = cascade.release_qubit(shape_bits)
    cascade.circuit.compose(unprepare_circuit(2, "test"), [survivor], inplace=True)
    steps = inner.circuit.get_instructions("measure")
    read = [inner.circuit.find_bit(step.qubits[0]).index for step in steps]
    circuit = measured(cascade.circuit, [*read, survivor], "survival")
    return ClusteringCircuit(circuit, systems, 2, lambda bits: inner.rule(bits[..., :-1]))
