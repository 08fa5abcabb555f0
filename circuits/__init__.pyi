from .povm.frames import frame_angles as frame_angles
from .povm.frames import frame_circuit as frame_circuit
from .povm.naimark import PovmCircuit as PovmCircuit
from .povm.naimark import povm_circuit as povm_circuit
