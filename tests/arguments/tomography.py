from arguments.common import QUBIT, call

CALLS = {
    "Calibration": lambda: call(readout_errors=[0.1], counts=None),
    "tomography": lambda: call(QUBIT, shots=2, method="linear"),
    "tomography_study": lambda: call(QUBIT),
}
SENSIBLE = {}
