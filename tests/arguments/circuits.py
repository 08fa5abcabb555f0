import numpy as np
from arguments.common import SIC, call

from qdecide import circuits

CALLS = {
    "clustering_circuit": lambda: call(2),
    "collective_circuit": lambda: call(2),
    "estimating_circuit": lambda: call(2),
    "frame_angles": lambda: call([[(0, 0, 1)]]),
    "frame_circuit": call,
    "povm_circuit": lambda: call(SIC),
    "schur_label": lambda: call("000", 3),
    "schur_transform": lambda: call(2),
    "short_collective_circuit": lambda: call(2),
    "size_circuit": lambda: call(2),
    "survivor_circuit": lambda: call(2),
    "CouplingStep": lambda: call(2),
    "Dilation": lambda: call(SIC),
    "Increment": lambda: call(2),
    "SchurTransform": lambda: call(2),
    "ClusteringCircuit.decode": lambda: call(circuits.clustering_circuit(2), 1),
    "ClusteringCircuit.guesses": lambda: call(circuits.clustering_circuit(2), np.arange(2)),
    "CollectiveCircuit.decode": lambda: call(circuits.collective_circuit(2), 1),
    "CollectiveCircuit.directions": lambda: call(circuits.collective_circuit(2), np.arange(2)),
    "CollectiveCircuit.spins": lambda: call(circuits.collective_circuit(2), np.arange(2)),
    "EstimatingCircuit.direction": lambda: call(circuits.estimating_circuit(2), 1),
    "EstimatingCircuit.directions": lambda: call(circuits.estimating_circuit(2), np.arange(2)),
    "PovmCircuit.decode": lambda: call(circuits.povm_circuit(SIC), "01"),
    "SizeCircuit.decode": lambda: call(circuits.size_circuit(2), 1),
    "SizeCircuit.shape": lambda: call(circuits.size_circuit(2), 1),
    "SurvivorCircuit.surviving": lambda: call(circuits.survivor_circuit(2), 1),
}
SENSIBLE = {"bits": [0], "outcomes": [0, [], np.zeros((0, 3))]}
