from arguments.common import SIC, call

from qdecide import circuits

CALLS = {
    "clustering_circuit": lambda: call(2),
    "frame_angles": lambda: call([[(0, 0, 1)]]),
    "frame_circuit": call,
    "povm_circuit": lambda: call(SIC),
    "schur_label": lambda: call("000", 3),
    "schur_transform": lambda: call(2),
    "size_circuit": lambda: call(2),
    "PovmCircuit.decode": lambda: call(circuits.povm_circuit(SIC), "01"),
}
SENSIBLE = {}
