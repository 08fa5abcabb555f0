"""What jobs take on an IBM device, and how large they may be. Fake devices are costed alike."""

from collections.abc import Sequence
from functools import cached_property

from qiskit import QuantumCircuit

from qdecide.circuits.transforms.structure import two_qubit_gates
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.packing import JobLimits, PackedJob
from qdecide.experiments.backends.runner import Cost, Program

# The service's limit for a job, and the shots of a row that every IBM device accepts.
MAX_JOB_SHOTS, MAX_ROW_SHOTS = 10_000_000, 100_000
# Bounds the size of a request, whose parameter values travel with it.
MAX_JOB_VALUES = 500_000
# Half the life of a batch on the Open plan, since a job's time is only estimated.
MAX_JOB_SECONDS = 300.0
# IBM's rule of thumb for its usage is about 2 s a job, and a wait between shots.
_JOB_SECONDS = 2.0
_DEFAULT_REP_DELAY = 250e-6
# A repeated row is taken to cost a millisecond. This only decides how rows are packed.
_ROWS_WORTH_A_JOB = 2000


class DeviceTime:
    """The limits and the cost of a program's jobs on one device."""

    def __init__(self, device: Device, program: Program) -> None:
        self._device, self._circuits = device, program.circuits

    @cached_property
    def limits(self) -> JobLimits:
        """What one job may hold."""
        capacity = {
            name: (
                max(1, MAX_JOB_VALUES // max(1, circuit.num_parameters)),
                min(
                    MAX_JOB_SHOTS,
                    max(1, int((MAX_JOB_SECONDS - _JOB_SECONDS) / self._shot_seconds[name])),
                ),
            )
            for name, circuit in self._circuits.items()
        }
        shots = getattr(self._device.backend, "max_shots", None) or MAX_ROW_SHOTS
        return JobLimits(shots, capacity, _ROWS_WORTH_A_JOB)

    def seconds(self, job: PackedJob) -> float:
        """Estimate the device time of a job."""
        each = self._shot_seconds
        return _JOB_SECONDS + sum(p.rows * p.shots * each[p.circuit] for p in job.pieces)

    def cost(self, jobs: Sequence[PackedJob]) -> Cost:
        """Count what these jobs take."""
        return Cost(
            jobs=len(jobs),
            shots=sum(piece.rows * piece.shots for job in jobs for piece in job.pieces),
            two_qubit_gates=tuple(map(two_qubit_gates, self._circuits.values())),
            device_seconds=sum(map(self.seconds, jobs)) if self._device.is_calibrated else None,
        )

    @cached_property
    def _shot_seconds(self) -> dict[str, float]:
        wait = getattr(self._device.backend, "default_rep_delay", None) or _DEFAULT_REP_DELAY
        return {name: wait + self._duration(each) for name, each in self._circuits.items()}

    def _duration(self, circuit: QuantumCircuit) -> float:
        if circuit.has_control_flow_op() or not self._device.is_calibrated:
            return 0.0
        return float(circuit.estimate_duration(self._device.target))
