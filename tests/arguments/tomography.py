import numpy as np
from arguments.common import QUBIT, call

CALLS = {
    "Calibration": lambda: call(
        readout_errors=[0.1], counts=None, confusion=None, gate_errors=None, physical_qubits=None
    ),
    "tomography": lambda: call(QUBIT, shots=2, method="linear"),
    "tomography_study": lambda: call(QUBIT),
}
SENSIBLE = {"Calibration(device)": ["nonsense"], "Calibration(readout_errors)": [np.ones(3)]}
